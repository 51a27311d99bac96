//! Settings: the user's file, then the folder's or the one named, then the environment and flags.

mod client_tools;
mod file;
mod omit;
mod privileges;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use lariat_agent_loop::provider_core::Reasoning;
use lariat_agent_loop::{LanguageModel, Tool};
use lariat_project_tools::CommandConfig;

use self::file::File;
pub(crate) use self::privileges::Privileges;
use crate::exit::{Failure, Result};
use crate::flags::{Budgets, ModelArgs, Timeouts};
use crate::folders::{self, FOLDER_CONFIG};
use crate::providers::{DEFAULT_MODEL, Providers, Tuning, is_local, options_key};
use crate::values::{self, SMALLEST_CONTEXT, time_limit};
use crate::{consent, input};

const FORMAT: u32 = 1;
/// The part of the output limit that a built-in tool keeps for its own notes, such as how to read
/// on. Those tools shorten their own output, and the loop must not cut it a second time.
pub(crate) const NOTE_BYTES: usize = 400;
/// The built-in tools cannot be limited to less than this.
const SMALLEST_CONTENT: usize = 256;

type Options = BTreeMap<String, serde_json::Map<String, serde_json::Value>>;

#[derive(Default)]
pub(crate) struct Config {
    model: Option<String>,
    pub(crate) system: Option<String>,
    /// These run nothing on this machine, so they need no trust.
    pub(crate) client_tools: Vec<Tool>,
    pub(crate) max_steps: Option<NonZeroUsize>,
    pub(crate) fallback: Option<Vec<String>>,
    pub(crate) context_tokens: Option<u64>,
    output_limit: Option<usize>,
    pub(crate) reasoning: Option<Reasoning>,
    timeouts: Timeouts,
    pub(crate) run_timeout: Option<Duration>,
    pub(crate) command_timeout: Option<Duration>,
    pub(crate) budgets: Budgets,
    /// More environment variables to keep from commands.
    pub(crate) hide_env: Vec<String>,
    privileges: Privileges,
    /// The privileges that the folder's `lariat.toml` asks for. They apply only once it is trusted.
    requested: Option<TrustRequest>,
}

pub(crate) struct TrustRequest {
    pub(crate) privileges: Privileges,
    /// The whole file, as it was read.
    pub(crate) text: String,
}

impl Config {
    pub(crate) fn load(args: &ModelArgs) -> Result<Self> {
        let mut config = Self::default();
        let user_file = folders::user_config().ok().filter(|path| path.exists());
        for path in user_file.iter().chain(&args.config) {
            let privileges = config.read(path)?.privileges;
            config.privileges.add(privileges);
        }
        if args.config.is_none() && Path::new(FOLDER_CONFIG).exists() {
            let users_budgets = config.budgets;
            config.requested = Some(config.read(Path::new(FOLDER_CONFIG))?)
                .filter(|request| !request.privileges.describe().is_empty());
            // Someone else may have written the folder's file, so it can lower the user's budgets
            // but not raise them.
            config.budgets = config.budgets.capped_by(users_budgets);
        }
        let from_env = std::env::var("LARIAT_MODEL").ok().filter(|model| !model.trim().is_empty());
        config.model = args.model.clone().or(from_env).or(config.model);
        config.system =
            args.system.clone().or(config.system).filter(|system| !system.trim().is_empty());
        config.reasoning = args.reasoning.or(config.reasoning);
        config.timeouts = args.timeouts.or(config.timeouts);
        Ok(config)
    }

    /// The privileges from the user's own files and flags, and from the folder's file if it is
    /// trusted. It may ask the user whether to trust that file.
    pub(crate) async fn trusted_privileges(&mut self, args: &ModelArgs) -> Result<Privileges> {
        let mut privileges = std::mem::take(&mut self.privileges);
        if let Some(request) = self.requested.take()
            && consent::confirm(&request.text, &request.privileges.describe()).await?
        {
            privileges.add(request.privileges);
        }
        privileges.add(Privileges {
            provider_tools: args.provider_tool.clone(),
            ..Privileges::default()
        });
        Ok(privileges)
    }

    /// Takes the size of the context from the flag or the files, and has Ollama load its models
    /// with that size. Returns Ollama's `num_ctx`, whichever of the settings gave it.
    pub(crate) fn resolve_context_size(&mut self, flag: Option<u64>) -> Option<u64> {
        self.context_tokens = flag.or(self.context_tokens);
        let options = &mut self.privileges.provider_options;
        if let Some(tokens) = self.context_tokens {
            options.insert("ollama", "num_ctx", tokens);
        }
        options.get("ollama", "num_ctx")?.as_u64().filter(|tokens| *tokens > 0)
    }

