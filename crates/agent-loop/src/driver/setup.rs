//! An agent's settings together with what it inherits from the agents above it.

use std::sync::{Arc, OnceLock};

use lariat_provider_core::Prices;
use lariat_provider_core::run_cache::RunCache;
use lariat_tools::ToolHook;

use crate::config::Config;
use crate::machine::Rules;
use crate::output_limit::OutputLimit;
use crate::{Event, RunInfo};

pub(super) struct Setup {
    pub(super) config: Arc<Config>,
    pub(super) run: RunInfo,
    pub(super) prices: Option<Arc<dyn Prices>>,
    /// Lets the model's backend encode each message once, and not at every step.
    pub(super) cache: OnceLock<RunCache>,
    /// Outermost first.
    tool_hooks: Vec<Arc<dyn ToolHook>>,
    output_limit: Option<usize>,
}

impl Setup {
    pub(super) fn new(config: Arc<Config>, run: RunInfo, parent: Option<&Self>) -> Self {
        let inherited = parent.into_iter().flat_map(|parent| &parent.tool_hooks);
        Self {
            prices: config.prices.clone().or_else(|| parent?.prices.clone()),
            tool_hooks: inherited.chain(&config.tool_hooks).cloned().collect(),
            output_limit: config.tool_output_limit.or_else(|| parent?.output_limit),
            cache: OnceLock::new(),
            config,
            run,
        }
    }

    /// The machine's rules, including what follows from inherited hooks and limits.
    pub(super) fn rules(&self) -> Rules {
        let mut rules = self.config.rules.clone();
        rules.unchecked_bytes =
            if self.tool_hooks.is_empty() { self.output_limit } else { Some(0) };
        rules.calls.has_hooks = rules.unchecked_bytes.is_some();
        rules
    }

    pub(super) fn tool_hooks(&self) -> Vec<Arc<dyn ToolHook>> {
        let limit =
            self.output_limit.map(|bytes| Arc::new(OutputLimit(bytes)) as Arc<dyn ToolHook>);
        limit.into_iter().chain(self.tool_hooks.iter().cloned()).collect()
    }

    /// An observer only watches, so its panic is logged and the run goes on.
    pub(super) fn observe(&self, event: &Event) {
        for observer in &self.config.observers {
            let observed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                observer(&self.run, event)
            }));
            if let Err(panic) = observed {
                tracing::error!(
                    panic = lariat_tools::panic_message(&*panic),
                    "an observer panicked"
                );
            }
        }
    }
}
