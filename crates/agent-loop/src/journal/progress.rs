//! The state of the last run, and how each of its entries changes it.

use lariat_tools::table::Table;

use super::calls::OpenCalls;
use super::entry::{Entry, FinishedStep, NextAttempt};
use super::view::instruction;
use crate::{Error, Message, Outcome, RunRecord, StepRecord};

#[derive(Clone, Debug, Default)]
pub(crate) struct Progress {
    pub(crate) phase: Phase,
    pub(crate) attempt: NextAttempt,
    /// Retries of the current step on the current model.
    pub(crate) retries: u32,
    /// The error that made the run fall back from each earlier model.
    pub(crate) fallback_errors: Vec<Error>,
    /// Whether the model has been sent a correction that asks for the typed value.
    pub(crate) corrected: bool,
    /// Answers of the wrong type from steps that asked for it.
    pub(crate) bad_answers: u32,
    pub(crate) asked_for_json: bool,
    /// Whether a typed agent has driven the run. If so, only a typed agent may resume it.
    pub(crate) is_typed: bool,
    pub(crate) unchecked_bytes: Option<usize>,
    /// Whether the one retry after an empty answer has been used.
    pub(crate) retried_empty_answer: bool,
    /// Why the last attempt failed, until a step finishes.
    pub(crate) last_error: Option<Error>,
    /// Steering messages that the model has not been given yet.
    pub(crate) inbox: Vec<Message>,
    pub(crate) measured: Option<Measured>,
}

/// The size of the last prompt, by Lariat's count and by the provider's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Measured {
    pub(crate) counted: u64,
    pub(crate) reported: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Phase {
    #[default]
    NeedsStep,
    /// A request with effects was sent. If a new driver finds this phase, the response was lost.
    Requested,
    Calls(OpenCalls),
    /// The last step made no calls, or was cut short.
    Answered,
    Failed(Error),
}

/// Why an entry cannot follow those before it.
pub(crate) type InvalidEntry = &'static str;

impl Progress {
    pub(super) fn apply(&mut self, run: &mut RunRecord, entry: &Entry) -> Result<(), InvalidEntry> {
        if let Some(fact) = entry.fact() {
            self.table()?.restore(fact).then_some(()).ok_or("there is no such open call")?;
            if self.table()?.is_finished() {
                self.publish(run);
            }
            return Ok(());
        }
        match (entry, &self.phase) {
            (Entry::Claimed { typed, unchecked_bytes, .. }, _) => {
                self.unchecked_bytes = *unchecked_bytes;
                run.outcome = None;
                self.is_typed |= typed;
            }
            (Entry::RequestSent, Phase::NeedsStep) => self.phase = Phase::Requested,
            (Entry::AttemptFailed { error, next, .. }, Phase::NeedsStep | Phase::Requested) => {
                self.fail_attempt(error, *next);
            }
            (Entry::StepFinished(step), Phase::NeedsStep | Phase::Requested) => {
                self.finish_step(run, step)
            }
            (Entry::Interrupted { message }, Phase::NeedsStep | Phase::Requested) => {
                run.messages.push(message.clone())
            }
            (Entry::Corrected { message }, Phase::Answered) => {
                run.messages.push(instruction(message.text()));
                self.is_typed = true;
                self.bad_answers = self.bad_answers.saturating_add(self.asked_for_json.into());
                (self.corrected, self.phase) = (true, Phase::NeedsStep);
            }
            (Entry::Instructed { text, after_silence }, Phase::NeedsStep | Phase::Answered) => {
                run.messages.push(instruction(text));
                self.retried_empty_answer |= after_silence;
                self.phase = Phase::NeedsStep;
            }
            (Entry::Steered { message }, _) => self.inbox.push(message.clone()),
            (Entry::Delivered { count }, Phase::NeedsStep | Phase::Answered)
                if *count <= self.inbox.len() =>
            {
                run.messages.extend(self.inbox.drain(..count));
                // The new message may need the tools that a correction forbids.
                (self.corrected, self.phase) = (false, Phase::NeedsStep);
            }
            (Entry::Answered { id, answer }, _) => {
                self.table()?
                    .answer(id, answer)
                    .then_some(())
                    .ok_or("no call waits for this answer")?;
                self.publish(run);
            }
            (Entry::Ended(Outcome::Paused), _) => return Err("a pause is never stored"),
            (Entry::Ended(outcome), Phase::Calls(_)) if *outcome != Outcome::Suspended => {
                return Err("calls have no result");
            }
            (Entry::Ended(outcome), _) => {
                self.publish(run);
                run.outcome = Some(outcome.clone());
                // A message that the run did not get to is not lost: the next run sends it.
                if !run.is_open() {
                    run.messages.append(&mut self.inbox);
                }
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

    /// Goes back to the first model, with all its retries.
    pub(super) fn start_over(&mut self) {
        (self.phase, self.attempt, self.retries) = Default::default();
        self.fallback_errors.clear();
    }

    fn fail_attempt(&mut self, error: &Error, next: Option<NextAttempt>) {
        self.last_error = Some(error.clone());
        let Some(next) = next else {
            self.phase = Phase::Failed(error.clone());
            return;
        };
        if next.without != self.attempt.without {
            self.start_over();
        } else if next.model == self.attempt.model {
            self.retries = self.retries.saturating_add(1);
        } else {
            self.retries = 0;
            self.fallback_errors.push(error.clone());
        }
        (self.attempt, self.phase) = (next, Phase::NeedsStep);
    }

    fn finish_step(&mut self, run: &mut RunRecord, step: &FinishedStep) {
        if !step.message.content().is_empty() || !step.message.provider_options().is_empty() {
            run.messages.push(step.message.clone());
        }
        run.steps.push(StepRecord {
            model: step.model.clone(),
            message: step.message.clone(),
            finish_reason: step.finish_reason.clone(),
            usage: step.usage,
            sources: step.sources.clone(),
            warnings: step.warnings.clone(),
        });
        self.attempt = NextAttempt { model: self.attempt.model, ..NextAttempt::default() };
        (self.retries, self.last_error, self.asked_for_json) = (0, None, step.asked_for_json);
        self.is_typed |= step.asked_for_json;
        let sizes = step.counted_tokens.zip(step.usage.input_tokens.total);
        self.measured = sizes.map(|(counted, reported)| Measured { counted, reported });
        self.phase = match OpenCalls::of(step, run) {
            Some(calls) => Phase::Calls(calls),
            None if step.finish_reason.paused => Phase::NeedsStep,
            None => Phase::Answered,
        };
    }

    pub(super) fn table(&mut self) -> Result<&mut Table, InvalidEntry> {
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
