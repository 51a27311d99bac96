//! What servers send. Any field can be absent or null, and an event of an unknown type can use
//! the same names for other things.

use lariat_provider_http::adapter::{Str, lenient};
use lariat_provider_http::backend::count;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::usage::Report;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Event<'a> {
    #[serde(borrow)]
    pub(super) r#type: Option<Str<'a>>,
    #[serde(deserialize_with = "count")]
    pub(super) output_index: Option<u64>,
    #[serde(deserialize_with = "count")]
    pub(super) summary_index: Option<u64>,
    #[serde(borrow, deserialize_with = "lenient")]
    pub(super) item_id: Option<Str<'a>>,
    #[serde(borrow)]
    pub(super) delta: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(super) response: Option<&'a RawValue>,
    pub(super) item: Value,
    pub(super) annotation: Value,
    pub(super) error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Response {
    pub(super) id: Option<String>,
    pub(super) model: Option<String>,
    pub(super) status: Option<String>,
    pub(super) incomplete_details: Value,
    pub(super) error: Value,
    pub(super) output: Option<Vec<Value>>,
    #[serde(deserialize_with = "lenient")]
    pub(super) usage: Option<Report>,
}

/// The string in a field of an item, or an empty one.
pub(super) fn text<'a>(item: &'a Value, field: &str) -> &'a str {
    item[field].as_str().unwrap_or_default()
}

/// The entries of the list in a field of an item.
pub(super) fn list<'a>(item: &'a Value, field: &str) -> &'a [Value] {
    item[field].as_array().map_or(&[], Vec::as_slice)
}

/// A call's arguments. They are JSON in a string, though some servers send the object itself.
pub(super) fn arguments(item: &Value) -> String {
    match &item["arguments"] {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        object => object.to_string(),
    }
}
