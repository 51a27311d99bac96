//! What Ollama sends. Servers vary widely in age, so nearly everything is optional.

use std::borrow::Cow;

use lariat_provider_http::backend::count;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

#[derive(Deserialize)]
pub(crate) struct Line<'a> {
    #[serde(borrow, default)]
    pub(crate) model: Cow<'a, str>,
    #[serde(borrow, default)]
    pub(crate) created_at: Cow<'a, str>,
    #[serde(borrow)]
    pub(crate) message: Option<Message<'a>>,
    pub(crate) done: Option<bool>,
    pub(crate) done_reason: Option<String>,
    /// The whole prompt, cached tokens included.
    #[serde(default, deserialize_with = "count")]
    pub(crate) prompt_eval_count: Option<u64>,
    #[serde(default, deserialize_with = "count")]
    pub(crate) prompt_eval_cached_count: Option<u64>,
    #[serde(default, deserialize_with = "count")]
    pub(crate) eval_count: Option<u64>,
    pub(crate) error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(crate) struct Message<'a> {
    pub(crate) content: Option<String>,
    pub(crate) thinking: Option<String>,
    #[serde(borrow)]
    pub(crate) tool_calls: Option<Vec<Call<'a>>>,
}

#[derive(Deserialize)]
pub(crate) struct Call<'a> {
    pub(crate) id: Option<String>,
    #[serde(borrow)]
    pub(crate) function: Function<'a>,
}

#[derive(Deserialize)]
pub(crate) struct Function<'a> {
    pub(crate) name: String,
    #[serde(borrow)]
    pub(crate) arguments: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub(crate) struct Tags {
    /// The key must be there, or this is not Ollama. A server with no models may send `null`.
    #[serde(deserialize_with = "Option::deserialize")]
    pub(crate) models: Option<Vec<Tag>>,
}

#[derive(Deserialize)]
pub(crate) struct Tag {
    pub(crate) name: String,
    pub(crate) details: Option<Details>,
    capabilities: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(crate) struct Details {
    pub(crate) context_length: Option<u64>,
}

impl Tag {
    /// Older servers list no capabilities, so their embedding models count as chat models.
    pub(crate) fn can_chat(&self) -> bool {
        self.capabilities.as_ref().is_none_or(|can| can.iter().any(|name| name == "completion"))
    }
}

#[derive(Deserialize)]
pub(crate) struct ShowResponse {
    pub(crate) capabilities: Option<Vec<String>>,
}
