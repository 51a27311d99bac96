use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use lariat_provider_core::Prices;
use lariat_tools::{ToolHook, ToolSet};

use crate::config::{Config, name_of};
use crate::errors::invalid;
use crate::machine::Summariser;
use crate::{
    CallOptions, Error, Event, Journal, LanguageModel, Message, Retry, Run, RunError, RunInfo,
    RunInput, RunResult, Scheduler, Step, Tool, Usd, driver,
};

/// About 8,000 tokens, which is a long source file.
const RECOMMENDED_OUTPUT_LIMIT: usize = 32_000;
const SMALLEST_OUTPUT_LIMIT: usize = 256;
const SMALLEST_CONTEXT: u64 = 256;

/// A model, its tools and its limits. Immutable and cheap to clone; any number of runs can share it.
#[derive(Clone)]
pub struct Agent(pub(crate) Arc<Config>);

impl Agent {
    /// Starts to build an agent on `model`.
    pub fn builder(model: impl LanguageModel + 'static) -> AgentBuilder {
        AgentBuilder { config: Config::new(Arc::new(model)), tools: Vec::new() }
    }

    /// A builder that starts from this agent's settings.
    pub fn to_builder(&self) -> AgentBuilder {
        AgentBuilder { config: (*self.0).clone(), tools: Vec::new() }
    }

    /// Runs to the end. `Ok` only if the run completed; the error carries any other ending whole.
    pub async fn run(&self, input: impl Into<RunInput>) -> Result<RunResult, RunError> {
        self.stream(input).finish().await
    }

    /// A run as a stream of events. It moves only while it is polled.
    pub fn stream(&self, input: impl Into<RunInput>) -> Run {
        Run::new(self.0.clone(), input.into())
    }

    /// Summarises the whole conversation now, whether or not [compaction](AgentBuilder::compaction)
    /// is on. Returns whether there was anything to summarise. The history stays whole.
    ///
    /// Fails if a run is open, or if the summary fails. Nothing is dropped in that case.
    pub async fn compact(&self, journal: &mut Journal) -> Result<bool, Error> {
        driver::compact(self.0.clone(), journal).await
    }

    /// Its first model.
    pub fn model(&self) -> &Arc<dyn LanguageModel> {
        &self.0.model
    }

    /// The tools that a run would begin with, as they were last discovered.
    pub fn tools(&self) -> ToolSet {
        self.0.tools.union(&self.0.scheduler.tools())
    }

    /// Whether it was given a [`timeout`](AgentBuilder::timeout).
    #[doc(hidden)]
    pub fn has_timeout(&self) -> bool {
        self.0.timeout.is_some()
    }

    /// Its scheduler, which has the active calls and the statistics.
    pub fn scheduler(&self) -> &Scheduler {
        &self.0.scheduler
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("model", &self.0.model).finish_non_exhaustive()
    }
}

/// Builds an [`Agent`].
#[derive(Clone)]
#[must_use]
pub struct AgentBuilder {
    config: Config,
    tools: Vec<Tool>,
}