    /// The most bytes that one tool call may return. The default is small for local models, which
    /// often have a context of only 4,096 tokens. If the context size is known, the default is at
    /// most one byte for each token, which fills about a quarter of the context.
    pub(crate) fn output_limit(&self, model: &dyn LanguageModel) -> usize {
        let usual = if is_local(model.provider()) { 4_000 } else { 32_000 };
        let context = self.context_tokens.or(model.capabilities().context_tokens);
        let content = context.map_or(usual, |tokens| tokens.min(usual)) as usize;
        self.output_limit.unwrap_or(content + NOTE_BYTES).max(SMALLEST_CONTENT + NOTE_BYTES)
    }

    pub(crate) fn model(&self) -> &str {
        self.model.as_deref().unwrap_or(DEFAULT_MODEL)
    }

    pub(crate) fn providers(&self, args: &ModelArgs) -> Providers {
        let tuning = Tuning { timeouts: self.timeouts, context_tokens: self.context_tokens };
        Providers::new(self.model(), args.base_url.as_deref(), tuning)
    }

    /// Applies a file's ordinary settings to `self`, and returns those that need trust.
    pub(crate) fn read(&mut self, path: &Path) -> Result<TrustRequest> {
        let bytes = input::read_file(path).map_err(|cause| Failure::unreadable(path, cause))?;
        let text = String::from_utf8(bytes)
            .map_err(|_| Failure::unreadable(path, "it is not UTF-8; save it as UTF-8"))?;
        let file = File::parse(path, &text)?;
        if let Some(format) = file.number::<u32>("format")?.filter(|format| *format != FORMAT) {
            return Err(file.invalid(format!(
                "it is in format {format}, and this release reads format {FORMAT}; upgrade Lariat"
            )));
        }
        self.model = file.get("model")?.or(self.model.take());
        self.system = file.get("system")?.or(self.system.take());
        self.max_steps = file.number("max_steps")?.or(self.max_steps);
        self.fallback = file.list("fallback")?.or(self.fallback.take());
        self.output_limit = file.number("output_limit")?.or(self.output_limit);
        self.hide_env.extend(file.list::<String>("hide_env")?.unwrap_or_default());
        self.context_tokens = file.number("context_tokens")?.or(self.context_tokens);
        if self.context_tokens.is_some_and(|tokens| tokens < SMALLEST_CONTEXT) {
            return Err(
                file.invalid(format!("`context_tokens` must be at least {SMALLEST_CONTEXT}"))
            );
        }
        client_tools::read(&file, &mut self.client_tools)?;
        self.reasoning = file.parsed("reasoning", values::reasoning)?.or(self.reasoning);
        self.read_limits(&file)?;
        let mut options = Options::new();
        for (provider, more) in file.get::<Options>("provider_options")?.unwrap_or_default() {
            options.entry(options_key(provider)).or_default().extend(more);
        }
        for (provider, options) in &mut options {
            omit::apply(options)
                .map_err(|why| file.invalid(format!("`provider_options.{provider}.omit` {why}")))?;
        }
        // Ollama's options only tune the model, so they need no trust.
        for (key, value) in options.remove("ollama").unwrap_or_default() {
            // No Ollama option takes a number as a string, so convert a quoted number.
            let number = value.as_str().and_then(|text| text.trim().parse().ok());
            let value = number.map_or(value, serde_json::Value::Number);
            self.privileges.provider_options.insert("ollama", &key, value);
        }
        let commands: Vec<CommandConfig> = file.list("tools")?.unwrap_or_default();
        let privileges = Privileges {
            allow: file.list("allow")?.unwrap_or_default(),
            pass_env: file.list("pass_env")?.unwrap_or_default(),
            provider_tools: file.list("provider_tools")?.unwrap_or_default(),
            commands: commands.into_iter().map(|command| (path.to_owned(), command)).collect(),
            mcp: file.get("mcp_servers")?.unwrap_or_default(),
            provider_options: serde_json::from_value(serde_json::json!(options))
                .map_err(|cause| file.invalid(cause.to_string()))?,
        };
        Ok(TrustRequest { privileges, text })
    }

    fn read_limits(&mut self, file: &File<'_>) -> Result<()> {
        let time = |name| file.parsed(name, time_limit);
        let timeouts = Timeouts {
            connect_timeout: time("connect_timeout")?,
            response_timeout: time("response_timeout")?,
            idle_timeout: time("idle_timeout")?,
            output_timeout: time("output_timeout")?,
        };
        let budgets = Budgets {
            budget: file.get("budget")?,
            conversation_budget: file.get("conversation_budget")?,
            token_budget: file.number("token_budget")?,
        };
        self.timeouts = timeouts.or(self.timeouts);
        self.budgets = budgets.or(self.budgets);
        self.run_timeout = time("timeout")?.or(self.run_timeout);
        self.command_timeout = time("command_timeout")?.or(self.command_timeout);
        Ok(())
    }
}
