//! The chat service that an editor extension or a desktop app embeds: named agents, on whichever
//! provider and model the user picks, with settings that can change while it runs.
//!
//! ```no_run
//! use lariat_chat::{ChatAgent, ChatProvider, ChatRequest, ChatService, Choice, Chunk, TomlSettings};
//! use lariat_ollama::Ollama;
//!
//! # async fn example() -> Result<(), lariat_chat::Error> {
//! let ollama = ChatProvider::new("ollama", "Ollama", |stored| match stored.base_url() {
//!     Some(url) => Ollama::new(Ollama::env_settings().base_url(url)),
//!     None => Ollama::from_env(),
//! });
//! let service = ChatService::builder(TomlSettings::new("settings.toml"))
//!     .provider(ollama.needs_key(false).models(["granite4:350m"]))
//!     .agent(ChatAgent::new("helper", |agent| agent.system("Answer briefly.")))
//!     .build()?;
//!
//! let request = ChatRequest::new("session-1", Choice::new("helper", "ollama"), "Hello");
//! let mut stream = service.send(request).await?;
//! while let Some(chunk) = stream.next().await {
//!     if let Chunk::Delta { delta, .. } = chunk {
//!         print!("{delta}");
//!     }
//! }
//! println!("\n{:?} tokens", stream.finish().await.usage.total());
//! # Ok(()) }
//! ```

mod agent;
mod cache;
mod provider;
mod reply;
mod request;
mod service;
mod settings;
mod sources;
mod stream;
mod toml_settings;

pub use agent::{AgentInfo, ChatAgent, Choice};
pub use lariat_agent_loop::provider_core::{ModelInfo, Provider, Source};
pub use lariat_agent_loop::{
    self as agent_loop, Agent, AgentBuilder, Artifact, CancelToken, Error, ErrorKind, File,
    LanguageModel, Message, Outcome, Tool, Usage, async_trait,
};
pub use lariat_artifacts::{self as artifacts, Collector};
pub use provider::{ChatProvider, KeyCheck, ModelList, ProviderInfo};
pub use reply::{ChatReply, Chunk};
pub use request::{ChatRequest, SessionId};
pub use service::{ChatService, ChatServiceBuilder};
pub use settings::{ProviderSettings, SettingsSource};
pub use stream::ChatStream;
pub use toml_settings::TomlSettings;

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidRequest, message)
}

/// Runs `work` off the runtime's threads. A panic's own text is left out, as it may hold a key.
async fn blocking<T: Send + 'static>(
    what: &str,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|cause| {
        let why = if cause.is_panic() { "panicked" } else { "was cut short by a shutdown" };
        Err(Error::new(ErrorKind::Server, format!("{what} {why}")).with_retryable(false))
    })
}
