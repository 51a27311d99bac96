//! The settings that the machine's decisions depend on, and the decisions that need nothing else.

use lariat_provider_core::{Finish, FinishReason};
use lariat_tools::table::Limits;
use serde_json::Value;

use crate::errors::invalid;
use crate::journal::entry::FinishedStep;
use crate::journal::progress::Progress;
use crate::journal::state::State;
use crate::{Error, ErrorKind, Retry, RunRecord, StopReason, Usd, Warning};

#[derive(Clone, Debug)]
pub(crate) struct Rules {
    pub(crate) max_steps: usize,
    pub(crate) answer_on_last_step: bool,
    pub(crate) token_budget: Option<u64>,
    pub(crate) cost_budget: Option<Usd>,
    pub(crate) conversation_budget: Option<Usd>,
    pub(crate) retry: Retry,
    /// How many models come after the first.
    pub(crate) fallbacks: usize,
    pub(crate) calls: Limits,
    /// The longest result of a client that may reach the model without passing the hooks.
    pub(crate) unchecked_bytes: Option<usize>,
    pub(crate) output: Option<OutputRules>,
    pub(crate) compaction: CompactionRules,
    pub(crate) notices_repetition: bool,
    pub(crate) retries_empty_answer: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct CompactionRules {
    pub(crate) is_on: bool,
    /// The user's setting, which wins over the size that a model gives.
    pub(crate) context_tokens: Option<u64>,
    /// The model for summaries, if it is not the step's own.
    pub(crate) summariser: Option<Summariser>,
}

#[derive(Clone, Debug)]
pub(crate) struct Summariser {
    /// As `provider:model`.
    pub(crate) model: String,
    pub(crate) context_tokens: Option<u64>,
}

/// An amount of tokens and of money. `None` is no limit.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Budget {
    tokens: Option<u64>,
    usd: Option<Usd>,
}

/// How a typed run treats an answer of the wrong type.
#[derive(Clone, Debug)]
pub(crate) struct OutputRules {
    pub(crate) corrections: u32,
    /// Asks for JSON and shows the schema. It is sent even to a model with constrained output,
    /// because the constraint does not tell the model what the fields mean.
    pub(crate) instruction: String,
    /// The value is under the key `value`, since providers want an object at the root.
    pub(crate) is_wrapped: bool,
}

impl OutputRules {
    pub(crate) fn unwrapped(&self, mut answer: Value) -> Value {
        match self.is_wrapped {
            true => answer.get_mut("value").map(Value::take).unwrap_or_default(),
            false => answer,
        }
    }
}

impl Budget {
    pub(super) fn min(self, other: Self) -> Self {
        Self { tokens: least(self.tokens, other.tokens), usd: least(self.usd, other.usd) }
    }

    /// This amount plus what `run` has spent.
    pub(super) fn on_top_of(self, run: Option<&RunRecord>) -> Self {
        let (tokens, usd) = run.map(spent).unwrap_or_default();
        Self {
            tokens: self.tokens.map(|left| left.saturating_add(tokens)),
            usd: self.usd.map(|left| left + usd),
        }
    }

    /// What is left of this amount after what `run` has spent.
    fn after(self, run: Option<&RunRecord>) -> Self {
        let (tokens, usd) = run.map(spent).unwrap_or_default();
        Self {
            tokens: self.tokens.map(|all| all.saturating_sub(tokens)),
            usd: self.usd.map(|all| all.saturating_sub(usd)),
        }
    }
}

fn spent(run: &RunRecord) -> (u64, Usd) {
    (run.usage.total().unwrap_or(0), run.cost.at_least())
}

fn least<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
    one.into_iter().chain(other).min()
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            max_steps: 20,
            answer_on_last_step: false,
            token_budget: None,
            cost_budget: None,
            conversation_budget: None,
            retry: Retry::default(),
            fallbacks: 0,
            calls: Limits::default(),
            unchecked_bytes: None,
            output: None,
            compaction: CompactionRules::default(),
            notices_repetition: false,
            retries_empty_answer: false,
        }
    }
}

impl Rules {
    /// What the run may still spend under this agent's own budgets.
    pub(super) fn budget_left(&self, state: &State) -> Budget {
        let of_run = Budget { tokens: self.token_budget, usd: self.cost_budget };
        let usd = self.conversation_budget.map(|all| all.saturating_sub(state.cost.at_least()));
        of_run.after(state.runs.last()).min(Budget { tokens: None, usd })
    }

    /// The limit that keeps the run from another step, if any.
    pub(super) fn limit_reached(&self, state: &State, inherited: Budget) -> Option<StopReason> {
        let run = state.runs.last();
        let left = self.budget_left(state).min(inherited.after(run));
        if run.is_some_and(|run| run.steps.len() >= self.max_steps) {
            Some(StopReason::StepLimit)
        } else if left.tokens == Some(0) {
            Some(StopReason::TokenBudget)
        } else {
            (left.usd == Some(Usd::ZERO)).then_some(StopReason::CostBudget)
        }
    }

    /// A warning for a step that a budget in money should have counted, and could not.
    pub(super) fn unenforceable_budget(
        &self,
        inherited: Budget,
        step: &FinishedStep,
    ) -> Option<Warning> {
        let has_budget = self.cost_budget.or(self.conversation_budget).or(inherited.usd).is_some();
        (has_budget && step.charge.is_unknown()).then(|| {
            let model = &step.model;
            Warning::other(format!("the cost budget cannot be enforced, because the price of {model} is unknown; give the agent a price for it"))
        })
    }

    /// What to tell a model whose answer does not have the wanted type, or the error that ends the
    /// run when it has no tries left.
    pub(super) fn correction(&self, progress: &Progress, problem: &str) -> Result<String, Error> {
        match &self.output {
            Some(output) if !progress.asked_for_json => Ok(output.instruction.clone()),
            Some(output) if progress.bad_answers < output.corrections => {
                Ok(format!("That answer cannot be used: {problem}. {}", output.instruction))
            }
            _ => {
                let message = format!(
                    "the model's answer does not have the wanted type: {problem}; allow more tries, or use a stronger model"
                );
                Err(Error::new(ErrorKind::InvalidOutput, message))
            }
        }
    }

    /// The model for the next attempt. The agent that resumes a run may have fewer fallbacks than
    /// the one that began it.
    pub(super) fn model(&self, progress: &Progress) -> usize {
        progress.attempt.model.min(self.fallbacks)
    }
}

/// Why the run must stop, if the finish reason says that the answer is incomplete.
pub(super) fn stop_reason(finish: &FinishReason) -> Option<StopReason> {
    match (finish.unified, &finish.raw) {
        (Finish::Length, _) => Some(StopReason::Length),
        (Finish::ContentFilter, _) => Some(StopReason::ContentFilter),
        // Some servers never give a reason, so only an unknown one is a stop.
        (Finish::Other | Finish::Error, Some(raw)) => Some(StopReason::Provider(raw.clone())),
        _ => None,
    }
}

/// Adds the earlier models' errors to the last one's message, since the first failure is often the
/// one to fix.
pub(super) fn with_earlier_failures(last: &Error, earlier: &[Error]) -> Error {
    let lines =
        earlier.iter().zip(1..).map(|(error, n)| format!(" (model {n} failed first: {error})"));
    last.clone().with_message(last.to_string() + &lines.collect::<String>())
}

pub(crate) fn typed_agent_required() -> Error {
    invalid(
        "the run must end in a typed value, and this agent has no type; resume it with the typed agent that began it",
    )
}
