use serde::{Deserialize, Serialize};

use crate::{File, Metadata, ToolCall, ToolResult};

/// One piece of a [`Message`](crate::Message).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Content {
    /// Text.
    Text(Text),
    /// An image, document or other file.
    File(File),
    /// The model's reasoning.
    Reasoning(Text),
    /// A call that the model made.
    ToolCall(ToolCall),
    /// The result of a tool call. In an assistant message, it is the result of a tool that the
    /// provider ran.
    ToolResult(ToolResult),
    /// The answer to a provider's request to run a tool of its own.
    #[non_exhaustive]
    ToolApprovalResponse {
        /// The id from the request.
        approval_id: String,
        /// Whether the tool may run.
        approved: bool,
        /// Why the call was approved or denied.
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
}

impl Content {
    /// Reasoning text.
    pub fn reasoning(text: impl Into<String>) -> Self {
        Self::Reasoning(Text::new(text))
    }

    /// The answer to a provider's request to run a tool of its own.
    pub fn approval_response(
        id: impl Into<String>,
        approved: bool,
        reason: Option<String>,
    ) -> Self {
        Self::ToolApprovalResponse { approval_id: id.into(), approved, reason }
    }

    /// The V3 `type`, such as `tool-call`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Text(_) => "text",
            Self::File(_) => "file",
            Self::Reasoning(_) => "reasoning",
            Self::ToolCall(_) => "tool-call",
            Self::ToolResult(_) => "tool-result",
            Self::ToolApprovalResponse { .. } => "tool-approval-response",
        }
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::Text(Text::new(text))
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::Text(Text::new(text))
    }
}

impl From<File> for Content {
    fn from(file: File) -> Self {
        Self::File(file)
    }
}

impl From<ToolCall> for Content {
    fn from(call: ToolCall) -> Self {
        Self::ToolCall(call)
    }
}

impl From<ToolResult> for Content {
    fn from(result: ToolResult) -> Self {
        Self::ToolResult(result)
    }
}

/// Text or reasoning in a message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Text {
    /// The text itself.
    pub text: String,
    /// Provider-specific data, such as a signature, that is sent back in later requests.
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    pub provider_options: Metadata,
}

impl Text {
    /// Text with no provider options.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), provider_options: Metadata::new() }
    }
}
