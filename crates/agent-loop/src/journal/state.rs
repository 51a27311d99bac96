//! Folds entries into the state of a conversation. Pure: no I/O, clock or randomness.

use std::collections::HashSet;

use lariat_provider_core::Content;
use lariat_tools::table::Table;

use super::entry::Entry;
use super::progress::{Misfit, Phase, Progress};
use crate::errors::invalid;
use crate::{ApprovalRecord, Error, Message, Outcome, Pending, RunRecord, ToolReply};

#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    pub(crate) runs: Vec<RunRecord>,
    /// Of rewound runs too, so that an old answer can never fit a new call.
    pub(crate) call_ids: HashSet<String>,
    pub(crate) progress: Progress,
}

impl State {
    pub(crate) fn open_run(&self) -> Option<&RunRecord> {
        self.runs.last().filter(|run| run.is_open())
    }

    /// Whether the last run failed in a request that is safe to send again.
    pub(crate) fn can_reopen(&self) -> bool {
        let outcome = self.runs.last().and_then(RunRecord::outcome);
        matches!(outcome, Some(Outcome::Failed { .. }))
            && matches!(&self.progress.phase, Phase::Failed(error) if !error.may_have_effects())
    }

    /// The open run, for code that cannot go on without one.
    pub(crate) fn run(&self) -> Result<&RunRecord, Error> {
        self.open_run().ok_or_else(|| invalid("the run has ended"))
    }

    pub(crate) fn table(&self) -> Option<&Table> {
        match &self.progress.phase {
            Phase::Calls(calls) => Some(&calls.table),
            _ => None,
        }
    }

    /// Moves past the step's calls if each has its result, and says whether it did.
    pub(crate) fn close_calls(&mut self) -> bool {
        self.runs.last_mut().is_some_and(|run| self.progress.close_calls(run))
    }

    /// Adds a request to the run's approvals, if it is for one.
    pub(crate) fn list_approval(&mut self, pending: &Pending) {
        if let Some(run) = self.runs.last_mut().filter(|_| pending.approval.is_some())
            && !run.approvals.iter().rev().any(|asked| asked.request.id == pending.id)
        {
            run.approvals.push(ApprovalRecord { request: pending.clone(), answer: None });
        }
    }

    pub(crate) fn messages(&self) -> impl Iterator<Item = &Message> {
        self.runs.iter().flat_map(|run| run.input.iter().chain(&run.messages))
    }

    /// The entries that end the open run, with a result for every call.
    pub(crate) fn ending(&self, outcome: Outcome) -> Vec<Entry> {
        let open = self
            .table()
            .filter(|_| outcome != Outcome::Suspended)
            .into_iter()
            .flat_map(Table::abandon);
        let results = open.map(|(id, output)| Entry::call_finished(id, ToolReply::new(output)));
        results.chain([Entry::Ended(outcome.clone())]).collect()
    }

    /// Takes in one entry. If it does not fit, nothing changes.
    pub(crate) fn apply(&mut self, entry: &Entry) -> Result<(), Misfit> {
        match entry {
            Entry::Began { .. } | Entry::Rewound { .. } if self.open_run().is_some() => {
                return Err("the run before it has not ended");
            }
            Entry::Began { run_id, messages } => {
                messages.iter().for_each(|message| self.remember_ids(message));
                self.runs.push(RunRecord {
                    id: run_id.clone(),
                    input: messages.clone(),
                    ..RunRecord::default()
                });
                self.progress = Progress::default();
            }
            Entry::Rewound { run_id } => {
                let position = self
                    .runs
                    .iter()
                    .rposition(|run| run.id == *run_id)
                    .ok_or("there is no such run")?;
                self.runs.truncate(position);
                self.progress = Progress::default();
            }
            Entry::Reopened => {
                let can_reopen = self.can_reopen();
                let run =
                    self.runs.last_mut().filter(|_| can_reopen).ok_or("no step has failed")?;
                run.outcome = None;
                let progress = &mut self.progress;
                (progress.phase, progress.attempt, progress.retries) = Default::default();
                progress.given_up.clear();
            }
            Entry::Noted { key, value } => {
                self.runs
                    .last_mut()
                    .ok_or("there is no run")?
                    .notes
                    .insert(key.clone(), value.clone());
            }
            _ => {
                let run =
                    self.runs.last_mut().filter(|run| run.is_open()).ok_or("no run is open")?;
                self.progress.apply(run, entry)?;
                match entry {
                    Entry::StepFinished(step) => self.remember_ids(&step.message),
                    Entry::Asked { pending } => self.list_approval(pending),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn remember_ids(&mut self, message: &Message) {
        for content in message.content() {
            if let Content::ToolCall(call) = content {
                self.call_ids.insert(call.tool_call_id.clone());
            }
        }
    }
}
