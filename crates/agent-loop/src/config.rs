use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;

use lariat_provider_core::Prices;
use lariat_tools::ToolHook;

use crate::machine::Rules;
use crate::output::Output;
use crate::{CallOptions, Event, LanguageModel, Message, RunInfo, Scheduler, Step, ToolSet};

type StepHook = Arc<dyn Fn(Step) -> BoxFuture<'static, Step> + Send + Sync>;
type Observer = Arc<dyn Fn(&RunInfo, &Event) + Send + Sync>;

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
    pub(crate) tool_hooks: Vec<Arc<dyn ToolHook>>,
    pub(crate) observers: Vec<Observer>,
    pub(crate) output: Option<Output>,
    pub(crate) tool_output_limit: Option<usize>,
    pub(crate) repairs_calls: bool,
    pub(crate) summariser: Option<Arc<dyn LanguageModel>>,
    pub(crate) prices: Option<Arc<dyn Prices>>,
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
            tool_hooks: Vec::new(),
            observers: Vec::new(),
            output: None,
            tool_output_limit: None,
            repairs_calls: false,
            summariser: None,
            prices: None,
        }
    }

    /// The model at `position` in the chain: 0 is the agent's own, and the fallbacks follow.
    pub(crate) fn model_at(&self, position: usize) -> &Arc<dyn LanguageModel> {
        position.checked_sub(1).and_then(|index| self.fallbacks.get(index)).unwrap_or(&self.model)
    }
}

/// A model's name in events and journals.
pub(crate) fn name_of(model: &dyn LanguageModel) -> String {
    format!("{}:{}", model.provider(), model.model_id())
}
