//! Where the last run stands, and how each entry of that run moves it.

use lariat_tools::table::Table;

use super::calls::OpenCalls;
use super::entry::{Entry, FinishedStep, NextAttempt};
use crate::{Error, Outcome, RunRecord, StepRecord};

#[derive(Clone, Debug, Default)]
pub(crate) struct Progress {
    pub(crate) phase: Phase,
    pub(crate) attempt: NextAttempt,
    /// Retries of the current step on the current model.
    pub(crate) retries: u32,
    /// Why the run left each model before the current one.
    pub(crate) given_up: Vec<Error>,
    pub(crate) corrected: bool,
    /// Answers of the wrong type from steps that asked for it.
    pub(crate) bad_answers: u32,
    pub(crate) asked_for_json: bool,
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
pub(crate) type Misfit = &'static str;

impl Progress {
    pub(super) fn apply(&mut self, run: &mut RunRecord, entry: &Entry) -> Result<(), Misfit> {
        if let Some(fact) = entry.fact() {
            self.table()?.restore(fact).then_some(()).ok_or("there is no such open call")?;
            if self.table()?.is_finished() {
                self.publish(run);
            }
            return Ok(());
        }
        self.close_calls(run);
        match (entry, &self.phase) {
            (Entry::Claimed, _) => run.outcome = None,
            (Entry::RequestSent, Phase::NeedsStep) => self.phase = Phase::Requested,
            (Entry::AttemptFailed { error, next }, Phase::NeedsStep | Phase::Requested) => {
                run.usage += error.usage();
                self.fail_attempt(error, *next);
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
            (Entry::Answered { id, answer }, _) => {
                self.table()?
                    .answer(id, answer)
                    .then_some(())
                    .ok_or("no call waits for this answer")?;
                if let Some(asked) = run.approvals.iter_mut().rfind(|asked| asked.request.id == *id)
                {
                    asked.answer = Some(answer.clone());
                }
                self.publish(run);
            }
            (Entry::Ended(outcome), Phase::Calls(_)) if *outcome != Outcome::Suspended => {
                return Err("calls have no result");
            }
            (Entry::Ended(outcome), _) => {
                self.publish(run);
                run.outcome = Some(outcome.clone());
            }
            _ => return Err("the run is not at that point"),
        }
        Ok(())
    }

    /// Moves past the step's calls if each has its result, and says whether it did.
    pub(super) fn close_calls(&mut self, run: &mut RunRecord) -> bool {
        if !self.table().is_ok_and(|table| table.is_finished()) {
            return false;
        }
        self.publish(run);
        let was_cut = run.steps.last().is_some_and(|step| step.finish_reason.unified.is_cut());
        self.phase = if was_cut { Phase::Answered } else { Phase::NeedsStep };
        true
    }

    fn fail_attempt(&mut self, error: &Error, next: Option<NextAttempt>) {
        let Some(next) = next else {
            self.phase = Phase::Failed(error.clone());
            return;
        };
        if next.model == self.attempt.model {
            self.retries = self.retries.saturating_add(1);
        } else {
            self.retries = 0;
            self.given_up.push(error.clone());
        }
        (self.attempt, self.phase) = (next, Phase::NeedsStep);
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
        self.phase = match OpenCalls::of(step, run) {
            Some(calls) => Phase::Calls(calls),
            None if step.finish_reason.paused => Phase::NeedsStep,
            None => Phase::Answered,
        };
    }

    fn table(&mut self) -> Result<&mut Table, Misfit> {
        match &mut self.phase {
            Phase::Calls(calls) => Ok(&mut calls.table),
            _ => Err("no call is open"),
        }
    }

    fn publish(&self, run: &mut RunRecord) {
        if let Phase::Calls(calls) = &self.phase {
            calls.publish(run);
        }
    }
}
