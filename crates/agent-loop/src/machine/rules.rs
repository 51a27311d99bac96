//! The settings that the machine's decisions depend on, and the decisions that need nothing else.

use lariat_provider_core::{Finish, FinishReason};
use lariat_tools::table::Limits;

use crate::journal::entry::NextAttempt;
use crate::journal::progress::Progress;
use crate::{Error, Retry, RunRecord, StopReason};

#[derive(Clone, Debug)]
pub(crate) struct Rules {
    pub(crate) max_steps: usize,
    pub(crate) answer_on_last_step: bool,
    pub(crate) token_budget: Option<u64>,
    pub(crate) retry: Retry,
    /// How many models come after the first.
    pub(crate) fallbacks: usize,
    pub(crate) calls: Limits,
    pub(crate) output: Option<OutputRules>,
}

/// How a typed run treats an answer of the wrong type.
#[derive(Clone, Debug)]
pub(crate) struct OutputRules {
    pub(crate) corrections: u32,
    /// The model is shown this too, since a constraint on sampling does not say what fields mean.
    pub(crate) instruction: String,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            max_steps: 20,
            answer_on_last_step: false,
            token_budget: None,
            retry: Retry::default(),
            fallbacks: 0,
            calls: Limits::default(),
            output: None,
        }
    }
}

impl Rules {
    /// The limit that keeps `run` from another step, if any.
    pub(super) fn limit_reached(&self, run: &RunRecord) -> Option<StopReason> {
        if run.steps.len() >= self.max_steps {
            return Some(StopReason::StepLimit);
        }
        let spent = run.usage.total().unwrap_or(0);
        self.token_budget.is_some_and(|budget| spent >= budget).then_some(StopReason::TokenBudget)
    }

    /// The model for the next attempt. The agent that resumes a run may have fewer fallbacks than
    /// the one that began it.
    pub(super) fn model(&self, progress: &Progress) -> usize {
        progress.attempt.model.min(self.fallbacks)
    }

    /// Where a failed step goes: to the same model after a wait, to the next model, or nowhere.
    pub(super) fn after_failure(
        &self,
        progress: &Progress,
        error: &Error,
        jitter: f64,
    ) -> Option<NextAttempt> {
        let model = self.model(progress);
        if let Some(wait) = self.retry.wait(error, progress.retries, jitter) {
            let wait_ms = wait.as_millis().try_into().unwrap_or(u64::MAX);
            return Some(NextAttempt { model, wait_ms });
        }
        let has_fallback = model < self.fallbacks && !error.may_have_effects();
        has_fallback.then_some(NextAttempt { model: model + 1, wait_ms: 0 })
    }
}

/// Why a step that ended so gave no whole answer, if it did not.
pub(super) fn stop_reason(finish: &FinishReason) -> Option<StopReason> {
    match (finish.unified, &finish.raw) {
        (Finish::Length, _) => Some(StopReason::Length),
        (Finish::ContentFilter, _) => Some(StopReason::ContentFilter),
        // Some servers never give a reason, so only an unknown one is a stop.
        (Finish::Other, Some(raw)) => Some(StopReason::Provider(raw.clone())),
        _ => None,
    }
}

/// The first model's failure is often the one to fix, so a fallback's must not hide it.
pub(super) fn with_earlier_failures(last: &Error, earlier: &[Error]) -> Error {
    let lines =
        earlier.iter().zip(1..).map(|(error, n)| format!(" (model {n} failed first: {error})"));
    last.clone().with_message(last.to_string() + &lines.collect::<String>())
}
