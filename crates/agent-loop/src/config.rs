use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;

use crate::machine::Rules;
use crate::output::Output;
use crate::{CallOptions, LanguageModel, Message, Scheduler, Step, ToolSet};

type StepHook = Arc<dyn Fn(Step) -> BoxFuture<'static, Step> + Send + Sync>;

/// Everything that an agent was built with.
#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) name: Option<String>,
    pub(crate) model: Arc<dyn LanguageModel>,
    pub(crate) fallbacks: Vec<Arc<dyn LanguageModel>>,
    pub(crate) system: Option<Message>,
    pub(crate) options: CallOptions,
    pub(crate) tools: ToolSet,
    pub(crate) scheduler: Scheduler,
    pub(crate) rules: Rules,
    pub(crate) timeout: Option<Duration>,
    pub(crate) hooks: Vec<StepHook>,
    pub(crate) output: Option<Output>,
}

impl Config {
    pub(crate) fn new(model: Arc<dyn LanguageModel>) -> Self {
        Self {
            name: None,
            model,
            fallbacks: Vec::new(),
            system: None,
            options: CallOptions::default(),
            tools: ToolSet::default(),
            scheduler: Scheduler::new(),
            rules: Rules::default(),
            timeout: None,
            hooks: Vec::new(),
            output: None,
        }
    }

    pub(crate) fn model_at(&self, position: usize) -> &Arc<dyn LanguageModel> {
        position.checked_sub(1).and_then(|index| self.fallbacks.get(index)).unwrap_or(&self.model)
    }
}
