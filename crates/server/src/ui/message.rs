//! Builds the messages that a client loads from a stored run. The assistant's is made by folding
//! the run's chunks, just as a client folds its stream.

use std::collections::HashMap;

use lariat_agent_loop::{Answer, ApprovalRecord, Journal, Pending, RunRecord};
use serde_json::{Value, json};

use super::item::{Kind, with};
use super::record::{self, Calls};
use super::translator::Translator;
use super::{Presenter, question};

/// The UI messages of one of the journal's runs, as JSON text: the user's, then the assistant's.
///
/// An unfinished answer is left out. The stream replays it from its start, and some clients would
/// append that replay to the stored text.
pub(crate) fn messages(presenter: &Presenter, journal: &Journal, run: &RunRecord) -> Vec<String> {
    let (pending, undelivered) = match run.is_open() {
        true => (journal.pending(), journal.waiting_messages()),
        false => Default::default(),
    };
    let mut messages = question::all(run, undelivered);
    if !run.is_open() || !pending.is_empty() {
        messages.push(answer(presenter, run, &pending).to_string());
    }
    messages
}

/// The assistant's message for a run that has ended or is suspended.
fn answer(presenter: &Presenter, run: &RunRecord, pending: &[Pending]) -> Value {
    let mut translator = Translator::replay(presenter.clone(), run, run.steps().len(), pending);
    translator.complete_message(run, pending);
    let mut parts = Parts::default();
    for (kind, chunks) in translator.into_chunks() {
        match kind {
            Kind::StepStart => parts.list.push(json!({"type": "step-start"})),
            Kind::Call(id) if parts.calls.contains_key(&id) => {}
            Kind::Call(_) | Kind::Content => chunks.into_iter().for_each(|it| parts.apply(it)),
            _ => {}
        }
    }
    let calls = Calls::of(run, pending);
    for (id, asked) in &calls.approvals {
        parts.answer(asked, calls.is_delegating(id));
    }
    let (_, metadata) = record::ending(run, &presenter.redaction);
    let message = json!({"id": run.id(), "role": "assistant", "metadata": metadata});
    with(message, "parts", Some(parts.list))
}

#[derive(Default)]
struct Parts {
    list: Vec<Value>,
    /// The position of each call's part, by the call's id.
    calls: HashMap<String, usize>,
    /// The position of each data part, by its type and id.
    data: HashMap<(String, String), usize>,
}

impl Parts {
    /// Folds one chunk into the parts. Deltas need no joining, because a replay sends each text and
    /// each input as a single delta.
    fn apply(&mut self, mut chunk: Value) {
        let kind = text(&chunk["type"]);
        match kind.split_once('-') {
            Some(("tool", change)) => self.change_call(change, chunk),
            Some((block, "delta")) => {
                let part = json!({"type": block, "state": "done"});
                self.list.push(with(part, "text", Some(chunk["delta"].take())));
            }
            Some(("data", _)) => {
                let key = (kind, text(&chunk["id"]));
                let position = *self.data.entry(key).or_insert(self.list.len());
                match self.list.get_mut(position) {
                    Some(part) => *part = chunk,
                    None => self.list.push(chunk),
                }
            }
            _ => self.list.push(chunk),
        }
    }

    fn change_call(&mut self, change: &str, chunk: Value) {
        let id = text(&chunk["toolCallId"]);
        if let Some(name) = chunk["toolName"].as_str().filter(|_| !self.calls.contains_key(&id)) {
            self.calls.insert(id.clone(), self.list.len());
            self.list.push(json!({"type": format!("tool-{name}"), "toolCallId": id}));
        }
        let (Some(Value::Object(part)), Value::Object(fields)) = (self.call(&id), chunk) else {
            return;
        };
        let state = if change == "approval-request" { "approval-requested" } else { change };
        part.insert("state".into(), state.into());
        // Mark every finished call as executed by the server, even a client tool, so that the
        // client does not post its result again.
        if change.starts_with("output-") {
            part.insert("providerExecuted".into(), true.into());
        }
        for (key, value) in fields {
            match &*key {
                "type" | "toolName" => None,
                "providerExecuted" if value == false => part.remove(&key),
                "approvalId" => part.insert("approval".into(), json!({"id": value})),
                "inputTextDelta" => {
                    let input = serde_json::from_str(&text(&value)).unwrap_or_default();
                    part.insert("input".into(), input)
                }
                _ => part.insert(key, value),
            };
        }
    }

    /// Adds a person's answer to the part of its call. No chunk carries it, because a live client
    /// writes its answer into the part itself.
    fn answer(&mut self, asked: &ApprovalRecord, is_running: bool) {
        let id = &asked.request.id;
        let approval = match &asked.answer {
            None => return,
            Some(Answer::Deny(reason)) => {
                with(json!({"id": id, "approved": false}), "reason", reason.as_deref())
            }
            Some(_) => json!({"id": id, "approved": true}),
        };
        let Some(Value::Object(part)) = self.call(&asked.request.tool_call_id) else {
            return;
        };
        part.insert("approval".into(), approval);
        let has_ended = part.get("state").is_some_and(|state| text(state).starts_with("output-"));
        // An approved client tool has no `providerExecuted` mark. It keeps its state, because it
        // now waits for its result.
        if !has_ended && !is_running && part.remove("providerExecuted").is_some() {
            part.insert("state".into(), "approval-responded".into());
        }
    }

    fn call(&mut self, id: &str) -> Option<&mut Value> {
        self.list.get_mut(*self.calls.get(id)?)
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
