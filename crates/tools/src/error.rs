use std::error::Error as StdError;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Artifact, ToolOutput};

/// Why a call failed. The model is told, and the run goes on.
///
/// Inside a tool, `?` turns any error or string into one. For that to work this type does not
/// itself implement [`std::error::Error`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ToolError(Box<Inner>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Inner {
    code: String,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<Value>,
    recoverable: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    artifacts: Vec<Artifact>,
}

impl ToolError {
    /// The code of an error that came through `?`.
    pub const FAILED: &str = "failed";
    /// There is no tool of that name.
    pub const UNKNOWN_TOOL: &str = "unknown-tool";
    /// The arguments do not fit the tool's schema or rules.
    pub const INVALID_ARGUMENTS: &str = "invalid-arguments";
    /// The tool ran out of time.
    pub const TIMEOUT: &str = "timeout";
    /// The tool panicked.
    pub const PANIC: &str = "panic";
    /// The checkpoint failed, so the tool did not run.
    pub const CHECKPOINT_FAILED: &str = "checkpoint-failed";
    /// The call never started.
    pub const NOT_RUN: &str = "not-run";
    /// The call started, and whether it had its effect is not known.
    pub const OUTCOME_UNKNOWN: &str = "outcome-unknown";
    /// For [`Scheduler::call`](crate::Scheduler::call) and hooks: the call was denied.
    pub const DENIED: &str = "denied";
    /// For [`Scheduler::call`](crate::Scheduler::call) and hooks: the call was cancelled.
    pub const CANCELLED: &str = "cancelled";

    /// An error with a code for programs and a message for the model.
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self(Box::new(Inner {
            code: code.into(),
            message: message.into(),
            details: None,
            recoverable: false,
            artifacts: Vec::new(),
        }))
    }

    /// Adds data, which the model gets too.
    #[must_use]
    pub fn with_details(mut self, details: Value) -> Self {
        self.0.details = Some(details);
        self
    }

    /// Adds what the tool made for people before it failed.
    #[must_use]
    pub fn with_artifacts(mut self, artifacts: impl IntoIterator<Item = Artifact>) -> Self {
        self.0.artifacts.extend(artifacts);
        self
    }

    /// Says that the call had no effect, so that it is safe to try again.
    #[must_use]
    pub fn recoverable(mut self) -> Self {
        self.0.recoverable = true;
        self
    }

    /// The code.
    pub fn code(&self) -> &str {
        &self.0.code
    }

    /// The message.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The data.
    pub fn details(&self) -> Option<&Value> {
        self.0.details.as_ref()
    }

    /// What the tool made for people before it failed.
    pub fn artifacts(&self) -> &[Artifact] {
        &self.0.artifacts
    }

    /// Whether the call had no effect, so that it is safe to try again.
    pub fn is_recoverable(&self) -> bool {
        self.0.recoverable
    }

    /// What the model is told.
    pub fn to_output(&self) -> ToolOutput {
        match self.details() {
            Some(details) => {
                ToolOutput::error_json(json!({ "error": self.message(), "details": details }))
            }
            None => ToolOutput::error_text(self.message()),
        }
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl<E: Into<Box<dyn StdError + Send + Sync>>> From<E> for ToolError {
    fn from(error: E) -> Self {
        let error = error.into();
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self::new(Self::FAILED, message)
    }
}

impl From<ToolError> for Box<dyn StdError> {
    fn from(error: ToolError) -> Self {
        error.0.message.into()
    }
}
