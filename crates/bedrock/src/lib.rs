//! Claude, GPT and open models on Amazon Bedrock, as Lariat models.
//!
//! ```no_run
//! use lariat_bedrock::{Bedrock, LanguageModelExt};
//!
//! # async fn example() -> Result<(), lariat_bedrock::Error> {
//! let model = Bedrock::from_env()?.model("global.anthropic.claude-opus-5")?;
//! let reply = model.generate("Why is the sky blue?").await?;
//! println!("{}", reply.text());
//! # Ok(()) }
//! ```
//!
//! The cargo feature `aws-auth` signs requests with access keys, a profile or a role. A Bedrock
//! API key needs no feature.
//!
//! The models are those of [`anthropic`] and [`openai`], and report the provider `bedrock`.
//! Claude's provider options are under `anthropic`, and other models' under `bedrock`. Models that
//! only the Converse API serves, such as Nova and Llama, are not supported.

#[cfg(feature = "aws-auth")]
mod credentials;
mod endpoint;
mod options;
mod provider;
#[cfg(feature = "aws-auth")]
mod signing;

pub use lariat_anthropic as anthropic;
pub use lariat_openai as openai;
pub use lariat_provider_core::{
    self as provider_core, CallOptions, Error, ErrorKind, LanguageModel, LanguageModelExt, Message,
    Provider, StreamPart,
};
pub use lariat_provider_http::Settings;
pub use options::BedrockOptions;
pub use provider::Bedrock;
