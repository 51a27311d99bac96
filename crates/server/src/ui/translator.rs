//! Turns a run into items: what its journal holds, then its events, then its ending.

use std::collections::{HashMap, HashSet};

use lariat_agent_loop::provider_core::{Content, ToolCall, Warning};
use lariat_agent_loop::{Answer, Artifact, Message, Pending, RunRecord, ToolOutput};
use lariat_artifacts::Collector;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::item::{self, DONE, Item, Kind};
use super::record::{self, Calls, Ending};
use crate::notes;

pub(crate) struct Translator {
    items: Vec<Item>,
    collector: Collector,
    /// The open blocks: `text` or `reasoning`, and the id.
    pub(super) blocks: Vec<(&'static str, String)>,
    /// The calls of the step in hand that are not the provider's own.
    pub(super) calls: Vec<OpenCall>,
    /// The calls whose result has gone out.
    pub(super) ended: HashSet<String>,
    /// Those of them that a retraction would take back.
    pub(super) ended_in_step: Vec<String>,
    /// The approvals that a person refused, by call id.
    denied: HashMap<String, Pending>,
    artifacts: Vec<Artifact>,
    /// How many of them `merged` was made from.
    merged_from: usize,
    merged: Vec<Artifact>,
}

/// A client posts its answers only when no call of the step is unfinished, and a call can wait
/// behind another's approval. So only a step's first call is shown before it has its turn.
pub(super) struct OpenCall {
    pub(super) call: ToolCall,
    pub(super) shown: bool,
    pub(super) artifacts: Vec<Artifact>,
    pub(super) last_progress: Option<Instant>,
}

impl From<ToolCall> for OpenCall {
    fn from(call: ToolCall) -> Self {
        Self { call, shown: false, artifacts: Vec::new(), last_progress: None }
    }
}

impl Translator {
    /// Starts with the first `steps` steps that `run` has stored.
    pub(super) fn new(run: &RunRecord, steps: usize, collector: Collector) -> Self {
        let refused =
            run.approvals().iter().filter(|asked| matches!(asked.answer, Some(Answer::Deny(_))));
        let mut translator = Self {
            items: Vec::new(),
            collector,
            blocks: Vec::new(),
            calls: Vec::new(),
            ended: HashSet::new(),
            ended_in_step: Vec::new(),
            denied: refused
                .map(|asked| (asked.request.tool_call_id.clone(), asked.request.clone()))
                .collect(),
            artifacts: Vec::new(),
            merged_from: 0,
            merged: Vec::new(),
        };
        if let Some(warning) = notes::warning(run) {
            translator.transient("data-warning", json!(Warning::other(warning)));
        }
        let calls = Calls::of(run);
        for step in run.steps().iter().take(steps) {
            translator.start_step();
            translator.replay_message(&step.message, &calls);
            translator.content(&step.sources.iter().filter_map(item::source).collect::<Vec<_>>());
            translator.push(Kind::StepDone, &[]);
            translator.replay_calls(&step.message, &calls);
        }
        if let Some(message) = record::interrupted(run) {
            translator.start_step();
            translator.replay_message(message, &calls);
        }
        translator.artifacts = run.artifacts().to_vec();
        translator
    }

    /// The items made since this was last asked.
    pub(crate) fn take(&mut self) -> Vec<Item> {
        std::mem::take(&mut self.items)
    }

