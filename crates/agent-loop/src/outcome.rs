use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Error;

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// The model gave its answer.
    Completed,
    /// Calls wait for answers. Give them to the run's journal, and run that.
    Suspended,
    /// A limit ended it before an answer.
    #[non_exhaustive]
    Stopped {
        /// Which.
        reason: StopReason,
        /// What led to it, where that says more than the reason does.
        #[serde(skip_serializing_if = "Option::is_none")]
        details: Option<String>,
    },
    /// It was cancelled.
    Cancelled,
    /// It failed, after any retries and fallbacks.
    #[non_exhaustive]
    Failed {
        /// Why.
        error: Error,
    },
    /// It was [paused](crate::RunInput::pause_on) between steps, and is still open. Run its
    /// journal to go on.
    Paused,
}

impl Outcome {
    pub(crate) fn error(&self) -> Option<&Error> {
        match self {
            Self::Failed { error } => Some(error),
            _ => None,
        }
    }
}

/// What stopped a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "value", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum StopReason {
    /// It took as many steps as it may.
    StepLimit,
    /// It spent its token budget.
    TokenBudget,
    /// The model reached its output limit.
    Length,
    /// A filter or a refusal cut the answer.
    ContentFilter,
    /// The provider stopped for this reason of its own.
    Provider(String),
    /// The hook stopped it, for this reason.
    Hook(String),
    /// It, or its conversation, spent its budget in money.
    CostBudget,
    /// A later release stored a reason of this name.
    Other(String),
}

impl From<StopReason> for Outcome {
    fn from(reason: StopReason) -> Self {
        Self::Stopped { reason, details: None }
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Self::Failed { error }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Completed => f.write_str("the run completed"),
            Self::Suspended => {
                f.write_str("the run is suspended; answer its pending calls and resume it")
            }
            Self::Stopped { details: Some(details), .. } => write!(f, "the run stopped: {details}"),
            Self::Stopped { reason, .. } => write!(f, "the run stopped: {reason}"),
            Self::Paused => f.write_str("the run is paused; run its journal to go on"),
            Self::Cancelled => f.write_str("the run was cancelled"),
            Self::Failed { error } => error.fmt(f),
        }
    }
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StepLimit => {
                f.write_str("it reached its step limit; raise the limit to let it go on")
            }
            Self::TokenBudget => {
                f.write_str("it spent its token budget; raise the budget to let it go on")
            }
            Self::Length => f.write_str(
                "the answer reached the model's output limit; raise the limit or ask for less",
            ),
            Self::ContentFilter => f.write_str("the provider's content filter cut the answer"),
            Self::Provider(reason) => write!(f, "the provider gave the reason {reason}"),
            Self::CostBudget => {
                f.write_str("it spent its cost budget; raise the budget to let it go on")
            }
            Self::Hook(reason) | Self::Other(reason) => f.write_str(reason),
        }
    }
}
