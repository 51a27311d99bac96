//! Constructors for the parts that have fields, which other crates cannot write as literals.

use serde_json::Value;

use crate::{BlockId, FinishReason, Metadata, StreamPart, Usage, Warning};

/// For middleware that adds parts to a stream. To write a whole stream, use a
/// [`PartWriter`](crate::PartWriter), which keeps it well formed.
impl StreamPart {
    /// The first part.
    pub fn stream_start(warnings: Vec<Warning>) -> Self {
        Self::StreamStart { warnings }
    }

    /// Opens a block of text.
    pub fn text_start(id: impl Into<BlockId>) -> Self {
        Self::TextStart { id: id.into(), provider_metadata: Metadata::new() }
    }

    /// More text for an open block.
    pub fn text_delta(id: impl Into<BlockId>, delta: impl Into<String>) -> Self {
        Self::TextDelta { id: id.into(), delta: delta.into(), provider_metadata: Metadata::new() }
    }

    /// Closes a block of text.
    pub fn text_end(id: impl Into<BlockId>) -> Self {
        Self::TextEnd { id: id.into(), provider_metadata: Metadata::new() }
    }

    /// Opens a block of reasoning.
    pub fn reasoning_start(id: impl Into<BlockId>) -> Self {
        Self::ReasoningStart { id: id.into(), provider_metadata: Metadata::new() }
    }

    /// More reasoning for an open block.
    pub fn reasoning_delta(id: impl Into<BlockId>, delta: impl Into<String>) -> Self {
        let (id, delta) = (id.into(), delta.into());
        Self::ReasoningDelta { id, delta, provider_metadata: Metadata::new() }
    }

    /// Closes a block of reasoning.
    pub fn reasoning_end(id: impl Into<BlockId>) -> Self {
        Self::ReasoningEnd { id: id.into(), provider_metadata: Metadata::new() }
    }

    /// Opens the input of the call `id`, which is for the caller to run.
    pub fn tool_input_start(id: impl Into<BlockId>, tool_name: impl Into<String>) -> Self {
        Self::ToolInputStart {
            id: id.into(),
            tool_name: tool_name.into(),
            provider_executed: false,
            dynamic: false,
            title: None,
            provider_metadata: Metadata::new(),
        }
    }

    /// More of a call's input.
    pub fn tool_input_delta(id: impl Into<BlockId>, delta: impl Into<String>) -> Self {
        let (id, delta) = (id.into(), delta.into());
        Self::ToolInputDelta { id, delta, provider_metadata: Metadata::new() }
    }

    /// Closes a call's input. A [`ToolCall`](Self::ToolCall) part must follow.
    pub fn tool_input_end(id: impl Into<BlockId>) -> Self {
        Self::ToolInputEnd { id: id.into(), provider_metadata: Metadata::new() }
    }

    /// A provider's request to run a tool of its own.
    pub fn tool_approval_request(
        approval_id: impl Into<String>,
        tool_call_id: impl Into<String>,
    ) -> Self {
        let (approval_id, tool_call_id) = (approval_id.into(), tool_call_id.into());
        Self::ToolApprovalRequest { approval_id, tool_call_id, provider_metadata: Metadata::new() }
    }

    /// A file, with its bytes in base64.
    pub fn file(media_type: impl Into<String>, base64: impl Into<String>) -> Self {
        let (media_type, data) = (media_type.into(), base64.into());
        Self::File { media_type, data, provider_metadata: Metadata::new() }
    }

    /// The last part.
    pub fn finish(reason: impl Into<FinishReason>, usage: Usage) -> Self {
        let (finish_reason, usage) = (reason.into(), Box::new(usage));
        Self::Finish { finish_reason, usage, provider_metadata: Metadata::new() }
    }

    /// A wire event.
    pub fn raw(raw_value: Value) -> Self {
        Self::Raw { raw_value }
    }

    /// Replaces the part's provider metadata. `StreamStart`, `ResponseMetadata` and `Raw` have
    /// none, and stay as they are.
    #[must_use]
    pub fn with_provider_metadata(mut self, metadata: Metadata) -> Self {
        match &mut self {
            Self::TextStart { provider_metadata, .. }
            | Self::TextDelta { provider_metadata, .. }
            | Self::TextEnd { provider_metadata, .. }
            | Self::ReasoningStart { provider_metadata, .. }
            | Self::ReasoningDelta { provider_metadata, .. }
            | Self::ReasoningEnd { provider_metadata, .. }
            | Self::ToolInputStart { provider_metadata, .. }
            | Self::ToolInputDelta { provider_metadata, .. }
            | Self::ToolInputEnd { provider_metadata, .. }
            | Self::ToolApprovalRequest { provider_metadata, .. }
            | Self::File { provider_metadata, .. }
            | Self::Finish { provider_metadata, .. } => *provider_metadata = metadata,
            Self::ToolCall(call) => call.provider_metadata = metadata,
            Self::ToolResult(result) => result.provider_metadata = metadata,
            Self::Source(source) => *source = source.clone().with_metadata(metadata),
            Self::StreamStart { .. } | Self::ResponseMetadata(_) | Self::Raw { .. } => {}
        }
        self
    }
}
