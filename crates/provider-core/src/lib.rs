//! The contract between language models and the code that uses them.
//!
//! A backend implements [`LanguageModel`], which has one method to write: it turns
//! [`CallOptions`] into a stream of [`StreamPart`]s. The types follow the AI SDK's V3
//! vocabulary and serialise to its JSON. This crate has no HTTP client, runtime or key.
//!
//! ```
//! use lariat_provider_core::*;
//!
//! struct Echo;
//!
//! #[async_trait]
//! impl LanguageModel for Echo {
//!     fn provider(&self) -> &str { "echo" }
//!     fn model_id(&self) -> &str { "echo-1" }
//!
//!     async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
//!         let mut out = PartWriter::new(call.warnings_except(&[]));
//!         out.text(call.prompt.last().map(Message::text).unwrap_or_default());
//!         out.finish(Finish::Stop, Usage::default());
//!         Ok(out.into_response())
//!     }
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), Error> {
//! let reply = Echo.generate("Hello").await?;
//! assert_eq!(reply.text(), "Hello");
//! # Ok(()) }
//! ```

#[doc(hidden)]
pub mod backoff;
mod content;
mod embedding;
mod error;
mod file;
mod finish;
mod message;
mod metadata;
mod model;
mod money;
// For the crates of this workspace, which pin this one's exact version.
#[doc(hidden)]
pub mod nesting;
mod options;
mod order;
mod part;
mod prices;
mod provider;
mod registry;
mod reply;
mod response;
mod rewrite;
#[doc(hidden)]
pub mod run_cache;
mod source;
#[doc(hidden)]
pub mod text_file;
#[doc(hidden)]
pub mod tokens;
mod tool_call;
mod tool_result;
mod tool_spec;
mod usage;
mod values;
mod warning;
mod writer;

pub use async_trait::async_trait;
pub use content::{Content, Text};
pub use embedding::{BatchLimits, EmbedOptions, EmbedPurpose, EmbeddingModel, Embeddings};
pub use error::{Error, ErrorKind};
pub use file::{File, FileData};
pub use finish::{Finish, FinishReason};
pub use message::{Message, Role};
pub use metadata::Metadata;
pub use model::{Capabilities, LanguageModel, LanguageModelExt};
pub use money::Usd;
pub use options::{CallOptions, JsonFormat, Reasoning, Setting};
pub use order::{OrderedSchema, PropertyOrder};
pub use part::{BlockId, ResponseMetadata, StreamPart};
pub use prices::Prices;
pub use provider::{ModelInfo, Provider};
pub use registry::ProviderRegistry;
pub use reply::{Reply, ReplyBuilder};
pub use response::{PartStream, StreamResponse};
pub use rewrite::TextRewriter;
pub use source::Source;
pub use tool_call::{RawToolCall, ToolCall};
pub use tool_result::{ProviderToolResult, ToolContent, ToolOutput, ToolResult};
pub use tool_spec::{ProviderTool, ToolChoice, ToolSpec};
pub use usage::{InputTokens, OutputTokens, Usage};
pub use values::Values;
pub use warning::Warning;
pub use writer::{CallHandle, PartWriter};

fn is_false(flag: &bool) -> bool {
    !flag
}
