use std::sync::Arc;

use crate::{CallOptions, Cost, Error, LanguageModel, RunInfo, ToolSet, Usage};

/// The next step, as the [hook](crate::AgentBuilder::before_step) sees it. Changes hold for this
/// step only, and the journal keeps the conversation as it was.
#[derive(Debug)]
pub struct Step {
    pub(crate) number: usize,
    pub(crate) usage: Usage,
    pub(crate) cost: Cost,
    pub(crate) call: CallOptions,
    pub(crate) tools: ToolSet,
    pub(crate) run: RunInfo,
    pub(crate) tools_changed: bool,
    pub(crate) model: Arc<dyn LanguageModel>,
    pub(crate) is_fallback: bool,
    pub(crate) last_error: Option<Error>,
    pub(crate) stop: Option<String>,
}

impl Step {
    /// Its number in the run, from 1.
    pub fn number(&self) -> usize {
        self.number
    }

    /// The tokens that the run has spent so far.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The money that the run has spent so far.
    pub fn cost(&self) -> Cost {
        self.cost
    }

    /// The run's id, its conversation's key, and the sub-agent that takes this step.
    pub fn run(&self) -> &RunInfo {
        &self.run
    }

    /// The model that will get this step: the first one, a fallback, or one that a hook has set.
    pub fn model(&self) -> &Arc<dyn LanguageModel> {
        &self.model
    }

    /// Why the attempt before this one failed, if this is another try at the same step.
    pub fn last_error(&self) -> Option<&Error> {
        self.last_error.as_ref()
    }

    /// The caller's value of this type, if it gave one for this run.
    pub fn value<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.run.value()
    }

    /// The request: the prompt and the settings. Its `tools` are filled in afterwards, from
    /// [`tools`](Self::tools).
    pub fn call(&mut self) -> &mut CallOptions {
        &mut self.call
    }

    /// The tools that it offers.
    pub fn tools(&self) -> &ToolSet {
        &self.tools
    }

    /// Offers these tools and no others. A resumed run finds them by name among the agent's.
    pub fn set_tools(&mut self, tools: ToolSet) {
        (self.tools, self.tools_changed) = (tools, true);
    }

    /// Uses `model` in place of the agent's first one. The fallbacks stay.
    pub fn set_model(&mut self, model: impl LanguageModel + 'static) {
        if !self.is_fallback {
            self.model = Arc::new(model);
        }
    }

    /// Ends the run as stopped, without this step.
    pub fn stop(&mut self, reason: impl Into<String>) {
        self.stop = Some(reason.into());
    }
}