impl AgentBuilder {
    /// Names it, for traces.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.config.name = Some(name.into());
        self
    }

    /// Replaces its first model.
    pub fn model(mut self, model: impl LanguageModel + 'static) -> Self {
        self.config.model = Arc::new(model);
        self
    }

    /// Adds a model to fall back to when those before it have failed. A run that falls back stays
    /// on this model.
    pub fn fallback(mut self, model: impl LanguageModel + 'static) -> Self {
        self.config.fallbacks.push(Arc::new(model));
        self
    }

    /// Adds instructions, after any given before. They go with each request and are not history.
    pub fn system(mut self, text: impl Into<String>) -> Self {
        let text = match &self.config.system {
            Some(earlier) => format!("{}\n\n{}", earlier.text(), text.into()),
            None => text.into(),
        };
        self.config.system = Some(Message::system(text));
        self
    }

    /// Changes the settings of every request: `.options(|call| call.temperature = Some(0.0))`.
    /// A tool choice that forces a call holds for a run's first step only.
    pub fn options(mut self, change: impl FnOnce(&mut CallOptions)) -> Self {
        change(&mut self.config.options);
        self
    }

    /// Adds a tool.
    pub fn tool(self, tool: Tool) -> Self {
        self.tools([tool])
    }

    /// Adds tools.
    pub fn tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// Sets how calls are approved, limited and run. Its registry's tools are offered too.
    pub fn scheduler(mut self, scheduler: Scheduler) -> Self {
        self.config.scheduler = scheduler;
        self
    }

    /// The most steps in a run. 20 by default.
    pub fn max_steps(mut self, steps: usize) -> Self {
        self.config.rules.max_steps = steps;
        self
    }

    /// Forbids tools in the last step that the limit allows, so that there is still an answer.
    pub fn answer_on_last_step(mut self, answer: bool) -> Self {
        self.config.rules.answer_on_last_step = answer;
        self
    }

    /// Starts no further step once a run has spent this many tokens, input and output together.
    pub fn token_budget(mut self, tokens: u64) -> Self {
        self.config.rules.token_budget = Some(tokens);
        self
    }

    /// Sets the prices that turn tokens into money, such as `lariat_prices::PriceList`. Sub-agents
    /// with none of their own use them too. A cost that a provider reports needs no price.
    pub fn prices(mut self, prices: impl Prices + 'static) -> Self {
        self.config.prices = Some(Arc::new(prices));
        self
    }

    /// Starts no further request, in a sub-agent either, once a run has cost this much. Requests
    /// under way finish, so the cost can pass it. A step whose price is unknown gives a warning.
    pub fn cost_budget(mut self, budget: Usd) -> Self {
        self.config.rules.cost_budget = Some(budget);
        self
    }

    /// Like [`cost_budget`](Self::cost_budget), for all the runs of a journal together.
    pub fn conversation_budget(mut self, budget: Usd) -> Self {
        self.config.rules.conversation_budget = Some(budget);
        self
    }

    /// Turns on what most agents want: [`compaction`](Self::compaction),
    /// [`repair_calls`](Self::repair_calls), [`notice_repetition`](Self::notice_repetition),
    /// [`retry_empty_answer`](Self::retry_empty_answer), and a
    /// [`tool_output_limit`](Self::tool_output_limit) of 32,000 bytes unless one is set.
    pub fn recommended(self) -> Self {
        let limit = self.config.tool_output_limit.unwrap_or(RECOMMENDED_OUTPUT_LIMIT);
        self.compaction(true)
            .repair_calls(true)
            .notice_repetition(true)
            .retry_empty_answer(true)
            .tool_output_limit(limit)
    }

    /// Shortens what the model is sent when it nears four fifths of the context: old tool results
    /// become markers, and then the oldest turns are summarised. The history stays whole.
    pub fn compaction(mut self, on: bool) -> Self {
        self.config.rules.compaction.is_on = on;
        self
    }

    /// Sets the size of the context, and turns [compaction](Self::compaction) on. Without this the
    /// size comes from the model or, if it gives none, from the first overflow error.
    pub fn context_tokens(mut self, tokens: u64) -> Self {
        self.config.rules.compaction.context_tokens = Some(tokens);
        self.compaction(true)
    }

    /// Sets the model that writes a compaction's summaries. By default the step's own model does.
    pub fn summary_model(mut self, model: impl LanguageModel + 'static) -> Self {
        let context_tokens = model.capabilities().context_tokens;
        self.config.rules.compaction.summariser =
            Some(Summariser { model: name_of(&model), context_tokens });
        self.config.summariser = Some(Arc::new(model));
        self
    }

    /// The most bytes of text that one call of any tool may give the model, and at least 256.
    /// Longer output loses its middle, and is kept whole as an artifact. `None` is no limit.
    pub fn tool_output_limit(mut self, bytes: impl Into<Option<usize>>) -> Self {
        self.config.tool_output_limit = bytes.into().map(|bytes| bytes.max(SMALLEST_OUTPUT_LIMIT));
        self
    }

    /// Repairs a nearly valid call if exactly one repair is possible, such as `"3"` for an integer
    /// or `readFile` for `read_file`. An approval shows the repaired call.
    pub fn repair_calls(mut self, on: bool) -> Self {
        self.config.repairs_calls = on;
        self
    }

    /// Tells the model when it has made the same call, with the same result, three times in ten
    /// steps. An ending at the step limit then names that call.
    pub fn notice_repetition(mut self, on: bool) -> Self {
        self.config.rules.notices_repetition = on;
        self
    }

    /// Asks once more in a run if the model answers with no text and no call.
    pub fn retry_empty_answer(mut self, on: bool) -> Self {
        self.config.rules.retries_empty_answer = on;
        self
    }

    /// Fails a run that takes longer than this. A resumed run has the whole time again.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.config.timeout = Some(limit);
        self
    }

    /// Sets how a failed step is tried again.
    pub fn retry(mut self, retry: Retry) -> Self {
        self.config.rules.retry = retry;
        self
    }

    /// Adds a hook that sees each step, and can change it or stop the run. It sees a step again for
    /// each retry, and after a compaction or a steering message has changed its prompt.
    /// Hooks run in the order that they were added, until one stops the run.
    pub fn before_step<Fut>(mut self, hook: impl Fn(Step) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Step> + Send + 'static,
    {
        self.config.hooks.push(Arc::new(move |step| hook(step).boxed()));
        self
    }

    /// Adds a hook around every call, those of sub-agents too. The first to be added is outermost.
    pub fn tool_hook(mut self, hook: impl ToolHook + 'static) -> Self {
        self.config.tool_hooks.push(Arc::new(hook));
        self
    }

    /// Adds a function that sees every event of every run, whoever polls the run. It is called
    /// inside the run, so it must not block. As a sub-agent, an agent has no `RunEnd`.
    pub fn observer(mut self, observer: impl Fn(&RunInfo, &Event) + Send + Sync + 'static) -> Self {
        self.config.observers.push(Arc::new(observer));
        self
    }

    /// The agent. Fails for an invalid tool, two tools of one name, a step limit of 0, or a context
    /// of under 256 tokens.
    pub fn build(self) -> Result<Agent, Error> {
        let Self { mut config, tools } = self;
        if config.rules.max_steps == 0 {
            return Err(invalid("the step limit is 0; allow at least one step"));
        }
        if config.rules.compaction.context_tokens.is_some_and(|tokens| tokens < SMALLEST_CONTEXT) {
            return Err(invalid(format!("a context must hold at least {SMALLEST_CONTEXT} tokens")));
        }
        if !config.options.prompt.is_empty() || !config.options.tools.is_empty() {
            return Err(invalid(
                "`options` cannot set the prompt or the tools; use `system` and `tool`",
            ));
        }
        tools.into_iter().try_for_each(|tool| config.tools.add(tool))?;
        let mut all = config.scheduler.tools();
        config.tools.iter().try_for_each(|tool| all.add(tool.clone()))?;
        (config.rules.fallbacks, config.rules.calls) =
            (config.fallbacks.len(), config.scheduler.limits());
        Ok(Agent(Arc::new(config)))
    }
}

impl fmt::Debug for AgentBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentBuilder").field("model", &self.config.model).finish_non_exhaustive()
    }
}
