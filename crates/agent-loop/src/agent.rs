use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use lariat_tools::ToolSet;

use crate::config::Config;
use crate::errors::invalid;
use crate::{
    CallOptions, Error, LanguageModel, Message, Retry, Run, RunError, RunInput, RunResult,
    Scheduler, Step, Tool,
};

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

    /// Its first model.
    pub fn model(&self) -> &Arc<dyn LanguageModel> {
        &self.0.model
    }

    /// The tools that a run would begin with, as they were last discovered.
    pub fn tools(&self) -> ToolSet {
        self.0.tools.union(&self.0.scheduler.tools())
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

    /// Adds a model to go to when those before it have failed. A run stays with it from then on.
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

    /// Adds a hook that sees each step, and each retry of it, and can change it or stop the run.
    /// Hooks run in the order that they were added, until one stops the run.
    pub fn before_step<Fut>(mut self, hook: impl Fn(Step) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Step> + Send + 'static,
    {
        self.config.hooks.push(Arc::new(move |step| hook(step).boxed()));
        self
    }

    /// The agent. Fails for an invalid tool, two tools of one name, or a step limit of 0.
    pub fn build(self) -> Result<Agent, Error> {
        let Self { mut config, tools } = self;
        if config.rules.max_steps == 0 {
            return Err(invalid("the step limit is 0; allow at least one step"));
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
