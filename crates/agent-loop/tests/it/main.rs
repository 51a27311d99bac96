//! The loop, on scripted models.
#![cfg(test)]

mod chaos;
mod compaction;
mod cost;
mod damage;
mod dead_ends;
mod endings;
mod hooks;
mod outages;
mod partial;
mod provider_approvals;
mod repair;
mod retries;
mod spans;
mod steering;
mod steps;
mod stored;
mod subagents;
mod suspension;
mod typed;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use lariat_agent_loop::provider_core::{Finish, RawToolCall, Role, ToolChoice, ToolSpec};
use lariat_agent_loop::*;
use lariat_testkit::{Script, ScriptedModel};
use serde_json::{Value, json};

const SECOND: Duration = Duration::from_secs(1);

/// The calls that have started, each as the tool's name and its input.
#[derive(Clone, Default)]
struct Ran(Arc<Mutex<Vec<(String, Value)>>>);

impl Ran {
    /// A tool that takes `seconds` and answers `NAME done`.
    fn tool(&self, name: &'static str, seconds: u32) -> Tool {
        let ran = self.clone();
        let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
        Tool::from_spec(ToolSpec::new(name, "", schema), move |input: Value, _| {
            ran.0.lock().unwrap().push((name.to_owned(), input));
            async move {
                tokio::time::sleep(SECOND * seconds).await;
                Ok(format!("{name} done"))
            }
        })
    }

    fn names(&self) -> Vec<String> {
        self.0.lock().unwrap().iter().map(|(name, _)| name.clone()).collect()
    }
}

fn call(name: &str) -> Script {
    Script::new().call(name, json!({}))
}

fn say(text: &str) -> Script {
    Script::new().text(text)
}

fn client(name: &str) -> Tool {
    Tool::client(Tool::spec_of::<()>(name, ""))
}

fn error(kind: ErrorKind) -> Error {
    Error::new(kind, kind.as_str())
}

/// The text of every tool result.
fn results(messages: &[Message]) -> Vec<String> {
    messages
        .iter()
        .flat_map(Message::tool_results)
        .map(|result| result.output.to_text().into_owned())
        .collect()
}

async fn events(run: Run) -> (Vec<Event>, RunResult) {
    let mut events: Vec<_> = run.collect().await;
    let Some(Event::RunEnd(result)) = events.pop() else { panic!("no RunEnd") };
    (events, result)
}

/// Takes events up to the first whose JSON has `value` as its `type` or `state`.
async fn until(run: &mut Run, value: &str) {
    loop {
        let event = json!(run.next().await.unwrap());
        if event["type"] == value || event["state"] == value {
            return;
        }
    }
}

/// Ids are unique, and each call is followed at once by exactly its results, in order.
fn assert_valid(history: &[Message]) {
    let mut seen = std::collections::HashSet::new();
    for (position, message) in history.iter().enumerate() {
        let calls: Vec<_> = message.tool_calls().map(|call| &call.tool_call_id).collect();
        assert!(calls.iter().all(|id| seen.insert(*id)), "repeated id in {history:?}");
        let answers = history.get(position + 1).into_iter().flat_map(Message::tool_results);
        assert_eq!(
            calls,
            answers.map(|result| &result.tool_call_id).collect::<Vec<_>>(),
            "{history:?}"
        );
    }
}
