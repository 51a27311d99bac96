use serde::{Deserialize, Serialize};

use crate::{Artifact, Effect, Pending, Progress, ToolError, ToolOutput, ToolReply};

/// A call has moved to a new state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CallEvent {
    /// The call's id.
    pub tool_call_id: String,
    /// The tool's full name.
    pub tool_name: String,
    /// The new state.
    #[serde(flatten)]
    pub state: CallState,
}

/// The state of a call. A call ends in `Success`, `Error`, `Denied` or `Cancelled`, or stays in one
/// of the awaiting states until it is answered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CallState {
    /// Its tool and arguments are being checked.
    Validating,
    /// It needs an approval.
    #[non_exhaustive]
    AwaitingApproval {
        /// The request.
        pending: Box<Pending>,
    },
    /// It is a call to a client tool, and waits for the client's result.
    #[non_exhaustive]
    AwaitingResult {
        /// The request.
        pending: Box<Pending>,
    },
    /// It may run, and waits for its turn.
    Scheduled,
    /// It is about to run, or running.
    #[non_exhaustive]
    Executing {
        /// Its tool's effect.
        effect: Effect,
    },
    /// It is still running, and has reported progress.
    #[non_exhaustive]
    Progress {
        /// The report.
        progress: Progress,
    },
    /// It gave a result.
    #[non_exhaustive]
    Success {
        /// What the model is told.
        output: ToolOutput,
        /// What people are shown.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        artifacts: Vec<Artifact>,
    },
    /// It failed.
    #[non_exhaustive]
    Error {
        /// Why.
        error: ToolError,
    },
    /// A person or a policy refused it.
    #[non_exhaustive]
    Denied {
        /// Why.
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// It was cancelled.
    #[non_exhaustive]
    Cancelled {
        /// Whether it had begun to run.
        started: bool,
    },
}

impl CallState {
    /// The reply that the model and people get, or `None` if the call has not ended.
    pub fn reply(&self) -> Option<ToolReply> {
        let (output, artifacts) = match self {
            Self::Success { output, artifacts } => (output.clone(), artifacts.clone()),
            Self::Error { error } => (error.to_output(), error.artifacts().to_vec()),
            Self::Denied { reason } => (ToolOutput::denied(reason.clone()), Vec::new()),
            Self::Cancelled { started: false } => {
                (ToolOutput::error_text("The call was cancelled and did not run."), Vec::new())
            }
            Self::Cancelled { started: true } => (
                ToolOutput::error_text(
                    "The call was cancelled while it ran, and may have done part of its work.",
                ),
                Vec::new(),
            ),
            _ => return None,
        };
        Some(ToolReply { output, artifacts })
    }

    /// The name used in JSON, such as `awaiting-approval`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Validating => "validating",
            Self::AwaitingApproval { .. } => "awaiting-approval",
            Self::AwaitingResult { .. } => "awaiting-result",
            Self::Scheduled => "scheduled",
            Self::Executing { .. } => "executing",
            Self::Progress { .. } => "progress",
            Self::Success { .. } => "success",
            Self::Error { .. } => "error",
            Self::Denied { .. } => "denied",
            Self::Cancelled { .. } => "cancelled",
        }
    }

    /// Whether the call has ended.
    pub(crate) fn is_final(&self) -> bool {
        matches!(
            self,
            Self::Success { .. }
                | Self::Error { .. }
                | Self::Denied { .. }
                | Self::Cancelled { .. }
        )
    }

    /// The reply of a successful call, an error for any other final state, or `None` if the call
    /// has not ended.
    pub(crate) fn to_result(&self) -> Option<Result<ToolReply, ToolError>> {
        let reply = self.reply()?;
        Some(match self {
            Self::Success { .. } => Ok(reply),
            Self::Error { error } => Err(error.clone()),
            Self::Denied { .. } => Err(ToolError::new(ToolError::DENIED, reply.output.to_text())),
            _ => Err(ToolError::new(ToolError::CANCELLED, reply.output.to_text())),
        })
    }

    #[doc(hidden)]
    pub fn cancelled_while_running() -> Self {
        Self::Cancelled { started: true }
    }

    #[doc(hidden)]
    pub fn ended(result: Result<ToolReply, ToolError>) -> Self {
        match result {
            Ok(ToolReply { output, artifacts }) => Self::Success { output, artifacts },
            Err(error) => Self::Error { error },
        }
    }
}

#[doc(hidden)]
impl From<ToolError> for CallState {
    fn from(error: ToolError) -> Self {
        Self::Error { error }
    }
}