    /// Ends the stream. Approvals and client tools go out only here: until the run is stored as
    /// suspended, an answer to them would be refused.
    pub(crate) fn end(&mut self, run: &RunRecord, pending: &[Pending]) {
        self.close_blocks();
        // No event tells of a call that a crash or a cancel ended.
        let calls = Calls::of(run);
        for result in run.messages().iter().flat_map(Message::tool_results) {
            self.end_call(&result.tool_call_id, &result.output, false);
        }
        let (own, below): (Vec<_>, Vec<_>) = pending.iter().partition(|it| it.path.is_empty());
        own.into_iter().for_each(|pending| self.ask(pending));
        // A client posts its answers only when no call of the last step is unfinished, and the
        // call to a sub-agent is. So the requests of sub-agents get a step of their own.
        if !below.is_empty() {
            self.push(Kind::StepStart, &[]);
        }
        below.into_iter().for_each(|pending| self.ask(pending));
        self.calls.iter_mut().for_each(|open| open.artifacts.clear());
        (self.artifacts, self.merged_from) = (run.artifacts().to_vec(), 0);
        self.show_artifacts();
        if pending.is_empty() && !self.calls.is_empty() {
            let unstored =
                |open: &&OpenCall| open.shown && !calls.has_news_of(&open.call.tool_call_id);
            let cut: Vec<_> =
                self.calls.iter().filter(unstored).map(|open| open.call.clone()).collect();
            for call in cut {
                self.end_call(
                    &call.tool_call_id,
                    &ToolOutput::error_text("The call was not run."),
                    false,
                );
            }
            // A message that ends in answered calls would make the client post it again and again.
            self.push(Kind::StepStart, &[]);
        }
        let (ending, metadata) = record::ending(run);
        let noted = json!({"type": "message-metadata", "messageMetadata": metadata});
        let chunks = match ending {
            Ending::Finish(reason) => {
                vec![json!({"type": "finish", "finishReason": reason, "messageMetadata": metadata})]
            }
            Ending::Abort => vec![noted, json!({"type": "abort"})],
            Ending::Error(text) => vec![noted, item::error(text)],
        };
        let events: String = chunks.iter().map(item::event).chain([DONE.to_owned()]).collect();
        self.items.push(Item { kind: Kind::End, events: events.into() });
    }

    fn replay_message(&mut self, message: &Message, calls: &Calls<'_>) {
        for (position, content) in message.content().iter().enumerate() {
            match content {
                Content::Text(piece) => self.delta("text", &position.to_string(), &piece.text),
                Content::Reasoning(piece) => {
                    self.delta("reasoning", &position.to_string(), &piece.text)
                }
                Content::File(file) => self.content(&[item::file(file)]),
                Content::ToolCall(call) if call.provider_executed => self.introduce(call),
                Content::ToolCall(call) => {
                    let is_due = self.calls.is_empty() || calls.has_news_of(&call.tool_call_id);
                    self.calls.push(calls.as_shown(call).into());
                    if is_due {
                        self.show(&call.tool_call_id);
                    }
                }
                Content::ToolResult(result) => {
                    self.end_call(&result.tool_call_id, &result.output, false)
                }
                _ => {}
            }
            self.close_blocks();
        }
    }

    /// A client that has the step itself joins here, so its calls are introduced once more.
    fn replay_calls(&mut self, message: &Message, calls: &Calls<'_>) {
        for call in record::all_calls(message) {
            let id = &*call.tool_call_id;
            let is_due = match call.provider_executed {
                true => calls.approvals.contains_key(id),
                false => calls.has_news_of(id) || self.open_call(id).is_some_and(|open| open.shown),
            };
            if !is_due {
                continue;
            }
            self.introduce(&calls.as_shown(call));
            if let Some(asked) = calls.approvals.get(id) {
                self.content(&[item::approval(&asked.request)]);
            }
            if let Some(output) = calls.results.get(id) {
                self.end_call(id, output, false);
            } else if call.provider_executed && self.denied.contains_key(id) {
                // A provider gives no result for a call that it was not allowed to run.
                self.end_call(id, &ToolOutput::error_text("The call was denied."), false);
            }
        }
        for request in calls.answered_below(message) {
            self.introduce(&record::call_of(request));
            self.content(&[item::approval(request)]);
            self.end_call(&request.tool_call_id, &record::approved(), true);
        }
    }

    fn ask(&mut self, pending: &Pending) {
        let Pending { tool_call_id: id, tool_name: name, input, .. } = pending;
        self.show(id);
        if pending.approval.is_none() {
            return self.content(&[item::call(&record::call_of(pending), false)]);
        }
        // Early releases of version 6 never post an approval for a call marked as the server's.
        // Streaming its input again takes the mark off without firing `onToolCall`.
        self.content(&[
            item::input_start(id, name, false),
            item::input_delta(id, &input.to_string()),
            item::approval(pending),
            item::approval_request(pending),
        ]);
    }

