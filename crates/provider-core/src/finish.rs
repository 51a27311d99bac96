use std::fmt;

use serde::{Deserialize, Serialize};

use crate::is_false;

/// Why a model stopped, in terms that are the same for every provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Finish {
    /// The answer is complete.
    Stop,
    /// The output limit cut the answer.
    Length,
    /// A filter or a refusal cut the answer.
    ContentFilter,
    /// The model wants tools run.
    ToolCalls,
    /// The model produced something unusable, such as a malformed call.
    Error,
    /// Any other reason, or none.
    Other,
}

impl Finish {
    /// Whether the response was cut short, so that its tool calls must not start.
    pub fn is_cut(self) -> bool {
        matches!(self, Self::Length | Self::ContentFilter | Self::Error)
    }

    /// The name used in JSON, such as `tool-calls`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stop => "stop",
            Self::Length => "length",
            Self::ContentFilter => "content-filter",
            Self::ToolCalls => "tool-calls",
            Self::Error => "error",
            Self::Other => "other",
        }
    }
}

/// Why a model stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FinishReason {
    /// The portable reason.
    pub unified: Finish,
    /// The provider's own word for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw: Option<String>,
    /// The provider paused a long turn. To continue it, append the reply's message and send the
    /// conversation again.
    #[serde(default, skip_serializing_if = "is_false")]
    pub paused: bool,
}

impl FinishReason {
    /// A reason with the provider's own word for it.
    pub fn new(unified: Finish, raw: Option<String>) -> Self {
        Self { unified, raw, paused: false }
    }
}

impl From<Finish> for FinishReason {
    fn from(unified: Finish) -> Self {
        Self::new(unified, None)
    }
}

impl fmt::Display for Finish {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Display for FinishReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.unified.fmt(f)
    }
}
