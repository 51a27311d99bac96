//! Anthropic's Messages API as a Lariat model: Claude, and servers that speak the same protocol,
//! such as llama.cpp and Ollama.
//!
//! ```no_run
//! use lariat_anthropic::{Anthropic, LanguageModelExt};
//!
//! # async fn example() -> Result<(), lariat_anthropic::Error> {
//! let model = Anthropic::from_env()?.model("claude-sonnet-4-6").prompt_caching(true);
//! let reply = model.generate("Why is the sky blue?").await?;
//! println!("{}", reply.text());
//! # Ok(()) }
//! ```
//!
//! Thinking goes back to the model with its signature. Anthropic binds it to the system text,
//! tools and messages before it, so once any of those has changed it is left out, with a warning.
//! [`provider_tools`] has the tools that Anthropic runs.
//!
//! If Anthropic compacts the history, its summary comes as reasoning, with the whole block under
//! `compaction` in its metadata, and goes back unchanged.
//!
//! # Provider options
//!
//! All are under `anthropic`, and spelled as in Anthropic's API.
//!
//! | On | Option |
//! |---|---|
//! | a call or a model | `betas` (a list, which joins any `anthropic-beta` header), `disable_parallel_tool_use`, and any field of the request, such as `thinking`, `output_config` or `metadata` |
//! | a tool | `strict`, `cache_control`, and any other field of a tool |
//! | a message or a part | `cache_control` |
//! | a document | `citations`, `context` |
//!
//! An option that names a request field is sent even if the model refuses it. The exception is
//! `thinking` with a budget, which is left out, with a warning, when a tool call is forced or when
//! the current turn began without thinking.
//!
//! # Differences between models
//!
//! - Claude enforces an output schema from version 4.1, except on Vertex AI and Bedrock.
//! - A tool call cannot be forced on Fable from 5.1, or on Opus and Sonnet from 5.5.
//! - A system message in mid-conversation stays one on Opus 4.8 and on Claude 5 and later, where it
//!   is placed after the user's turn. Other models get it as user text, with a warning.
//!
//! # Strict schemas
//!
//! Claude enforces at most 20 strict tools. Those and the output schema together may have 24
//! optional parameters and 16 of a union type, and tools count first. The output schema may have 12
//! optional properties of its own. A tool past a limit is not strict, and an output schema past one
//! is sent as an instruction. Each gives a warning.
//!
//! # Finish reasons
//!
//! | Anthropic's | Lariat's |
//! |---|---|
//! | `end_turn`, `stop_sequence` | `stop` |
//! | `tool_use` | `tool-calls` |
//! | `pause_turn`, `compaction` | `stop`, and [paused](provider_core::FinishReason::paused) |
//! | `max_tokens`, `model_context_window_exceeded` | `length` |
//! | `refusal` | `content-filter` |
//! | `schema_enforcement_failed` | `error` |
//! | Any other, such as `server_timeout` | `other`, or `error` if the response has tool calls |
//!
//! The tokens that a compaction spends count in the usage.

mod block;
#[doc(hidden)]
pub mod cloud;
mod decode;
mod ending;
mod error;
mod keys;
mod model;
mod prefix;
mod prompt;
pub mod provider_tools;
mod request;
mod rules;
mod sources;
mod strict;
mod tools;
mod usage;
mod wire;

use std::sync::Arc;

pub use lariat_provider_core::{
    self as provider_core, CallOptions, Error, ErrorKind, LanguageModel, LanguageModelExt, Message,
    Provider, ProviderTool, StreamPart,
};
use lariat_provider_core::{ModelInfo, async_trait};
pub use lariat_provider_http::Settings;
use lariat_provider_http::adapter::{SettingsExt, all_pages, join_url};
use lariat_provider_http::backend::env_var;
use lariat_provider_http::{Auth, Service, Transport};
pub use model::AnthropicModel;
use model::Route;
use rules::Rules;

