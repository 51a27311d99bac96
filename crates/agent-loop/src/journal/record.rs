use std::collections::BTreeMap;

use lariat_provider_core::{Content, FinishReason, Role, Source, Warning};
use serde_json::Value;

use super::view::View;
use crate::{Answer, Artifact, AttemptRecord, Cost, Message, Outcome, Pending, Usage};

/// What one run of a [`Journal`](crate::Journal) has done.
#[derive(Clone, Debug, Default)]
pub struct RunRecord {
    pub(crate) id: String,
    pub(crate) input: Vec<Message>,
    pub(crate) messages: Vec<Message>,
    pub(crate) steps: Vec<StepRecord>,
    pub(crate) usage: Usage,
    pub(crate) cost: Cost,
    pub(crate) attempts: Vec<AttemptRecord>,
    pub(crate) approvals: Vec<ApprovalRecord>,
    pub(crate) artifacts: Vec<Artifact>,
    pub(crate) notes: BTreeMap<String, Value>,
    pub(crate) outcome: Option<Outcome>,
    pub(crate) start: RunStart,
}

/// The conversation just before a run began.
#[derive(Clone, Debug, Default)]
pub(crate) struct RunStart {
    pub(crate) messages: usize,
    pub(crate) cost: Cost,
    /// The model's view at that point, which a rewind restores.
    pub(crate) view: View,
}

/// One finished step of a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepRecord {
    /// The model that answered, as `provider:model`.
    pub model: String,
    /// Its answer.
    pub message: Message,
    /// Why it stopped.
    pub finish_reason: FinishReason,
    /// The tokens spent, without those of failed attempts.
    pub usage: Usage,
    /// The sources that the answer cites.
    pub sources: Vec<Source>,
    /// What the backend left out of the request, or changed in it.
    pub warnings: Vec<Warning>,
}

/// One approval that a run asked for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ApprovalRecord {
    /// What was asked.
    pub request: Pending,
    /// The answer, if it was given through the journal.
    pub answer: Option<Answer>,
}

impl RunRecord {
    /// The run's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The messages that it was given.
    pub fn input(&self) -> &[Message] {
        &self.input
    }

    /// The messages that it made, and those that steered it. The loop's own instructions to the
    /// model are among them, with the system role.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The text of the model's last turn.
    pub fn text(&self) -> String {
        let is_other = |message: &Message| message.role() != Role::Assistant;
        let ended_with_empty_answer =
            self.steps.last().is_some_and(|step| step.message.content().is_empty());
        if ended_with_empty_answer && self.messages.last().is_none_or(is_other) {
            return String::new();
        }
        // A turn that the provider paused is several messages in a row.
        let last_turn = self.messages.rsplit(is_other).find(|turn| !turn.is_empty());
        last_turn.unwrap_or_default().iter().map(Message::text).collect()
    }

    /// Its finished steps.
    pub fn steps(&self) -> &[StepRecord] {
        &self.steps
    }

    /// The tokens spent as far as they are known, with those of failed attempts, summaries and
    /// sub-agents.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// What all its attempts cost together.
    pub fn cost(&self) -> Cost {
        self.cost
    }

    /// Each request that it or its sub-agents made, in the order in which they ended.
    pub fn attempts(&self) -> &[AttemptRecord] {
        &self.attempts
    }

    /// The sources that its answers cite.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.steps.iter().flat_map(|step| &step.sources)
    }

    /// What its tools made for people, in the order of their calls.
    pub fn artifacts(&self) -> &[Artifact] {
        &self.artifacts
    }

    /// The files that the model itself made, as artifacts.
    pub fn files(&self) -> impl Iterator<Item = Artifact> {
        let contents = self.steps.iter().flat_map(|step| step.message.content());
        contents.filter_map(|content| match content {
            Content::File(file) => {
                Some(Artifact::from_file(file.filename.as_deref().unwrap_or("File"), file.clone()))
            }
            _ => None,
        })
    }

    /// Each approval that it or its sub-agents asked for.
    pub fn approvals(&self) -> &[ApprovalRecord] {
        &self.approvals
    }

    /// What [`Journal::note`](crate::Journal::note) stored under `key`.
    pub fn note(&self, key: &str) -> Option<&Value> {
        self.notes.get(key)
    }

    /// How it ended. `None` while it has not, which after a crash means that it can be resumed.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.outcome.as_ref()
    }

    /// Whether it can go on: it is suspended, or has not ended.
    pub fn is_open(&self) -> bool {
        matches!(self.outcome, None | Some(Outcome::Suspended))
    }
}
