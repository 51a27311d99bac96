//! The stored format. A released shape never changes: add fields with defaults, or raise the
//! version and migrate.

use lariat_provider_core::{FinishReason, RawToolCall, Source, Warning};
use lariat_tools::table::Fact;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::lenient;
use super::view::{Compaction, Span};
use crate::cost::{Charge, Sum};
use crate::{
    Answer, Artifact, AttemptKind, AttemptRecord, Error, Message, Outcome, Pending, ToolOutput,
    ToolReply, Usage,
};

/// One record in a journal. Random ids and retry delays are stored in the entries, so that
/// replaying them always gives the same state.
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
    Claimed {
        /// It is different for every driver, so that one can recognise its own appends.
        #[serde(skip_serializing_if = "Option::is_none")]
        by: Option<String>,
        /// The run must end in a typed value.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        typed: bool,
        /// If the run ends before the hooks have seen a client's result, a result longer than this
        /// is withheld from the model.
        #[serde(skip_serializing_if = "Option::is_none")]
        unchecked_bytes: Option<usize>,
    },
    /// A request is about to go to a model that acts on the world.
    RequestSent,
    AttemptFailed {
        #[serde(deserialize_with = "lenient::error")]
        error: Error,
        next: Option<NextAttempt>,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        model: String,
        #[serde(default, skip_serializing_if = "Charge::is_unknown")]
        charge: Box<Charge>,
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
    Ended(#[serde(deserialize_with = "lenient::outcome")] Outcome),
    /// The run had failed for want of a model, and is open again.
    Reopened,
    /// This run and all later ones no longer count.
    Rewound {
        run_id: String,
    },

    // The entries from here on are those that format 2 added.
    /// A request that became no step: one that was cancelled, or that asked for a summary.
    Spent {
        model: String,
        kind: AttemptKind,
        usage: Box<Usage>,
        #[serde(default, skip_serializing_if = "Charge::is_unknown")]
        charge: Box<Charge>,
    },
    /// A message for the open run. Anyone may append it, without taking the run from its driver.
    Steered {
        message: Message,
    },
    /// The oldest `count` waiting messages join the conversation.
    Delivered {
        count: usize,
    },
    /// The loop tells the model something.
    Instructed {
        text: String,
        /// The model's answer was empty, and it gets one more try.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        after_silence: bool,
    },
    Compacted {
        compaction: Box<Compaction>,
        window: Window,
    },
    /// A provider refused these messages, and accepted the conversation without them.
    LeftOut(Span),
    /// An entry of the sub-agent that these calls lead to.
    Child {
        path: Vec<String>,
        entry: Box<Entry>,
    },
}

/// The run at which `Journal::open_recent` starts reading, and the message count and cost of
/// everything before it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Window {
    pub(crate) run_id: String,
    pub(crate) messages: usize,
    pub(crate) cost: Sum,
}

impl Entry {
    pub(crate) fn call_finished(call_id: impl Into<String>, reply: ToolReply) -> Self {
        Self::CallFinished {
            call_id: call_id.into(),
            output: reply.output,
            artifacts: reply.artifacts,
        }
    }

    /// This entry as one of the sub-agent at `path`.
    pub(crate) fn at(self, path: &[String]) -> Self {
        match path {
            [] => self,
            _ => Self::Child { path: path.to_vec(), entry: Box::new(self) },
        }
    }

    /// The request that it records, if any.
    pub(super) fn attempt(&self) -> Option<AttemptRecord> {
        Some(match self {
            Self::StepFinished(step) => {
                AttemptRecord::new(&step.model, AttemptKind::Answered, step.usage, &step.charge)
            }
            Self::AttemptFailed { error, model, charge, .. } => {
                AttemptRecord::new(model, AttemptKind::Failed, error.usage(), charge)
            }
            Self::Spent { model, kind, usage, charge } => {
                AttemptRecord::new(model, *kind, **usage, charge)
            }
            _ => return None,
        })
    }

    /// Whether a step's calls stay open after this entry. The calls are closed by the first entry
    /// that is not one of these, and not by their last result, because hooks may still replace a
    /// client's result.
    pub(super) fn may_come_between_calls(&self) -> bool {
        matches!(
            self,
            Self::Claimed { .. }
                | Self::Noted { .. }
                | Self::Steered { .. }
                | Self::Asked { .. }
                | Self::Answered { .. }
                | Self::CallStarted { .. }
                | Self::CallFinished { .. }
                | Self::Ended(Outcome::Suspended)
        )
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

/// How a failed step is tried again.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NextAttempt {
    /// A position in the agent's chain of models.
    pub(crate) model: usize,
    pub(crate) wait_ms: u64,
    /// The messages to leave out, since a provider may have refused the request for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) without: Option<Span>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FinishedStep {
    pub(crate) model: String,
    pub(crate) message: Message,
    #[serde(deserialize_with = "lenient::finish_reason")]
    pub(crate) finish_reason: FinishReason,
    pub(crate) usage: Usage,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) sources: Vec<Source>,
    #[serde(
        default,
        skip_serializing_if = "Vec::is_empty",
        deserialize_with = "lenient::warnings"
    )]
    pub(crate) warnings: Vec<Warning>,
    /// Calls whose input could not be read. The message has `{}` for them, which must never run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) malformed: Vec<RawToolCall>,
    /// The only tools that its calls may use, if the step did not have the run's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) offered: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) asked_for_json: bool,
    #[serde(default, skip_serializing_if = "Charge::is_unknown")]
    pub(crate) charge: Charge,
    /// Lariat's own estimate of the request's tokens. Comparing it with `usage` calibrates later
    /// estimates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) counted_tokens: Option<u64>,
    /// The provider's requests to run tools of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) provider_approvals: Vec<ProviderApproval>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ProviderApproval {
    pub(crate) approval_id: String,
    pub(crate) tool_call_id: String,
}
