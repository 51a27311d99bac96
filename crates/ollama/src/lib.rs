//! [Ollama](https://ollama.com)'s native chat API as a Lariat model.
//!
//! ```no_run
//! use lariat_ollama::{LanguageModelExt, Ollama};
//!
//! # async fn example() -> Result<(), lariat_ollama::Error> {
//! let model = Ollama::from_env()?.model("granite4:350m").num_ctx(16_384);
//! let reply = model.generate("Why is the sky blue?").await?;
//! println!("{}", reply.text());
//! # Ok(()) }
//! ```
//!
//! Left to itself, Ollama drops old messages when the context is full. Here that is a
//! context-overflow error, unless [`OllamaModel::truncate`] allows it.
//!
//! Under `ollama`, [`CallOptions::provider_options`] takes `think`, `keep_alive`, `truncate` and
//! `shift`. Any other key, such as `num_ctx` or `min_p`, goes into the request's `options`.
//!
//! # Reasoning
//!
//! `gpt-oss` cannot stop thinking, so `Reasoning::Off` is sent as low. For other models, some
//! servers refuse a level with an `unsupported` error. Set the option `think` to `true` in its
//! place.

mod decode;
mod embedding;
mod error;
mod host;
mod model;
mod prompt;
mod request;
mod rules;
mod tools;
mod wire;

use std::sync::Arc;
use std::time::Duration;

pub use embedding::OllamaEmbeddingModel;
pub use lariat_provider_core::{
    self as provider_core, CallOptions, Error, ErrorKind, LanguageModel, LanguageModelExt, Message,
    Provider, StreamPart,
};
use lariat_provider_core::{ModelInfo, async_trait};
pub use lariat_provider_http::Settings;
use lariat_provider_http::backend::env_var;
use lariat_provider_http::{Service, Transport};
pub use model::OllamaModel;

const PROVIDER: &str = "ollama";

const SERVICE: Service = Service::new("Ollama", "http://127.0.0.1:11434")
    .key_var("OLLAMA_API_KEY")
    // Ollama sends nothing, not even headers, until the model has loaded and read the prompt.
    .timeout(Duration::from_secs(300))
    .unreachable_advice("start it with `ollama serve`, or set OLLAMA_HOST")
    .read_error(error::read);

/// An Ollama server. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Ollama {
    transport: Transport,
}

impl Ollama {
    /// The server that `settings` describe, by default the one on this machine. Its response and
    /// idle timeouts default to 5 minutes.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        Ok(Self { transport: Transport::new(SERVICE, settings)? })
    }

    /// The server of [`env_settings`](Self::env_settings).
    pub fn from_env() -> Result<Self, Error> {
        Self::new(Self::env_settings())
    }

    /// Settings from `OLLAMA_HOST`, read as Ollama reads it, and `OLLAMA_API_KEY`.
    pub fn env_settings() -> Settings {
        let host = env_var(&["OLLAMA_HOST"]).unwrap_or_default();
        Settings::from_env(&["OLLAMA_API_KEY"], &[]).base_url(host::base_url(&host))
    }

    /// The model `id`, such as `granite4:350m`.
    pub fn model(&self, id: impl Into<String>) -> OllamaModel {
        OllamaModel::new(self.transport.clone(), id.into())
    }
}

#[async_trait]
impl Provider for Ollama {
    fn name(&self) -> &str {
        PROVIDER
    }

    fn language_model(&self, id: &str) -> Result<Arc<dyn LanguageModel>, Error> {
        Ok(Arc::new(self.model(id)))
    }

    async fn list_models(&self) -> Result<Vec<ModelInfo>, Error> {
        let tags: wire::Tags = self.transport.get("api/tags").json().await?;
        let models = tags.models.into_iter().flatten().filter(wire::Tag::can_chat).map(|tag| {
            let mut model = ModelInfo::new(tag.name);
            model.max_input_tokens = tag.details.and_then(|details| details.context_length);
            model
        });
        Ok(models.collect())
    }
}
