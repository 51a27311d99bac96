//! Decodes the calls and results of tools that Google ran.

use std::collections::HashMap;

use lariat_provider_core::{Metadata, PartWriter, ProviderToolResult, RawToolCall};
use serde_json::{Value, json};

use crate::{GOOGLE, key, provider_tools};

/// Maps Google's call ids to the ids in our stream. Older models give no id, and their result
/// belongs to the latest call.
#[derive(Default)]
pub(crate) struct ServerCalls(HashMap<Option<String>, String>);

impl ServerCalls {
    pub(crate) fn call(&mut self, part: ServerPart, out: &mut PartWriter) {
        let id = part.id.clone().unwrap_or_default();
        let mut call = RawToolCall::new(id, part.name, part.payload.to_string());
        call.provider_executed = true;
        call.provider_metadata = part.metadata;
        self.0.insert(part.id, out.tool_call(call));
    }

    pub(crate) fn result(&self, part: ServerPart, failed: bool, out: &mut PartWriter) {
        let id = self.0.get(&part.id).cloned().or(part.id).unwrap_or_else(|| part.name.clone());
        let mut result = ProviderToolResult::new(id, part.name, part.payload);
        result.is_error = failed;
        result.provider_metadata = part.metadata;
        out.tool_result(result);
    }
}

/// A call or result of a tool that Google ran, with the metadata needed to send it back.
pub(crate) struct ServerPart {
    id: Option<String>,
    name: String,
    payload: Value,
    metadata: Metadata,
}

impl ServerPart {
    /// The payload is the field `inner` of `object`, or else all of it.
    pub(crate) fn new(
        kind: &str,
        mut object: Value,
        inner: Option<&str>,
        mut metadata: Metadata,
    ) -> Self {
        metadata.insert(GOOGLE, key::PART, kind);
        for field in [key::ID, key::TOOL_TYPE] {
            if let Some(value) = object[field].as_str() {
                metadata.insert(GOOGLE, field, value);
            }
        }
        let name = match (inner, object[key::TOOL_TYPE].as_str().unwrap_or("TOOL")) {
            (None, _) => provider_tools::CODE_EXECUTION.to_owned(),
            (_, search) if search.starts_with("GOOGLE_SEARCH") => {
                provider_tools::GOOGLE_SEARCH.to_owned()
            }
            (_, other) => other.to_ascii_lowercase(),
        };
        let id = object[key::ID].as_str().map(str::to_owned);
        let payload = match inner {
            Some(field) => object.get_mut(field).map_or_else(|| json!({}), Value::take),
            None => object,
        };
        Self { id, name, payload, metadata }
    }
}
