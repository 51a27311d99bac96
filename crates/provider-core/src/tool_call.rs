use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::nesting::{MAX_DEPTH, text_is_too_deep};
use crate::{File, Metadata, is_false};

/// A tool call as it comes off the wire, with its input still JSON text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RawToolCall {
    /// Unique in its response.
    pub tool_call_id: String,
    /// The tool's name.
    pub tool_name: String,
    /// The arguments as the model wrote them, which may not be valid JSON.
    pub input: String,
    /// The provider runs this tool, not the caller.
    #[serde(default, skip_serializing_if = "is_false")]
    pub provider_executed: bool,
    /// The tool was not among those declared in the request.
    #[serde(default, skip_serializing_if = "is_false")]
    pub dynamic: bool,
    /// The response ended inside the input. Such a call must not run.
    #[serde(default, skip_serializing_if = "is_false")]
    pub incomplete: bool,
    /// What the provider needs back with it.
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    pub provider_metadata: Metadata,
}

impl RawToolCall {
    /// A call for the caller to run. Leave `id` empty for the
    /// [`PartWriter`](crate::PartWriter) to make one.
    pub fn new(id: impl Into<String>, name: impl Into<String>, input: impl Into<String>) -> Self {
        Self {
            tool_call_id: id.into(),
            tool_name: name.into(),
            input: input.into(),
            provider_executed: false,
            dynamic: false,
            incomplete: false,
            provider_metadata: Metadata::new(),
        }
    }

    /// Gives the call another id, and keeps the provider's for [`ToolCall::wire_id`].
    pub fn rename(&mut self, id: String) {
        let old = std::mem::replace(&mut self.tool_call_id, id);
        if !old.is_empty() && self.provider_metadata.get(OWN, WIRE_ID).is_none() {
            self.provider_metadata.insert(OWN, WIRE_ID, old);
        }
    }

    /// The arguments. Providers write "none" as nothing or `null`, which both give `{}`.
    /// Arguments that nest deeper than 100 are an error.
    pub fn parse_input(&self) -> Result<Value, serde_json::Error> {
        match self.input.trim() {
            "" | "null" if !self.incomplete => Ok(Map::new().into()),
            text if text_is_too_deep(text) => {
                Err(serde::de::Error::custom(format!("it nests deeper than {MAX_DEPTH}")))
            }
            text => serde_json::from_str(text),
        }
    }
}

const OWN: &str = "lariat";
const WIRE_ID: &str = "wireId";

/// A tool call in a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolCall {
    /// Links the call to its result.
    pub tool_call_id: String,
    /// The tool's name.
    pub tool_name: String,
    /// The arguments.
    pub input: Value,
    /// The provider ran this tool, not the caller.
    #[serde(default, skip_serializing_if = "is_false")]
    pub provider_executed: bool,
    /// What the provider needs back with it.
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    pub provider_options: Metadata,
}

impl ToolCall {
    /// A call for the caller to run.
    pub fn new(id: impl Into<String>, name: impl Into<String>, input: Value) -> Self {
        Self {
            tool_call_id: id.into(),
            tool_name: name.into(),
            input,
            provider_executed: false,
            provider_options: Metadata::new(),
        }
    }

    /// The id that the provider gave, from before any renaming to make it unique.
    pub fn wire_id(&self) -> &str {
        let original = self.provider_options.get_str(OWN, WIRE_ID);
        original.unwrap_or(&self.tool_call_id)
    }
}

/// Input that is cut, or is not a JSON object, becomes `{}`: no provider takes it back.
impl From<&RawToolCall> for ToolCall {
    fn from(raw: &RawToolCall) -> Self {
        let input = raw.parse_input().ok().filter(|input| input.is_object() && !raw.incomplete);
        Self {
            tool_call_id: raw.tool_call_id.clone(),
            tool_name: raw.tool_name.clone(),
            input: input.unwrap_or_else(|| Map::new().into()),
            provider_executed: raw.provider_executed,
            provider_options: raw.provider_metadata.clone(),
        }
    }
}

/// The result of a tool that the provider ran, as it comes off the wire.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProviderToolResult {
    /// The call that this answers.
    pub tool_call_id: String,
    /// The tool's name.
    pub tool_name: String,
    /// What the tool gave.
    pub result: Value,
    /// The tool failed.
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_error: bool,
    /// A later result will replace this one.
    #[serde(default, skip_serializing_if = "is_false")]
    pub preliminary: bool,
    /// The tool was not among those declared in the request.
    #[serde(default, skip_serializing_if = "is_false")]
    pub dynamic: bool,
    /// What the provider needs back with it.
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    pub provider_metadata: Metadata,
}

