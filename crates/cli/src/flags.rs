//! The groups of flags that several commands share.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use lariat_agent_loop::Usd;
use lariat_agent_loop::provider_core::Reasoning;

use crate::provider_tools::Wanted;
use crate::values::{self, SMALLEST_CONTEXT, time_limit};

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
    /// How hard the model thinks: off, minimal, low, medium, high or max
    #[arg(long, value_name = "LEVEL", value_parser = values::reasoning)]
    pub(crate) reasoning: Option<Reasoning>,
    /// A tool that the provider runs: web_search, web_fetch, code_execution or PROVIDER.TYPE; may be repeated
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    pub(crate) provider_tool: Vec<Wanted>,
    #[command(flatten)]
    pub(crate) timeouts: Timeouts,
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
    /// The longest that a run may take, without waits for an approval
    #[arg(long, value_name = "TIME", value_parser = time_limit, help_heading = "Limits")]
    pub(crate) timeout: Option<Duration>,
    /// The longest that a shell command may take [default: 2m]
    #[arg(long, value_name = "TIME", value_parser = time_limit, help_heading = "Limits")]
    pub(crate) command_timeout: Option<Duration>,
    #[command(flatten)]
    pub(crate) budgets: Budgets,
}

/// The limits on waiting for a provider. Those that are not set are the backend's own.
#[derive(Args, Clone, Copy, Default)]
pub(crate) struct Timeouts {
    /// The longest wait for a connection, such as 30, 5m or 1h [default: 10]
    #[arg(long, value_name = "TIME", value_parser = time_limit, help_heading = "Limits")]
    pub(crate) connect_timeout: Option<Duration>,
    /// The longest wait for a response to begin [default: by provider]
    #[arg(long, value_name = "TIME", value_parser = time_limit, help_heading = "Limits")]
    pub(crate) response_timeout: Option<Duration>,
    /// The longest silence in a response [default: by provider]
    #[arg(long, value_name = "TIME", value_parser = time_limit, help_heading = "Limits")]
    pub(crate) idle_timeout: Option<Duration>,
    /// The longest wait for more of an answer while only keep-alives come [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = time_limit, help_heading = "Limits")]
    pub(crate) output_timeout: Option<Duration>,
}

impl Timeouts {
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            connect_timeout: self.connect_timeout.or(other.connect_timeout),
            response_timeout: self.response_timeout.or(other.response_timeout),
            idle_timeout: self.idle_timeout.or(other.idle_timeout),
            output_timeout: self.output_timeout.or(other.output_timeout),
        }
    }
}

#[derive(Args, Clone, Copy, Default)]
pub(crate) struct Budgets {
    /// Start no further request once a run, or a turn of a chat, has cost this much
    #[arg(long, value_name = "USD", help_heading = "Limits")]
    pub(crate) budget: Option<Usd>,
    /// The same for a whole conversation
    #[arg(long, value_name = "USD", help_heading = "Limits")]
    pub(crate) conversation_budget: Option<Usd>,
    /// Start no further step once a run has spent this many tokens
    #[arg(long, value_name = "N", help_heading = "Limits")]
    pub(crate) token_budget: Option<NonZeroU64>,
}

impl Budgets {
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            budget: self.budget.or(other.budget),
            conversation_budget: self.conversation_budget.or(other.conversation_budget),
            token_budget: self.token_budget.or(other.token_budget),
        }
    }

    /// The lower of each pair.
    pub(crate) fn capped_by(self, other: Self) -> Self {
        fn lower<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
            one.into_iter().chain(other).min()
        }
        Self {
            budget: lower(self.budget, other.budget),
            conversation_budget: lower(self.conversation_budget, other.conversation_budget),
            token_budget: lower(self.token_budget, other.token_budget),
        }
    }
}

/// Which conversation `run` or `chat` adds to. Without these flags it is a new one.
#[derive(Args)]
pub(crate) struct ConversationArgs {
    /// Go on with this folder's last conversation
    #[arg(short, long = "continue", conflicts_with_all = ["resume", "no_save"])]
    pub(crate) continue_last: bool,
    /// Go on with the conversation of this id, or pick one from a list
    #[arg(short, long, value_name = "ID", num_args = 0..=1, default_missing_value = "")]
    pub(crate) resume: Option<String>,
    /// Do not store this conversation
    #[arg(long, conflicts_with = "resume")]
    pub(crate) no_save: bool,
}