    pub(super) fn start_step(&mut self) {
        for open in std::mem::take(&mut self.calls) {
            if !open.shown {
                self.introduce(&open.call);
            }
            self.artifacts.extend(open.artifacts);
        }
        self.show_artifacts();
        self.ended_in_step.clear();
        self.push(Kind::StepStart, &[]);
    }

    fn show_artifacts(&mut self) {
        if self.merged_from == self.artifacts.len() {
            return;
        }
        let merged = self.collector.collect(&self.artifacts).artifacts;
        for (position, artifact) in merged.iter().enumerate() {
            if self.merged.get(position) != Some(artifact) {
                self.content(&[item::artifact(position, artifact)]);
            }
        }
        (self.merged, self.merged_from) = (merged, self.artifacts.len());
    }

    pub(super) fn open_call(&mut self, id: &str) -> Option<&mut OpenCall> {
        self.calls.iter_mut().find(|open| open.call.tool_call_id == id)
    }

    pub(super) fn show(&mut self, id: &str) {
        if let Some(open) = self.open_call(id).filter(|open| !open.shown) {
            open.shown = true;
            let call = open.call.clone();
            self.introduce(&call);
        }
    }

    pub(super) fn introduce(&mut self, call: &ToolCall) {
        let request = self.denied.get(&call.tool_call_id).map(item::approval_request);
        let chunks: Vec<_> = [item::call(call, true)].into_iter().chain(request).collect();
        self.push(Kind::Call(call.tool_call_id.clone()), &chunks);
    }

    pub(super) fn end_call(&mut self, id: &str, output: &ToolOutput, ran_here: bool) {
        if !self.ended.insert(id.to_owned()) {
            return;
        }
        self.ended_in_step.push(id.to_owned());
        self.show(id);
        // The client's `output-denied` belongs to an approval, so a policy's refusal is an error.
        if self.denied.contains_key(id) {
            return self.content(&[json!({"type": "tool-output-denied", "toolCallId": id})]);
        }
        let (state, field, value) = item::ending(output);
        let chunk = json!({"type": format!("tool-{state}"), "toolCallId": id, field: value});
        self.content(&[item::with(chunk, "providerExecuted", ran_here.then_some(true))]);
    }

    /// A block opens with its first text, so that an empty one leaves nothing to take back.
    pub(super) fn delta(&mut self, kind: &'static str, id: &str, delta: &str) {
        if delta.is_empty() {
            return;
        }
        if !self.blocks.iter().any(|block| block.0 == kind && block.1 == id) {
            self.blocks.push((kind, id.to_owned()));
            let closer = item::event(&block_edge(kind, "end", id));
            self.push(Kind::Opens(closer), &[block_edge(kind, "start", id)]);
        }
        self.content(&[json!({"type": format!("{kind}-delta"), "id": id, "delta": delta})]);
    }

    pub(super) fn close_block(&mut self, kind: &str, id: &str) {
        if let Some(at) = self.blocks.iter().position(|block| block.0 == kind && block.1 == id) {
            self.blocks.remove(at);
            self.push(Kind::Closes, &[block_edge(kind, "end", id)]);
        }
    }

    pub(super) fn close_blocks(&mut self) {
        for (kind, id) in std::mem::take(&mut self.blocks) {
            self.push(Kind::Closes, &[block_edge(kind, "end", &id)]);
        }
    }

    pub(super) fn content(&mut self, chunks: &[Value]) {
        if !chunks.is_empty() {
            self.push(Kind::Content, chunks);
        }
    }

    pub(super) fn push(&mut self, kind: Kind, chunks: &[Value]) {
        self.items.push(Item::new(kind, chunks));
    }
}

fn block_edge(kind: &str, edge: &str, id: &str) -> Value {
    json!({"type": format!("{kind}-{edge}"), "id": id})
}
