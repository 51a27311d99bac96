//! Folds entries into the state of a conversation. Pure: no I/O, clock or randomness.

use std::collections::HashSet;

use lariat_provider_core::Content;

use super::calls::{OpenCalls, Slot, Status};
use super::entry::{Entry, FinishedStep, NextAttempt};
use super::{ApprovalRecord, RunRecord, StepRecord};
use crate::{Answer, Error, Message, Outcome};

#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    pub(crate) runs: Vec<RunRecord>,
    /// Of rewound runs too, so that an old answer can never fit a new call.
    pub(crate) call_ids: HashSet<String>,
    pub(crate) progress: Progress,
}

/// Where the last run stands.
#[derive(Clone, Debug, Default)]
pub(crate) struct Progress {
    pub(crate) phase: Phase,
    pub(crate) attempt: NextAttempt,
    /// Retries of the step in hand, on the model in hand.
    pub(crate) retries: u32,
    /// Why the run left each model before the one in hand.
    pub(crate) given_up: Vec<Error>,
    pub(crate) corrected: bool,
    /// Answers of the wrong type from steps that asked for it.
    pub(crate) bad_answers: u32,
    pub(crate) asked_for_json: bool,
    /// How many of the run's artifacts are from steps before the one in hand.
    settled_artifacts: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Phase {
    #[default]
    NeedsStep,
    /// A request with effects is out. A driver that finds this has lost its answer.
    Requested,
    Calls(OpenCalls),
    /// The last step asked for nothing more, or was cut.
    Answered,
    Failed(Error),
}

/// Why an entry cannot follow those before it.
type Misfit = &'static str;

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

    pub(crate) fn calls(&self) -> Option<&OpenCalls> {
        match &self.progress.phase {
            Phase::Calls(calls) => Some(calls),
            _ => None,
        }
    }

    pub(crate) fn messages(&self) -> impl Iterator<Item = &Message> {
        self.runs.iter().flat_map(|run| run.input.iter().chain(&run.messages))
    }

    /// The entries that end the open run, with a result for every call.
    pub(crate) fn ending(&self, outcome: Outcome) -> Vec<Entry> {
        let calls = self.calls().filter(|_| outcome != Outcome::Suspended);
        let mut entries = calls.map(|calls| calls.abandon(true)).unwrap_or_default();
        entries.push(Entry::Ended(outcome));
        entries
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
                if let Entry::StepFinished(step) = entry {
                    self.remember_ids(&step.message);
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

impl Progress {
    fn apply(&mut self, run: &mut RunRecord, entry: &Entry) -> Result<(), Misfit> {
        match (entry, &self.phase) {
            (Entry::Claimed, _) => run.outcome = None,
            (Entry::RequestSent, Phase::NeedsStep) => self.phase = Phase::Requested,
            (Entry::AttemptFailed { error, next }, Phase::NeedsStep | Phase::Requested) => {
                self.phase = Phase::NeedsStep;
                run.usage += error.usage();
                match next {
                    Some(next) if next.model == self.attempt.model => {
                        (self.attempt, self.retries) = (*next, self.retries.saturating_add(1));
                    }
                    Some(next) => {
                        (self.attempt, self.retries) = (*next, 0);
                        self.given_up.push(error.clone());
                    }
                    None => self.phase = Phase::Failed(error.clone()),
                }
            }
            (Entry::StepFinished(step), Phase::NeedsStep | Phase::Requested) => {
                self.finish_step(run, step)
            }
            (Entry::Interrupted { message }, Phase::NeedsStep | Phase::Requested) => {
                run.messages.push(message.clone())
            }
            (Entry::Corrected { message }, Phase::Answered) => {
                run.messages.push(message.clone());
                self.bad_answers = self.bad_answers.saturating_add(self.asked_for_json.into());
                (self.corrected, self.phase) = (true, Phase::NeedsStep);
            }
            (Entry::Asked { pending }, _) => {
                self.slot(&pending.tool_call_id)?.ask(pending.clone());
                if pending.approval.is_some()
                    && !run.approvals.iter().rev().any(|asked| asked.request.id == pending.id)
                {
                    run.approvals
                        .push(ApprovalRecord { request: (**pending).clone(), answer: None });
                }
            }
            (Entry::Answered { id, answer }, Phase::Calls(calls)) => {
                let pending =
                    calls.pending().find(|pending| pending.id == *id && pending.accepts(answer));
                let pending = pending.ok_or("no call waits for this answer")?.clone();
                let slot = self.slot(&pending.tool_call_id)?;
                match answer {
                    Answer::Result(output) => slot.finish(output.clone(), Vec::new()),
                    _ => slot.status = Status::Asked(Box::new(pending), Some(answer.clone())),
                }
                if let Some(asked) = run.approvals.iter_mut().rfind(|asked| asked.request.id == *id)
                {
                    asked.answer = Some(answer.clone());
                }
                self.publish(run, true);
            }
            (Entry::CallStarted { call_id }, _) => self.slot(call_id)?.status = Status::Started,
            (Entry::CallFinished { call_id, output, artifacts }, _) => {
                self.slot(call_id)?.finish(output.clone(), artifacts.clone());
                self.publish(run, false);
            }
            (Entry::Ended(outcome), Phase::Calls(_)) if *outcome != Outcome::Suspended => {
                return Err("calls have no result");
            }
            (Entry::Ended(outcome), _) => {
                self.publish(run, true);
                run.outcome = Some(outcome.clone());
            }
            _ => return Err("the run is not at that point"),
        }
        Ok(())
    }

    fn finish_step(&mut self, run: &mut RunRecord, step: &FinishedStep) {
        if !step.message.content().is_empty() || !step.message.provider_options().is_empty() {
            run.messages.push(step.message.clone());
        }
        run.usage += step.usage;
        run.steps.push(StepRecord {
            model: step.model.clone(),
            message: step.message.clone(),
            finish_reason: step.finish_reason.clone(),
            usage: step.usage,
            sources: step.sources.clone(),
            warnings: step.warnings.clone(),
        });
        (self.retries, self.attempt.wait_ms, self.asked_for_json) = (0, 0, step.asked_for_json);
        self.settled_artifacts = run.artifacts.len();
        self.phase = match OpenCalls::of(step, run.messages.len()) {
            Some(calls) => Phase::Calls(calls),
            None if step.finish_reason.paused => Phase::NeedsStep,
            None => Phase::Answered,
        };
    }

    fn slot(&mut self, call_id: &str) -> Result<&mut Slot, Misfit> {
        match &mut self.phase {
            Phase::Calls(calls) => calls.unfinished(call_id),
            _ => None,
        }
        .ok_or("there is no such open call")
    }

    /// Puts the step's results into the run: when all are in or, if `partial`, those that are.
    fn publish(&mut self, run: &mut RunRecord, partial: bool) {
        let Phase::Calls(calls) = &self.phase else {
            return;
        };
        let finished = calls.are_finished();
        if finished || partial {
            run.messages.truncate(calls.position);
            run.messages.extend(calls.results());
            run.artifacts.truncate(self.settled_artifacts);
            run.artifacts.extend(calls.artifacts());
        }
        if finished {
            self.phase = if calls.cut { Phase::Answered } else { Phase::NeedsStep };
        }
    }
}