impl ProviderToolResult {
    /// A final, successful result.
    pub fn new(id: impl Into<String>, name: impl Into<String>, result: Value) -> Self {
        Self {
            tool_call_id: id.into(),
            tool_name: name.into(),
            result,
            is_error: false,
            preliminary: false,
            dynamic: false,
            provider_metadata: Metadata::new(),
        }
    }
}

/// The result of a call, in a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolResult {
    /// The call that this answers.
    pub tool_call_id: String,
    /// The tool's name.
    pub tool_name: String,
    /// What the model is told.
    pub output: ToolOutput,
    /// What the provider needs back with it.
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    pub provider_options: Metadata,
}

impl ToolResult {
    /// The result of the call `id` to the tool `name`.
    pub fn new(id: impl Into<String>, name: impl Into<String>, output: ToolOutput) -> Self {
        Self {
            tool_call_id: id.into(),
            tool_name: name.into(),
            output,
            provider_options: Metadata::new(),
        }
    }
}

impl From<&ProviderToolResult> for ToolResult {
    fn from(raw: &ProviderToolResult) -> Self {
        let wrap = if raw.is_error { ToolOutput::error_json } else { ToolOutput::json };
        Self {
            provider_options: raw.provider_metadata.clone(),
            ..Self::new(&raw.tool_call_id, &raw.tool_name, wrap(raw.result.clone()))
        }
    }
}

/// What a model is told of a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ToolOutput {
    /// Text.
    #[non_exhaustive]
    Text {
        /// The text.
        value: String,
    },
    /// Structured data.
    #[non_exhaustive]
    Json {
        /// The data.
        value: Value,
    },
    /// A failure, in words.
    #[non_exhaustive]
    ErrorText {
        /// What went wrong.
        value: String,
    },
    /// A failure, as data.
    #[non_exhaustive]
    ErrorJson {
        /// What went wrong.
        value: Value,
    },
    /// The call was not allowed to run.
    #[non_exhaustive]
    ExecutionDenied {
        /// Why.
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// Text and media.
    #[non_exhaustive]
    Content {
        /// The items, in order.
        value: Vec<ToolContent>,
    },
}

/// One item of [`ToolOutput::Content`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ToolContent {
    /// Text.
    #[non_exhaustive]
    Text {
        /// The text.
        text: String,
    },
    /// An image or other file.
    Media(File),
}

impl ToolContent {
    /// A text item.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }
}

impl ToolOutput {
    /// Text.
    pub fn text(value: impl Into<String>) -> Self {
        Self::Text { value: value.into() }
    }

    /// Structured data.
    pub fn json(value: Value) -> Self {
        Self::Json { value }
    }

    /// A failure, in words.
    pub fn error_text(value: impl Into<String>) -> Self {
        Self::ErrorText { value: value.into() }
    }

    /// A failure, as data.
    pub fn error_json(value: Value) -> Self {
        Self::ErrorJson { value }
    }

    /// The call was not allowed to run.
    pub fn denied(reason: Option<String>) -> Self {
        Self::ExecutionDenied { reason }
    }

    /// Text and media.
    pub fn content(value: Vec<ToolContent>) -> Self {
        Self::Content { value }
    }

    /// Whether the call failed or was denied.
    pub fn is_error(&self) -> bool {
        matches!(
            self,
            Self::ErrorText { .. } | Self::ErrorJson { .. } | Self::ExecutionDenied { .. }
        )
    }

    /// Everything but the media, as one text.
    pub fn to_text(&self) -> Cow<'_, str> {
        match self {
            Self::Text { value } | Self::ErrorText { value } => value.into(),
            Self::Json { value } | Self::ErrorJson { value } => value.to_string().into(),
            Self::ExecutionDenied { reason: None } => "The call was denied and did not run.".into(),
            Self::ExecutionDenied { reason: Some(reason) } => {
                format!("The call was denied and did not run: {reason}").into()
            }
            Self::Content { value } => {
                let texts = value.iter().filter_map(|item| match item {
                    ToolContent::Text { text } => Some(text.as_str()),
                    ToolContent::Media(_) => None,
                });
                texts.collect::<Vec<_>>().join("\n").into()
            }
        }
    }

    /// Like [`to_text`](Self::to_text), with `Error: ` before a failure, for protocols that have
    /// no error flag.
    pub fn to_flagged_text(&self) -> Cow<'_, str> {
        match self {
            Self::ErrorText { .. } | Self::ErrorJson { .. } => {
                format!("Error: {}", self.to_text()).into()
            }
            _ => self.to_text(),
        }
    }

    /// The media items.
    pub fn media(&self) -> impl Iterator<Item = &File> {
        let items = match self {
            Self::Content { value } => value.as_slice(),
            _ => &[],
        };
        items.iter().filter_map(|item| match item {
            ToolContent::Media(file) => Some(file),
            ToolContent::Text { .. } => None,
        })
    }
}
