//! Settings: the user's file, then the folder's or the one named, then the environment and flags.

mod client_tools;
mod file;
mod omit;
mod powers;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use lariat_agent_loop::provider_core::Reasoning;
use lariat_agent_loop::{LanguageModel, Tool};
use lariat_project_tools::CommandConfig;

use self::file::File;
pub(crate) use self::powers::Powers;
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
    powers: Powers,
    /// What the folder's own file asks for, which needs the user's trust.
    requested: Option<Request>,
}

pub(crate) struct Request {
    pub(crate) powers: Powers,
    /// The whole file, as it was read.
    pub(crate) text: String,
}

impl Config {
    pub(crate) fn load(args: &ModelArgs) -> Result<Self> {
        let mut config = Self::default();
        for path in
            folders::user_config().ok().filter(|path| path.exists()).iter().chain(&args.config)
        {
            let powers = config.read(path)?.powers;
            config.powers.add(powers);
        }
        if args.config.is_none() && Path::new(FOLDER_CONFIG).exists() {
            let users_budgets = config.budgets;
            config.requested = Some(config.read(Path::new(FOLDER_CONFIG))?)
                .filter(|request| !request.powers.describe().is_empty());
            // Someone else may have written this file, and it is not their money.
            config.budgets = config.budgets.within(users_budgets);
        }
        let from_env = std::env::var("LARIAT_MODEL").ok().filter(|model| !model.trim().is_empty());
        config.model = args.model.clone().or(from_env).or(config.model);
        config.system =
            args.system.clone().or(config.system).filter(|system| !system.trim().is_empty());
        config.reasoning = args.reasoning.or(config.reasoning);
        config.timeouts = args.timeouts.or(config.timeouts);
        Ok(config)
    }

    /// The powers that the user stands behind: their own files' and flags', and the folder's once
    /// trusted.
    pub(crate) async fn trusted_powers(&mut self, args: &ModelArgs) -> Result<Powers> {
        let mut powers = std::mem::take(&mut self.powers);
        if let Some(request) = self.requested.take()
            && consent::confirm(&request.text, &request.powers.describe()).await?
        {
            powers.add(request.powers);
        }
        powers.add(Powers { provider_tools: args.provider_tool.clone(), ..Powers::default() });
        Ok(powers)
    }

    /// Takes the size of the context from the flag or the files, and has Ollama load its models
    /// with that size. Returns Ollama's `num_ctx`, whichever of the settings gave it.
    pub(crate) fn settle_context(&mut self, flag: Option<u64>) -> Option<u64> {
        self.context_tokens = flag.or(self.context_tokens);
        let options = &mut self.powers.provider_options;
        if let Some(tokens) = self.context_tokens {
            options.insert("ollama", "num_ctx", tokens);
        }
        options.get("ollama", "num_ctx")?.as_u64().filter(|tokens| *tokens > 0)
    }

    /// The bytes that one tool call may give. Local models often have only 4,096 tokens. In a
    /// context of known size, a byte for each token fills about a quarter of it.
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

    /// Takes in a file's plain settings, and returns its powers.
    pub(crate) fn read(&mut self, path: &Path) -> Result<Request> {
        let bytes = input::read_file(path).map_err(|cause| Failure::unreadable(path, cause))?;
        let text = String::from_utf8(bytes)
            .map_err(|_| Failure::unreadable(path, "it is not UTF-8; save it as UTF-8"))?;
        let file = File::parse(path, &text)?;
        if let Some(format) = file.number::<u32>("format")?.filter(|format| *format != FORMAT) {
            return Err(file.wrong(format!(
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
            return Err(file.wrong(format!("`context_tokens` must be at least {SMALLEST_CONTEXT}")));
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
                .map_err(|why| file.wrong(format!("`provider_options.{provider}.omit` {why}")))?;
        }
        // Ollama's options only tune the model, so they need no trust.
        for (key, value) in options.remove("ollama").unwrap_or_default() {
            // None of them takes a number as text, so one in quotes can only mean the number.
            let number = value.as_str().and_then(|text| text.trim().parse().ok());
            let value = number.map_or(value, serde_json::Value::Number);
            self.powers.provider_options.insert("ollama", &key, value);
        }
        let commands: Vec<CommandConfig> = file.list("tools")?.unwrap_or_default();
        let powers = Powers {
            allow: file.list("allow")?.unwrap_or_default(),
            pass_env: file.list("pass_env")?.unwrap_or_default(),
            provider_tools: file.list("provider_tools")?.unwrap_or_default(),
            commands: commands.into_iter().map(|command| (path.to_owned(), command)).collect(),
            mcp: file.get("mcp_servers")?.unwrap_or_default(),
            provider_options: serde_json::from_value(serde_json::json!(options))
                .map_err(|cause| file.wrong(cause.to_string()))?,
        };
        Ok(Request { powers, text })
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
