use std::any::Any;

use lariat_provider_core::nesting::is_too_deep;
use serde::Serialize;
use serde_json::Value;

use crate::{Artifact, ToolError, ToolOutput};

/// What a tool gives: content for the model and, apart from it, artifacts for people.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolReply {
    /// What the model is told.
    pub output: ToolOutput,
    /// What people are shown.
    pub artifacts: Vec<Artifact>,
}

impl ToolReply {
    /// A reply with no artifacts.
    pub fn new(output: ToolOutput) -> Self {
        Self { output, artifacts: Vec::new() }
    }

    /// A reply of plain text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(ToolOutput::text(text))
    }

    /// Adds an artifact.
    #[must_use]
    pub fn with_artifact(mut self, artifact: Artifact) -> Self {
        self.artifacts.push(artifact);
        self
    }

    /// Replaces JSON that nests too deep with its text, so that the reply can be stored and read
    /// back.
    #[doc(hidden)]
    #[must_use]
    pub fn flattened(mut self) -> Self {
        if let ToolOutput::Json { value, .. } | ToolOutput::ErrorJson { value, .. } =
            &mut self.output
        {
            flatten_if_too_deep(value);
        }
        for artifact in &mut self.artifacts {
            flatten_if_too_deep(&mut artifact.content);
            artifact.metadata.values_mut().for_each(flatten_if_too_deep);
        }
        self
    }
}

/// Replaces a value that nests too deep for a JSON parser with its JSON text.
pub fn flatten_if_too_deep(value: &mut Value) {
    if is_too_deep(value) {
        *value = value.to_string().into();
    }
}

/// What a tool's function may return: a [`ToolReply`], a [`ToolOutput`], or anything that
/// serialises. A string reaches the model as text, and the rest as JSON.
pub trait IntoToolReply {
    /// Converts the value.
    fn into_tool_reply(self) -> Result<ToolReply, ToolError>;
}

impl IntoToolReply for ToolReply {
    fn into_tool_reply(self) -> Result<ToolReply, ToolError> {
        Ok(self)
    }
}

impl<T: Serialize + 'static> IntoToolReply for T {
    fn into_tool_reply(self) -> Result<ToolReply, ToolError> {
        // A `ToolOutput` serialises too, and must not be wrapped a second time.
        if let Some(output) = (&self as &dyn Any).downcast_ref::<ToolOutput>() {
            return Ok(ToolReply::new(output.clone()));
        }
        Ok(match serde_json::to_value(self)? {
            Value::String(text) => ToolReply::text(text),
            json => ToolReply::new(ToolOutput::json(json)),
        })
    }
}
