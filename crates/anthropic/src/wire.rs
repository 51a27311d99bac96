//! What Anthropic sends. Each type is one flat struct, since a tagged enum would make serde copy
//! the event before reading it, and would refuse types that are added later.

use lariat_provider_core::ModelInfo;
use lariat_provider_http::adapter::{Str, lenient};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::usage::Counts;

#[derive(Deserialize)]
pub(crate) struct Event<'a> {
    #[serde(borrow, default, rename = "type")]
    pub(crate) kind: Str<'a>,
    #[serde(default)]
    pub(crate) index: u64,
    #[serde(borrow)]
    pub(crate) delta: Option<Delta<'a>>,
    /// Blocks of every type come here, so fields are read once the type is known.
    pub(crate) content_block: Option<Value>,
    pub(crate) message: Option<Box<Start>>,
    #[serde(default, deserialize_with = "lenient")]
    pub(crate) usage: Option<Box<Counts>>,
    /// On `content_block_stop`: the response stopped, or a fallback model took over, in mid-block.
    pub(crate) incomplete: Option<bool>,
    #[serde(borrow)]
    pub(crate) error: Option<&'a RawValue>,
}

/// The message in `message_start`. It can already be complete, when code that Anthropic runs calls
/// a tool.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Start {
    pub(crate) id: Option<String>,
    pub(crate) model: Option<String>,
    #[serde(deserialize_with = "lenient")]
    pub(crate) usage: Option<Counts>,
    pub(crate) content: Option<Vec<Value>>,
    pub(crate) stop_reason: Option<String>,
    pub(crate) stop_sequence: Value,
    pub(crate) stop_details: Value,
    pub(crate) container: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Delta<'a> {
    #[serde(borrow, rename = "type")]
    pub(crate) kind: Str<'a>,
    #[serde(borrow)]
    pub(crate) text: Option<Str<'a>>,
    #[serde(borrow)]
    pub(crate) thinking: Option<Str<'a>>,
    #[serde(borrow)]
    pub(crate) signature: Option<Str<'a>>,
    #[serde(borrow)]
    pub(crate) partial_json: Option<Str<'a>>,
    pub(crate) citation: Value,
    pub(crate) content: Value,
    pub(crate) encrypted_content: Value,
    pub(crate) stop_reason: Option<String>,
    pub(crate) stop_sequence: Value,
    pub(crate) stop_details: Value,
    pub(crate) container: Value,
}

#[derive(Deserialize)]
pub(crate) struct Models {
    /// The key must be there. Ollama with no models sends `null`.
    #[serde(deserialize_with = "Option::deserialize")]
    pub(crate) data: Option<Vec<Model>>,
    pub(crate) has_more: Option<bool>,
    pub(crate) last_id: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Model {
    id: String,
    display_name: Option<String>,
    max_input_tokens: Option<u64>,
    max_tokens: Option<u64>,
}

impl From<Model> for ModelInfo {
    fn from(wire: Model) -> Self {
        let mut model = Self::new(wire.id);
        model.display_name = wire.display_name;
        model.max_input_tokens = wire.max_input_tokens;
        model.max_output_tokens = wire.max_tokens;
        model
    }
}
