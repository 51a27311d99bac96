//! OpenAI's Responses and Chat Completions APIs as Lariat models: OpenAI, Azure, and compatible
//! servers such as llama.cpp, vLLM, Groq, DeepSeek, Mistral and OpenRouter. Each is a [`Dialect`].
//!
//! ```no_run
//! use lariat_openai::{Dialect, LanguageModelExt, OpenAi, Settings};
//!
//! # async fn example() -> Result<(), lariat_openai::Error> {
//! let model = OpenAi::from_env()?.responses().model("gpt-6-sol");
//! let reply = model.generate("Why is the sky blue?").await?;
//! println!("{}", reply.text());
//!
//! let groq = OpenAi::for_dialect(Dialect::GROQ, Dialect::GROQ.env_settings())?;
//! let local = OpenAi::new(Settings::new().base_url("http://127.0.0.1:8080/v1"))?;
//! # Ok(()) }
//! ```
//!
//! Prefer [`OpenAi::responses`] for OpenAI's own models, and [`OpenAi::model`] for other servers.
//!
//! # Provider options
//!
//! On both APIs they are under the dialect's name, such as `openai` or `groq`, and are spelled as
//! in the API.
//!
//! | On | Option |
//! |---|---|
//! | a call or a model | any field of the request, such as `parallel_tool_calls`; `null` leaves a field out |
//! | a call or a model | `think_tags`: whether a `<think>` block that opens a Chat Completions answer is reasoning |
//! | a tool | `strict` |
//! | an image | `detail` |
//!
//! Responses also takes `reasoning_effort`, `verbosity`, `response_format` and
//! `max_completion_tokens` as Chat Completions spells them. It leaves out, with a warning, the
//! fields that only Chat Completions has.
//!
//! # Differences between models
//!
//! A setting or file that a model does not take is left out, with a warning. A reasoning level is
//! mapped to the nearest one that the model has.
//!
//! | Models | Difference |
//! |---|---|
//! | OpenAI's reasoning models | Temperature and `top_p` are left out unless reasoning is off |
//! | GPT-5.6 and later | `Reasoning::Max` is `max` on Responses, and `xhigh` on Chat Completions |
//! | DeepSeek | The levels are low, high and max |
//! | DeepSeek, while it thinks | Sampling settings are left out, and a tool call cannot be forced |
//! | DeepSeek, except its vision model | Images are left out |
//! | DeepSeek, llama.cpp | PDFs are left out |
//! | Mistral Large 4 | The levels are low, medium and high |
//! | GLM on Mistral, except 5.2 | The levels are low, high and max |
//! | Ministral, Codestral, Devstral, Pixtral, Voxtral, `mistral-large-latest` and `mistral-*` dated before 2026 | A level is left out |
//! | Other Mistral models | Reasoning is on or off |
//! | llama.cpp | Reasoning is on or off. Newer builds also give the level to the chat template |
//!
//! An array without `items` in a schema is given them, since OpenAI refuses it otherwise.
//!
//! # How Chat Completions streams are read
//!
//! Compatible servers differ in how they stream. All of these forms are accepted:
//!
//! | The server sends | Lariat gives |
//! |---|---|
//! | A call again, with the same id, name and arguments | One call |
//! | A name in pieces | One name |
//! | All the arguments so far in each piece | The last piece |
//! | A call whose arguments are complete, while the stream goes on | The call, at once |
//! | Other arguments for a call that was already complete | An `invalid-output` error, which is retryable |
//! | `eos`, `end_turn` or a similar finish reason, in any letter case | `stop` |

mod azure;
mod catalog;
mod chat;
mod dialect;
mod effort;
mod embedding;
mod encode;
#[cfg(feature = "azure-auth")]
mod entra;
mod error;
mod format;
mod functions;
mod listing;
mod model;
mod provider;
pub mod provider_tools;
mod repeats;
mod responses;
mod routing;
mod rules;
mod target;
mod usage;

pub use dialect::Dialect;
pub use embedding::OpenAiEmbeddingModel;
#[cfg(feature = "azure-auth")]
pub use entra::{with_entra_id, with_entra_id_if_keyless};
pub use lariat_provider_core::{
    self as provider_core, CallOptions, Error, ErrorKind, LanguageModel, LanguageModelExt, Message,
    Provider, StreamPart,
};
pub use lariat_provider_http::Settings;
pub use model::OpenAiModel;
pub use provider::{OpenAi, OpenAiResponses};
pub use responses::OpenAiResponsesModel;
