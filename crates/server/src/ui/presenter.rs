//! Decides how runs, approvals and errors appear to a client.

use lariat_agent_loop::{Pending, RunRecord};
use lariat_artifacts::Collector;
use serde_json::Value;

use super::translator::Translator;
use super::{item, message};
use crate::Error;

/// Everything that a client is told of a run is rendered here.
#[derive(Clone, Debug)]
pub(crate) struct Presenter {
    pub(crate) collector: Collector,
}

impl Presenter {
    pub(crate) fn new(collector: Collector) -> Self {
        Self { collector }
    }

    /// A translator that starts with the first `steps` steps of `run`.
    pub(crate) fn translator(&self, run: &RunRecord, steps: usize) -> Translator {
        Translator::new(run, steps, self.collector.clone())
    }

    /// The run's messages as JSON text. `pending` is what the run waits for, if it is open.
    ///
    /// An answer under way is left to the stream, because some clients would add the replay to it.
    pub(crate) fn messages(&self, run: &RunRecord, pending: &[Pending]) -> Vec<String> {
        let mut messages = vec![message::question(run).to_string()];
        if !run.is_open() || !pending.is_empty() {
            messages.push(message::answer(run, pending, &self.collector).to_string());
        }
        messages
    }

    /// An entry in a list of approvals.
    pub(crate) fn approval(&self, pending: &Pending) -> Value {
        item::pending_json(pending)
    }

    /// The text that a client gets for `error`.
    pub(crate) fn error(&self, error: &Error) -> String {
        error.to_string()
    }
}
