//! Tools, the registry and the scheduler, with no model.
#![cfg(test)]

mod approvals;
mod definitions;
mod registry;
mod scheduling;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use lariat_tools::*;
use serde_json::{Value, json};

/// What the tools of a test did, in order.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn push(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }

    fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    /// A tool that logs `+name`, takes `ms`, logs `-name` and returns its input.
    fn tool(&self, name: &'static str, ms: u64) -> Tool {
        let log = self.clone();
        let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
        Tool::from_spec(ToolSpec::new(name, "Logs", schema), move |input: Value, _| {
            let log = log.clone();
            async move {
                log.push(format!("+{name}"));
                tokio::time::sleep(Duration::from_millis(ms)).await;
                log.push(format!("-{name}"));
                Ok(input)
            }
        })
    }
}

fn scheduler(tools: impl IntoIterator<Item = Tool>) -> Scheduler {
    let registry = Registry::new();
    tools.into_iter().for_each(|tool| registry.add(tool).unwrap());
    Scheduler::new().registry(registry)
}

/// An unsealed batch with one call for each name, whose ids are 0, 1 and so on.
fn batch(scheduler: &Scheduler, names: &[&str]) -> Batch {
    let mut batch = scheduler.batch(scheduler.tools(), Values::default(), &CancelToken::new());
    for (id, name) in names.iter().enumerate() {
        batch.push(Call::new(id.to_string(), *name, json!({})));
    }
    batch
}

async fn finish(mut batch: Batch) -> Vec<CallEvent> {
    batch.seal();
    batch.collect().await
}

/// Drives a batch until nothing more happens for a minute of the paused clock.
async fn idle(batch: &mut Batch) -> Vec<CallEvent> {
    batch.take_until(tokio::time::sleep(Duration::from_secs(60))).collect().await
}

fn states(events: &[CallEvent], id: &str) -> Vec<&'static str> {
    events.iter().filter(|event| event.tool_call_id == id).map(|event| event.state.name()).collect()
}