const PROVIDER: &str = "anthropic";
const BASE_URL: &str = "https://api.anthropic.com/v1";
const KEY_VAR: &str = "ANTHROPIC_API_KEY";
const VERSION_HEADER: &[(&str, &str)] = &[("anthropic-version", "2023-06-01")];

const SERVICE: Service = Service::new("Anthropic", BASE_URL)
    .auth(Auth::Header("x-api-key"))
    .key_var(KEY_VAR)
    .headers(VERSION_HEADER)
    .read_error(error::read);

/// Anthropic, or a server that speaks its protocol. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Anthropic {
    transport: Transport,
}

impl Anthropic {
    /// The service that `settings` describe. A base URL may end in `/v1` or not. Only Anthropic's
    /// own host needs a key: there, a call without one fails before it is sent.
    pub fn new(mut settings: Settings) -> Result<Self, Error> {
        let service = SERVICE.key_required(needs_key(&settings));
        if let Some(url) = settings.configured_base_url().map(with_version) {
            settings = settings.base_url(url);
        }
        Ok(Self { transport: Transport::new(service, settings)? })
    }

    /// The service of [`env_settings`](Self::env_settings).
    pub fn from_env() -> Result<Self, Error> {
        Self::new(Self::env_settings())
    }

    /// Settings from `ANTHROPIC_BASE_URL`, and `ANTHROPIC_API_KEY` or else `ANTHROPIC_AUTH_TOKEN`,
    /// which is sent as a bearer token. Each line of `ANTHROPIC_CUSTOM_HEADERS` that has the form
    /// `Name: value` becomes a header.
    pub fn env_settings() -> Settings {
        let mut settings = Settings::from_env(&[KEY_VAR], &["ANTHROPIC_BASE_URL"]);
        let headers = env_var(&["ANTHROPIC_CUSTOM_HEADERS"]).unwrap_or_default();
        for (name, value) in headers.lines().filter_map(|line| line.split_once(':')) {
            settings = settings.header(name.trim(), value.trim());
        }
        match (env_var(&[KEY_VAR]), env_var(&["ANTHROPIC_AUTH_TOKEN"])) {
            (None, Some(token)) => {
                settings.token_source(move || std::future::ready(Ok(token.clone())))
            }
            _ => settings,
        }
    }

    /// The model `id`, such as `claude-sonnet-4-6`.
    pub fn model(&self, id: impl Into<String>) -> AnthropicModel {
        let id = id.into();
        let rules = Rules::of(&id);
        AnthropicModel::new(self.transport.clone(), PROVIDER, id, rules, Route::Messages)
    }
}

fn needs_key(settings: &Settings) -> bool {
    settings.uses_host_of(BASE_URL)
}

/// Anthropic's own SDKs write the base URL without `/v1`, and the AI SDK writes it with.
fn with_version(url: &str) -> String {
    if url.contains("://") { join_url(url, &["/v1"], "/v1") } else { url.trim().to_owned() }
}

#[async_trait]
impl Provider for Anthropic {
    fn name(&self) -> &str {
        PROVIDER
    }

    fn language_model(&self, id: &str) -> Result<Arc<dyn LanguageModel>, Error> {
        Ok(Arc::new(self.model(id)))
    }

    async fn list_models(&self) -> Result<Vec<ModelInfo>, Error> {
        all_pages(self.transport.service(), |after| async move {
            let mut request = self.transport.get("models").query("limit", "1000");
            if let Some(id) = &after {
                request = request.query("after_id", id);
            }
            let page: wire::Models = request.json().await?;
            let models = page.data.into_iter().flatten().map(ModelInfo::from).collect();
            Ok((models, page.last_id.filter(|_| page.has_more == Some(true))))
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // Not through a call, since a call that got past a broken check would leave the machine.
    #[test]
    fn only_the_hosted_service_requires_a_key() {
        let required = |settings| needs_key(&settings);
        assert!(required(Settings::new()));
        assert!(required(Settings::new().base_url(" https://API.anthropic.com/")));
        assert!(!required(Settings::new().base_url("http://127.0.0.1:8080")));
    }
}
