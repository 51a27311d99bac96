//! What a run does next: a pure function of its state and the agent's settings.

use std::time::Duration;

use lariat_provider_core::Finish;

use crate::agent::Config;
use crate::journal::entry::{Entry, NextAttempt};
use crate::journal::state::{Phase, State};
use crate::{Error, ErrorKind, Message, Outcome, RunRecord, StopReason};

pub(crate) enum Next {
    Step(StepPlan),
    /// Run the open calls.
    Calls,
    Record(Entry),
    End(Outcome),
}

pub(crate) struct StepPlan {
    /// From 1.
    pub(crate) number: usize,
    /// A position in the chain of models.
    pub(crate) model: usize,
    pub(crate) wait: Duration,
    /// The step must answer, and may call no tools.
    pub(crate) is_last: bool,
}

pub(crate) fn next(config: &Config, state: &State, run: &RunRecord) -> Next {
    let progress = &state.progress;
    let number = run.steps.len() + 1;
    let over_budget =
        config.token_budget.is_some_and(|budget| run.usage.total().unwrap_or(0) >= budget);
    match &progress.phase {
        Phase::Calls(_) => Next::Calls,
        Phase::Failed(error) => Next::End(with_earlier(error, &progress.given_up).into()),
        Phase::Requested => {
            let message = "the run was interrupted while the model acted, so the outcome is unknown; check what it did before you ask again";
            Next::End(Error::new(ErrorKind::Truncated, message).with_possible_effects().into())
        }
        Phase::Answered => after_answer(config, state, run),
        Phase::NeedsStep if number > config.max_steps => Next::End(StopReason::StepLimit.into()),
        Phase::NeedsStep if over_budget => Next::End(StopReason::TokenBudget.into()),
        Phase::NeedsStep => Next::Step(StepPlan {
            number,
            // The agent that resumes a run may have a shorter chain than the one that began it.
            model: progress.attempt.model.min(config.fallbacks.len()),
            wait: config.retry.capped(Duration::from_millis(progress.attempt.wait_ms)),
            is_last: config.answer_on_last_step && number == config.max_steps,
        }),
    }
}

/// The first model's failure is often the one to mend, so a fallback's must not hide it.
fn with_earlier(last: &Error, earlier: &[Error]) -> Error {
    let lines =
        earlier.iter().zip(1..).map(|(error, n)| format!(" (model {n} failed first: {error})"));
    last.clone().with_message(last.to_string() + &lines.collect::<String>())
}

fn after_answer(config: &Config, state: &State, run: &RunRecord) -> Next {
    let reason = run.steps.last().map(|step| &step.finish_reason);
    match reason.map(|reason| (reason.unified, &reason.raw)) {
        Some((Finish::Length, _)) => return Next::End(StopReason::Length.into()),
        Some((Finish::ContentFilter, _)) => return Next::End(StopReason::ContentFilter.into()),
        // With no reason at all it is a server that never gives one.
        Some((Finish::Other, Some(raw))) => {
            return Next::End(StopReason::Provider(raw.clone()).into());
        }
        _ => {}
    }
    let Some(output) = &config.output else {
        return Next::End(Outcome::Completed);
    };
    let asked = state.progress.asked_for_json;
    match output.check(&run.text()) {
        Ok(()) => Next::End(Outcome::Completed),
        Err(problem) if asked && state.progress.bad_answers >= output.retries => {
            let message = format!(
                "the model's answer does not have the wanted type: {problem}; allow more tries, or use a stronger model"
            );
            Next::End(Error::new(ErrorKind::InvalidOutput, message).into())
        }
        Err(problem) => Next::Record(Entry::Corrected {
            message: Message::user(output.correction(asked.then_some(&problem))),
        }),
    }
}

/// Where a failed step goes: to the same model after a wait, to the next model, or nowhere.
pub(crate) fn after_failure(
    config: &Config,
    state: &State,
    model: usize,
    error: &Error,
    jitter: f64,
) -> Option<NextAttempt> {
    if let Some(wait) = config.retry.wait(error, state.progress.retries, jitter) {
        return Some(NextAttempt {
            model,
            wait_ms: wait.as_millis().try_into().unwrap_or(u64::MAX),
        });
    }
    (model < config.fallbacks.len() && !error.may_have_effects())
        .then_some(NextAttempt { model: model + 1, wait_ms: 0 })
}
