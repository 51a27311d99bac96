use std::fmt;
use std::ops::Deref;

use serde::{Serialize, Serializer};

use crate::{Artifact, Cost, Error, Journal, Message, Outcome, Pending, RunRecord, Usage};

/// A run that has ended, in any way. It dereferences to its [`RunRecord`], which has the text,
/// the usage and the rest.
#[derive(Clone)]
pub struct RunResult(Box<Inner>);

#[derive(Clone)]
struct Inner {
    outcome: Outcome,
    journal: Journal,
    /// The run's position in the journal, if it got as far as beginning.
    position: Option<usize>,
    unbegun: RunRecord,
}

impl RunResult {
    pub(crate) fn new(outcome: Outcome, journal: Journal, began: bool) -> Self {
        let position = journal.runs().len().checked_sub(1).filter(|_| began);
        Self(Box::new(Inner { outcome, journal, position, unbegun: RunRecord::default() }))
    }

    /// The result of a run that another process drove, unless it is running or is not there.
    #[doc(hidden)]
    pub fn stored(journal: Journal, run_id: &str) -> Option<Self> {
        let position = journal.runs().iter().rposition(|run| run.id() == run_id)?;
        let outcome = journal.runs()[position].outcome()?.clone();
        let (position, unbegun) = (Some(position), RunRecord::default());
        Some(Self(Box::new(Inner { outcome, journal, position, unbegun })))
    }

    /// How it ended.
    pub fn outcome(&self) -> &Outcome {
        &self.0.outcome
    }

    /// The error, if it failed.
    pub fn error(&self) -> Option<&Error> {
        self.outcome().error()
    }

    /// The whole conversation, to start the next run from.
    pub fn history(&self) -> Vec<Message> {
        self.0.journal.history()
    }

    /// The calls that it waits for, if it is suspended.
    pub fn pending(&self) -> Vec<Pending> {
        self.0.journal.pending()
    }

    /// Its journal.
    pub fn journal(&self) -> &Journal {
        &self.0.journal
    }

    /// Its journal, to answer, save or go on with.
    pub fn into_journal(self) -> Journal {
        self.0.journal
    }

    /// `Ok` if it completed.
    pub fn completed(self) -> Result<Self, RunError> {
        match self.outcome() {
            Outcome::Completed => Ok(self),
            _ => Err(RunError(self)),
        }
    }

    pub(crate) fn into_failure(mut self, error: Error) -> RunError {
        self.0.outcome = error.into();
        RunError(self)
    }
}

impl Deref for RunResult {
    type Target = RunRecord;

    fn deref(&self) -> &RunRecord {
        self.0
            .position
            .and_then(|position| self.0.journal.runs().get(position))
            .unwrap_or(&self.0.unbegun)
    }
}

impl fmt::Debug for RunResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunResult")
            .field("outcome", self.outcome())
            .field("text", &self.text())
            .finish_non_exhaustive()
    }
}

/// A summary, for the `run-end` event. To resume a run, save its [`Journal`].
impl Serialize for RunResult {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Summary<'a> {
            #[serde(flatten)]
            outcome: &'a Outcome,
            text: String,
            usage: Usage,
            #[serde(skip_serializing_if = "Cost::is_blank")]
            cost: Cost,
            artifacts: &'a [Artifact],
            #[serde(skip_serializing_if = "Vec::is_empty")]
            pending: Vec<Pending>,
        }
        let (outcome, artifacts, pending) = (self.outcome(), self.artifacts(), self.pending());
        Summary {
            outcome,
            text: self.text(),
            usage: self.usage(),
            cost: self.cost(),
            artifacts,
            pending,
        }
        .serialize(serializer)
    }
}

/// A run that did not complete: it is suspended, paused, stopped, cancelled or failed. It
/// dereferences to the whole [`RunResult`].
#[derive(Clone)]
pub struct RunError(RunResult);

impl RunError {
    /// The run.
    pub fn into_result(self) -> RunResult {
        self.0
    }
}

impl Deref for RunError {
    type Target = RunResult;

    fn deref(&self) -> &RunResult {
        &self.0
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.outcome(), f)
    }
}

// `main` prints a returned error with `Debug`, so it reads as a sentence.
impl fmt::Debug for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for RunError {}
