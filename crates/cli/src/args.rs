use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::config::SMALLEST_CONTEXT;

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
    Mcp(crate::commands::mcp::McpArgs),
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

#[derive(Args)]
pub(crate) struct ProviderArgs {
    /// Such as ollama, gemini, anthropic, openai or openai-responses
    pub(crate) provider: String,
    /// Replaces the provider's base URL
    #[arg(long, value_name = "URL")]
    pub(crate) base_url: Option<String>,
}

#[derive(Args, Default)]
pub(crate) struct ModelArgs {
    /// Such as ollama:granite4:350m [default: LARIAT_MODEL, the config's, or the embedded model]
    #[arg(short, long, value_name = "PROVIDER:MODEL")]
    pub(crate) model: Option<String>,
    /// Replaces the base URL of that model's provider
    #[arg(long, value_name = "URL")]
    pub(crate) base_url: Option<String>,
    /// Instructions for the model
    #[arg(long, value_name = "TEXT")]
    pub(crate) system: Option<String>,
    /// A config file, in place of the folder's lariat.toml
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct AgentArgs {
    #[command(flatten)]
    pub(crate) model: ModelArgs,
    /// The most model steps in a run [default: 20]
    #[arg(long, value_name = "N")]
    pub(crate) max_steps: Option<std::num::NonZeroUsize>,
    /// The size of the model's context, which the conversation is compacted to fit; sets Ollama's num_ctx too
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(SMALLEST_CONTEXT..))]
    pub(crate) context_tokens: Option<u64>,
    /// A model to go to when those before it fail; may be repeated
    #[arg(long, value_name = "PROVIDER:MODEL")]
    pub(crate) fallback: Vec<String>,
    /// A JSON file of mcpServers; may be repeated
    #[arg(long, value_name = "FILE")]
    pub(crate) mcp_config: Vec<PathBuf>,
    /// A tool, or an MCP server's tools, to run without asking; may be repeated
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    pub(crate) allow: Vec<String>,
}

#[derive(Args)]
pub(crate) struct PromptArgs {
    /// What to ask; - reads it from stdin
    pub(crate) prompt: String,
    /// A file to send with the prompt; may be repeated
    #[arg(long, value_name = "FILE")]
    pub(crate) file: Vec<PathBuf>,
}

#[derive(Args)]
pub(crate) struct RunArgs {
    #[command(flatten)]
    pub(crate) prompt: PromptArgs,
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
    #[command(flatten)]
    pub(crate) prompt: PromptArgs,
    #[command(flatten)]
    pub(crate) model: ModelArgs,
    /// One V3 stream part a line
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct ChatArgs {
    #[command(flatten)]
    pub(crate) agent: AgentArgs,
    /// A file to send with the first message; may be repeated
    #[arg(long, value_name = "FILE")]
    pub(crate) file: Vec<PathBuf>,
    /// Save what tools made for people in this folder
    #[arg(long, value_name = "DIR")]
    pub(crate) artifacts: Option<PathBuf>,
}
