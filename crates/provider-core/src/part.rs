mod build;

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::{
    FinishReason, Metadata, ProviderToolResult, RawToolCall, Source, Usage, Warning, is_false,
};

/// Links a block's deltas to its start and end. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "String")]
pub struct BlockId(Arc<str>);

impl From<String> for BlockId {
    fn from(id: String) -> Self {
        Self(id.into())
    }
}

impl From<&str> for BlockId {
    fn from(id: &str) -> Self {
        Self(id.into())
    }
}

impl Deref for BlockId {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Serialize for BlockId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

/// What a provider says about a response as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ResponseMetadata {
    /// The provider's id for the response.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The model that answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_id: Option<String>,
    /// When it began, in RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<String>,
}

impl ResponseMetadata {
    /// Metadata with no timestamp.
    pub fn new(id: Option<String>, model_id: Option<String>) -> Self {
        Self { id, model_id, timestamp: None }
    }
}

/// One item of a model's stream. Backends make them with a [`PartWriter`](crate::PartWriter).
///
/// A stream starts with `StreamStart`, keeps each delta between its block's start and end, and
/// ends with exactly one `Finish` or one `Err`, which is V3's `error` part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum StreamPart {
    /// The first part.
    #[non_exhaustive]
    StreamStart {
        /// What the backend left out of the request, or changed in it.
        warnings: Vec<Warning>,
    },
    /// About the response as a whole.
    ResponseMetadata(ResponseMetadata),
    /// A block of text opens.
    #[non_exhaustive]
    TextStart {
        /// The block.
        id: BlockId,
        /// Provider-specific data to send back in later requests.
        #[serde(default, skip_serializing_if = "Metadata::is_empty")]
        provider_metadata: Metadata,
    },
    /// More text.
    #[non_exhaustive]
    TextDelta {
        /// The block.
        id: BlockId,
        /// What to append.
        delta: String,
        /// Provider-specific data to send back in later requests.
        #[serde(default, skip_serializing_if = "Metadata::is_empty")]
        provider_metadata: Metadata,
    },
    /// A block of text closes.
    #[non_exhaustive]
    TextEnd {
        /// The block.
        id: BlockId,
        /// Provider-specific data to send back in later requests.
        #[serde(default, skip_serializing_if = "Metadata::is_empty")]
        provider_metadata: Metadata,
    },
    /// A block of reasoning opens.
    #[non_exhaustive]
    ReasoningStart {
        /// The block.
        id: BlockId,
        /// Provider-specific data to send back in later requests.
        #[serde(default, skip_serializing_if = "Metadata::is_empty")]
        provider_metadata: Metadata,
    },
    /// More reasoning.
    #[non_exhaustive]
    ReasoningDelta {
        /// The block.
        id: BlockId,
        /// What to append.
        delta: String,
        /// Provider-specific data to send back in later requests.
        #[serde(default, skip_serializing_if = "Metadata::is_empty")]
        provider_metadata: Metadata,
    },
    /// A block of reasoning closes.
    #[non_exhaustive]
    ReasoningEnd {
        /// The block.
        id: BlockId,
        /// Provider-specific data to send back in later requests.
        #[serde(default, skip_serializing_if = "Metadata::is_empty")]
        provider_metadata: Metadata,
    },
    /// A call's input starts to arrive.
    #[non_exhaustive]
    ToolInputStart {
        /// The id of the call.
        id: BlockId,
        /// The tool's name.
        tool_name: String,
        /// The provider runs this tool.
        #[serde(default, skip_serializing_if = "is_false")]
        provider_executed: bool,
        /// The tool was not declared in the request.
        #[serde(default, skip_serializing_if = "is_false")]
        dynamic: bool,
        /// A name to show.
        #[serde(skip_serializing_if = "Option::is_none")]
        title: Option<String>,
        /// Provider-specific data to send back in later requests.
        #[serde(default, skip_serializing_if = "Metadata::is_empty")]
        provider_metadata: Metadata,
    },
    /// More of a call's input.
    #[non_exhaustive]
    ToolInputDelta {
        /// The id of the call.
        id: BlockId,
        /// What to append.
        delta: String,
        /// Provider-specific data to send back in later requests.
        #[serde(default, skip_serializing_if = "Metadata::is_empty")]
        provider_metadata: Metadata,
    },
    /// A call's input has ended.
    #[non_exhaustive]
    ToolInputEnd {
        /// The id of the call.
        id: BlockId,
        /// Provider-specific data to send back in later requests.
        #[serde(default, skip_serializing_if = "Metadata::is_empty")]
        provider_metadata: Metadata,
    },
    /// A whole call.
    ToolCall(RawToolCall),
    /// The result of a tool that the provider ran.
    ToolResult(ProviderToolResult),
    /// The provider asks whether it may run a tool of its own.
    #[non_exhaustive]
    ToolApprovalRequest {
        /// The id to answer with.
        approval_id: String,
        /// The call in question.
        tool_call_id: String,
        /// Provider-specific data to send back in later requests.
        #[serde(default, skip_serializing_if = "Metadata::is_empty")]
        provider_metadata: Metadata,
    },
    /// A file that the model made.
    #[non_exhaustive]
    File {
        /// The IANA media type.
        media_type: String,
        /// The bytes, in base64.
        data: String,
        /// Provider-specific data to send back in later requests.
        #[serde(default, skip_serializing_if = "Metadata::is_empty")]
        provider_metadata: Metadata,
    },
    /// Something that the answer draws on.
    Source(Source),
    /// The last part of a stream that did not fail.
    #[non_exhaustive]
    Finish {
        /// Why the model stopped.
        finish_reason: FinishReason,
        /// The tokens spent.
        usage: Box<Usage>,
        /// What the provider needs back with the whole message.
        #[serde(default, skip_serializing_if = "Metadata::is_empty")]
        provider_metadata: Metadata,
    },
    /// A wire event, when the call asked for them.
    #[non_exhaustive]
    Raw {
        /// The event.
        raw_value: Value,
    },
}
