//! OpenAI's Chat Completions API as a Lariat model: OpenAI, Azure, and compatible servers such as
//! llama.cpp, vLLM, Groq, DeepSeek, Mistral and OpenRouter. Each is a [`Dialect`].
//!
//! ```no_run
//! use lariat_openai::{Dialect, LanguageModelExt, OpenAi, Settings};
//!
//! # async fn example() -> Result<(), lariat_openai::Error> {
//! let model = OpenAi::from_env()?.model("gpt-5.4");
//! let reply = model.generate("Why is the sky blue?").await?;
//! println!("{}", reply.text());
//!
//! let groq = OpenAi::for_dialect(Dialect::GROQ, Dialect::GROQ.env_settings())?;
//! let local = OpenAi::new(Settings::new().base_url("http://127.0.0.1:8080/v1"))?;
//! # Ok(()) }
//! ```
//!
//! # Provider options
//!
//! All are under the dialect's name, such as `openai` or `groq`, and spelled as in its API.
//!
//! | On | Option |
//! |---|---|
//! | a call or a model | any field of the request, such as `parallel_tool_calls` or `reasoning_effort`; `null` leaves a field out |
//! | a tool | `strict` |
//! | an image | `detail` |

mod azure;
mod calls;
mod decode;
mod dialect;
mod error;
mod model;
mod prompt;
mod request;
mod rules;
mod tools;
mod wire;

use std::sync::Arc;

pub use dialect::Dialect;
pub use lariat_provider_core::{
    self as provider_core, CallOptions, Error, ErrorKind, LanguageModel, LanguageModelExt, Message,
    Provider, StreamPart,
};
use lariat_provider_core::{ModelInfo, async_trait};
pub use lariat_provider_http::Settings;
use lariat_provider_http::Transport;
use lariat_provider_http::adapter::SettingsExt;
pub use model::OpenAiModel;

/// A service that speaks Chat Completions. Cheap to clone.
#[derive(Clone, Debug)]
pub struct OpenAi {
    transport: Transport,
    dialect: Dialect,
    rules: fn(&str) -> rules::Rules,
    /// Azure's dated API has the deployment in the path.
    by_deployment: bool,
}

impl OpenAi {
    /// OpenAI, or the compatible server at the base URL in `settings`.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        Self::for_dialect(Dialect::OPENAI, settings)
    }

    /// The service of [`env_settings`](Self::env_settings).
    pub fn from_env() -> Result<Self, Error> {
        Self::new(Self::env_settings())
    }

    /// Settings from `OPENAI_API_KEY`, `OPENAI_BASE_URL`, `OPENAI_ORG_ID` and `OPENAI_PROJECT_ID`.
    pub fn env_settings() -> Settings {
        Dialect::OPENAI.env_settings()
    }

    /// A service of `dialect`. A base URL is used as it is, so most end in `/v1`. Only a hosted
    /// service's own address needs a key: there, a call without one fails before it is sent.
    /// The response and idle timeouts default to 10 minutes.
    pub fn for_dialect(dialect: Dialect, mut settings: Settings) -> Result<Self, Error> {
        let mut by_deployment = false;
        match settings.configured_base_url() {
            Some(endpoint) if dialect.is_azure() => {
                let url;
                (url, by_deployment) = azure::base_url(endpoint);
                settings = settings.base_url(url);
            }
            None if dialect.0.base_url.is_empty() => {
                let (name, variables) = (dialect.name(), dialect.0.url_vars.join(" or "));
                let message =
                    format!("{name} has no default base URL; give one, or set {variables}");
                return Err(Error::new(ErrorKind::InvalidRequest, message));
            }
            _ => {}
        }
        let rules = dialect.rules(&settings);
        let transport = Transport::new(dialect.service(&settings), settings)?;
        Ok(Self { transport, dialect, rules, by_deployment })
    }

    /// The model `id`, such as `gpt-5.4`. This, like `openai:ID`, always speaks Chat Completions.
    pub fn model(&self, id: impl Into<String>) -> OpenAiModel {
        OpenAiModel::new(self, id.into())
    }
}

#[async_trait]
impl Provider for OpenAi {
    fn name(&self) -> &str {
        self.dialect.name()
    }

    fn language_model(&self, id: &str) -> Result<Arc<dyn LanguageModel>, Error> {
        Ok(Arc::new(self.model(id)))
    }

    async fn list_models(&self) -> Result<Vec<ModelInfo>, Error> {
        let list: wire::Models = self.transport.get("models").json().await?;
        Ok(list.data.into_iter().flatten().filter(wire::Model::can_chat).map(Into::into).collect())
    }

    async fn check(&self) -> Result<(), Error> {
        self.transport.get(self.dialect.0.check_path).json::<wire::Checked>().await.map(drop)
    }
}
