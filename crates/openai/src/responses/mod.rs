//! The Responses API. Requests are stateless: each holds the whole conversation.

mod blocks;
mod calls;
mod decode;
mod hosted;
mod input;
mod model;
mod options;
mod prompt;
mod request;
mod slots;
mod stored;
mod tools;
mod wire;

pub use model::OpenAiResponsesModel;
pub(crate) use model::stream;
pub(crate) use stored::wrote_last_answer;
