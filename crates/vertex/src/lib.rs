//! Gemini and Claude on Google Cloud's Vertex AI, as Lariat models.
//!
//! ```no_run
//! use lariat_vertex::{LanguageModelExt, Vertex};
//!
//! # async fn example() -> Result<(), lariat_vertex::Error> {
//! let model = Vertex::from_env()?.model("claude-haiku-4-5@20251001")?;
//! let reply = model.generate("Why is the sky blue?").await?;
//! println!("{}", reply.text());
//! # Ok(()) }
//! ```
//!
//! The cargo feature `gcp-auth` signs in with a service account's file, gcloud's saved login or
//! the metadata server. An access token or an API key needs no feature.
//!
//! The models are those of [`gemini`] and [`anthropic`], so their provider options are under
//! `google` and `anthropic`. They report the provider `vertex`.

#[cfg(feature = "gcp-auth")]
mod credentials;
mod options;
mod provider;

pub use lariat_anthropic as anthropic;
pub use lariat_gemini as gemini;
pub use lariat_provider_core::{
    self as provider_core, CallOptions, Error, ErrorKind, LanguageModel, LanguageModelExt, Message,
    Provider, StreamPart,
};
pub use lariat_provider_http::Settings;
pub use options::VertexOptions;
pub use provider::Vertex;
