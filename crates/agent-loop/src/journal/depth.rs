//! Keeps out of a journal the data that nests too deep to be read back.

use lariat_provider_core::Content;
use lariat_provider_core::nesting::is_too_deep;
use serde_json::Value;

use crate::{Artifact, ToolOutput};

pub(crate) fn holds_too_deep(content: &Content) -> bool {
    match content {
        Content::ToolCall(call) => is_too_deep(&call.input),
        Content::ToolResult(result) => match &result.output {
            ToolOutput::Json { value, .. } | ToolOutput::ErrorJson { value, .. } => {
                is_too_deep(value)
            }
            _ => false,
        },
        _ => false,
    }
}

/// Keeps a value that is too deep as its JSON text.
pub(crate) fn flatten(value: &mut Value) {
    if is_too_deep(value) {
        *value = value.to_string().into();
    }
}

pub(crate) fn flatten_reply(output: &mut ToolOutput, artifacts: &mut [Artifact]) {
    if let ToolOutput::Json { value, .. } | ToolOutput::ErrorJson { value, .. } = output {
        flatten(value);
    }
    for artifact in artifacts {
        flatten(&mut artifact.content);
        artifact.metadata.values_mut().for_each(flatten);
    }
}
