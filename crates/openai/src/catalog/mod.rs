//! What is known about each provider's models, with one table for each provider.
//!
//! Efforts, inputs and APIs follow the AI SDK's model catalogs and OpenAI's Python SDK. Context
//! sizes follow Pydantic's `genai-prices`, and a model that it does not list has none here.

mod model;
mod openai;
mod others;

pub(crate) use model::{Apis, Model, Quirk};
pub(crate) use openai::openai;
pub(crate) use others::{deepseek, groq, mistral};
