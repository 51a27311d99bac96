use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{File, Metadata, is_false};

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
    /// Provider-specific data to send back in later requests.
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
    /// The output that is sent to the model.
    pub output: ToolOutput,
    /// Provider-specific data to send back in later requests.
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

/// The output of a tool call, as it is sent to the model.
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
        /// Why it was denied.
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
