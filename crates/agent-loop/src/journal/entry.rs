//! The stored format. A released shape never changes: add fields with defaults, or raise the
//! version and migrate.

use lariat_provider_core::{FinishReason, RawToolCall, Source, Warning};
use lariat_tools::table::Fact;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Answer, Artifact, Error, Message, Outcome, Pending, ToolOutput, ToolReply, Usage};

/// One fact. Ids and waits are made outside and arrive here, so that folding is pure.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub(crate) enum Entry {
    /// A run begins, with the messages that are new to the journal.
    Began {
        run_id: String,
        messages: Vec<Message>,
    },
    /// The application's own note on the last run.
    Noted {
        key: String,
        value: Value,
    },
    /// A driver takes the run. In a store, any earlier driver's next append then fails.
    Claimed,
    /// A request is about to go to a model that acts on the world.
    RequestSent,
    AttemptFailed {
        error: Error,
        next: Option<NextAttempt>,
    },
    StepFinished(Box<FinishedStep>),
    /// The text of a step that a cancel cut short.
    Interrupted {
        message: Message,
    },
    Asked {
        pending: Box<Pending>,
    },
    Answered {
        id: String,
        answer: Answer,
    },
    /// A call with effects is about to run.
    CallStarted {
        call_id: String,
    },
    CallFinished {
        call_id: String,
        output: ToolOutput,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        artifacts: Vec<Artifact>,
    },
    /// The answer did not have the wanted type, and the model is told so.
    Corrected {
        message: Message,
    },
    Ended(Outcome),
    /// The run had failed for want of a model, and is open again.
    Reopened,
    /// This run and all later ones no longer count.
    Rewound {
        run_id: String,
    },
}

impl Entry {
    pub(crate) fn call_finished(call_id: impl Into<String>, reply: ToolReply) -> Self {
        Self::CallFinished {
            call_id: call_id.into(),
            output: reply.output,
            artifacts: reply.artifacts,
        }
    }

    /// What it means for the call table, if it is about a call.
    pub(super) fn fact(&self) -> Option<Fact> {
        match self {
            Self::Asked { pending } => Some(Fact::Asked(pending.clone())),
            Self::CallStarted { call_id } => Some(Fact::Started { call_id: call_id.clone() }),
            Self::CallFinished { call_id, output, artifacts } => {
                let mut reply = ToolReply::new(output.clone());
                reply.artifacts.clone_from(artifacts);
                Some(Fact::Finished { call_id: call_id.clone(), reply })
            }
            _ => None,
        }
    }
}

impl From<Fact> for Entry {
    fn from(fact: Fact) -> Self {
        match fact {
            Fact::Asked(pending) => Self::Asked { pending },
            Fact::Started { call_id } => Self::CallStarted { call_id },
            Fact::Finished { call_id, reply } => Self::call_finished(call_id, reply),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NextAttempt {
    /// A position in the agent's chain of models.
    pub(crate) model: usize,
    pub(crate) wait_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FinishedStep {
    pub(crate) model: String,
    pub(crate) message: Message,
    pub(crate) finish_reason: FinishReason,
    pub(crate) usage: Usage,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) sources: Vec<Source>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) warnings: Vec<Warning>,
    /// Calls whose input could not be read. The message has `{}` for them, which must never run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) malformed: Vec<RawToolCall>,
    /// The only tools that its calls may use, if the step did not have the run's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) offered: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) asked_for_json: bool,
}
