//! The commands and their arguments. The doc comments here are the text of `--help`.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::flags::{AgentArgs, ConversationArgs, ModelArgs};

/// Run tool-using agents on any language model.
#[derive(Parser)]
#[command(
    name = "lariat",
    version,
    after_help = "Exit status: 0 completed, 1 failed, 2 wrong usage, 3 suspended or stopped, 130 cancelled."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// One agent run in the current folder
    Run(RunArgs),
    /// One model call, with no tools and no retry
    Call(CallArgs),
    /// A conversation in the terminal
    Chat(ChatArgs),
    /// The agent of `run` over HTTP, for useChat; approvals suspend
    Serve(crate::serve::ServeArgs),
    /// List the MCP servers and their tools, or log in to one
    Mcp(McpArgs),
    /// List a provider's models
    Models {
        #[command(flatten)]
        provider: ProviderArgs,
        /// One JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Test a provider's key or server
    Check(ProviderArgs),
    /// List this folder's checkpoints, newest first, or go back to one
    Checkpoints {
        #[command(subcommand)]
        action: Option<CheckpointAction>,
        /// One JSON object a line
        #[arg(long, global = true)]
        json: bool,
    },
    /// List this folder's conversations, newest first, or delete some
    Conversations {
        #[command(subcommand)]
        action: Option<ConversationAction>,
        /// One JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Let this folder's lariat.toml, as it is now, start programs and allow tools
    Trust {
        /// Take that back
        #[arg(long)]
        revoke: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum CheckpointAction {
    /// Put the folder back as it was at a checkpoint
    Restore {
        /// The checkpoint's id
        id: String,
    },
}

#[derive(Subcommand)]
pub(crate) enum ConversationAction {
    /// Delete conversations for good
    Delete {
        /// Their ids
        #[arg(required = true)]
        ids: Vec<String>,
    },
}

#[derive(Args)]
pub(crate) struct ProviderArgs {
    /// Such as ollama, gemini, anthropic, openai or openai-responses
    pub(crate) provider: String,
    /// Replaces the provider's base URL
    #[arg(long, value_name = "URL")]
    pub(crate) base_url: Option<String>,
}

#[derive(Args)]
pub(crate) struct RunArgs {
    /// What to ask; - reads it from stdin. Leave it out to finish a conversation's unfinished turn
    #[arg(required_unless_present_any = ["continue_last", "resume"])]
    pub(crate) prompt: Option<String>,
    /// A file to send with the prompt, or - for stdin; may be repeated
    #[arg(long, value_name = "FILE")]
    pub(crate) file: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) conversation: ConversationArgs,
    #[command(flatten)]
    pub(crate) agent: AgentArgs,
    /// Save what tools made for people in this folder
    #[arg(long, value_name = "DIR")]
    pub(crate) artifacts: Option<PathBuf>,
    /// One event a line, ending with run-end
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct CallArgs {
    /// What to ask; - reads it from stdin
    pub(crate) prompt: String,
    /// A file to send with the prompt, or - for stdin; may be repeated
    #[arg(long, value_name = "FILE")]
    pub(crate) file: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) model: ModelArgs,
    /// One V3 stream part a line
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct ChatArgs {
    #[command(flatten)]
    pub(crate) conversation: ConversationArgs,
    #[command(flatten)]
    pub(crate) agent: AgentArgs,
    /// A file to send with the first message; may be repeated
    #[arg(long, value_name = "FILE")]
    pub(crate) file: Vec<PathBuf>,
    /// Save what tools made for people in this folder
    #[arg(long, value_name = "DIR")]
    pub(crate) artifacts: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct McpArgs {
    #[command(subcommand)]
    pub(crate) action: McpAction,
    /// A config file, in place of the folder's lariat.toml
    #[arg(long, value_name = "FILE", global = true)]
    pub(crate) config: Option<PathBuf>,
    /// A JSON file of mcpServers; may be repeated
    #[arg(long, value_name = "FILE", global = true)]
    pub(crate) mcp_config: Vec<PathBuf>,
}

#[derive(Subcommand)]
pub(crate) enum McpAction {
    /// Start each server, and show its state, its tools and those that are skipped
    List {
        /// One JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Sign in to a server that uses OAuth
    Login {
        /// The server's name in the config
        name: String,
    },
    /// Forget the login to a server
    Logout {
        /// The server's name in the config
        name: String,
    },
}
