//! Recognises a tool call that a server sends twice, so that the tool runs only once.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::de::IgnoredAny;
use serde_json::{Map, Value};

/// The calls of one response so far.
#[derive(Default)]
pub(crate) struct Repeats(HashSet<(String, String, u64)>);

impl Repeats {
    /// Records a call, and says whether one with the same id, name and arguments came before it.
    /// Calls without an id are never repeats, since a model may make the same call twice.
    pub(crate) fn is_repeat(&mut self, id: &str, name: &str, arguments: u64) -> bool {
        !id.is_empty() && !self.0.insert((id.to_owned(), name.to_owned(), arguments))
    }
}

/// A hash of arguments that ignores their spacing and the order of their keys.
pub(crate) fn fingerprint(arguments: &str) -> u64 {
    let value = match arguments.trim() {
        "" | "null" => Map::new().into(),
        text => serde_json::from_str(text).unwrap_or_else(|_| Value::from(text)),
    };
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(crate) fn is_json(arguments: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(arguments).is_ok()
}
