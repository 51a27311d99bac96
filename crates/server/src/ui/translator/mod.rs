//! Renders a run as chunks: its steps and their content here, and its tool calls in `calls`.

mod calls;

use std::collections::{HashMap, HashSet};

use lariat_agent_loop::provider_core::{File, Source, Warning};
use lariat_agent_loop::{Artifact, Pending, RunRecord};
use serde_json::{Value, json};

use self::calls::OpenCall;
use super::Presenter;
use super::item::{self, Item, Kind};
use super::record::{self, Calls, Ending};
use crate::Error;

pub(crate) struct Translator {
    presenter: Presenter,
    chunks: Vec<(Kind, Vec<Value>)>,
    /// The open blocks: `text` or `reasoning`, and the id.
    blocks: Vec<(&'static str, String)>,
    /// The calls of the step in hand that are not the provider's own.
    calls: Vec<OpenCall>,
    /// The tool of each call that has been introduced, by call id.
    tools: HashMap<String, String>,
    /// The calls whose result has gone out.
    ended: HashSet<String>,
    /// Those of them that a retraction would take back.
    ended_in_step: Vec<String>,
    /// The approvals that a person refused, by call id.
    denied: HashMap<String, Pending>,
    artifacts: Vec<Artifact>,
    /// How many of them `merged` was made from.
    merged_from: usize,
    merged: Vec<Artifact>,
    shows_object: bool,
}

impl Translator {
    pub(super) fn new(presenter: Presenter, denied: HashMap<String, Pending>) -> Self {
        Self {
            presenter,
            chunks: Vec::new(),
            blocks: Vec::new(),
            calls: Vec::new(),
            tools: HashMap::new(),
            ended: HashSet::new(),
            ended_in_step: Vec::new(),
            denied,
            artifacts: Vec::new(),
            merged_from: 0,
            merged: Vec::new(),
            shows_object: false,
        }
    }

    /// The items made since this was last asked.
    pub(crate) fn take(&mut self) -> Vec<Item> {
        self.chunks.drain(..).map(|(kind, chunks)| Item::new(kind, &chunks)).collect()
    }

    pub(super) fn into_chunks(self) -> Vec<(Kind, Vec<Value>)> {
        self.chunks
    }

    /// Ends the stream.
    pub(crate) fn end(&mut self, run: &RunRecord, pending: &[Pending]) {
        self.settle(run, pending);
        if pending.is_empty() && !self.calls.is_empty() {
            self.end_unstored_calls(&Calls::of(run, pending));
            // A message that ends in answered calls would make the client post it again and again.
            self.push(Kind::StepStart, []);
        }
        let (ending, metadata) = record::ending(run, &self.presenter.redaction);
        let noted = json!({"type": "message-metadata", "messageMetadata": metadata});
        match ending {
            Ending::Finish(reason) => self.push(
                Kind::End,
                [json!({"type": "finish", "finishReason": reason, "messageMetadata": metadata})],
            ),
            Ending::Abort => self.push(Kind::End, [noted, json!({"type": "abort"})]),
            Ending::Error(text) => self.push(Kind::End, [noted, item::error(text)]),
        }
    }

    /// Completes the message of a run that has ended or is suspended. Approvals and client tools
    /// go out only here: until the run is stored as suspended, an answer to them would be refused.
    pub(super) fn settle(&mut self, run: &RunRecord, pending: &[Pending]) {
        self.close_blocks();
        // No event tells of a call that a crash or a cancel ended.
        let calls = Calls::of(run, pending);
        for (id, output) in calls.results_in_order() {
            self.end_call(id, output, false);
        }
        let (own, below): (Vec<_>, Vec<_>) = pending.iter().partition(|it| it.path.is_empty());
        own.into_iter().for_each(|pending| self.ask(pending));
        // A client posts its answers only when no call of the last step is unfinished, and the
        // call to a sub-agent is. So the requests of sub-agents get a step of their own.
        if !below.is_empty() {
            self.push(Kind::StepStart, []);
        }
        below.into_iter().for_each(|pending| self.ask(pending));
        let agent = self.presenter.agent.as_ref();
        if let Some(object) = agent.map_or_else(|| run.noted_object(), |it| it.object_of(run)) {
            self.object(object);
        }
        self.set_artifacts(run.artifacts());
        self.show_artifacts();
    }

    pub(super) fn start_step(&mut self) {
        self.close_calls();
        self.show_artifacts();
        self.object(Value::Null);
        self.push(Kind::StepStart, []);
    }

    /// The step is stored. Its calls may still be running.
    pub(super) fn end_step(&mut self) {
        self.close_blocks();
        self.push(Kind::StepDone, []);
    }

    pub(super) fn retract(&mut self, error: &Error, is_tried_again: bool) {
        self.blocks.clear();
        self.retract_calls();
        let mut text = self.presenter.error(error);
        if is_tried_again {
            text.push_str(" (the answer has been started again; reload to see it)");
        }
        self.push(Kind::Retract, [item::error(text)]);
        // The object's part may belong to an earlier step, and then outlives the retraction.
        self.object(Value::Null);
    }

    /// A block opens with its first text, so that an empty one leaves nothing to take back.
    pub(super) fn delta(&mut self, kind: &'static str, id: &str, delta: &str) {
        if delta.is_empty() {
            return;
        }
        if !self.blocks.iter().any(|block| block.0 == kind && block.1 == id) {
            self.blocks.push((kind, id.to_owned()));
            let closer = item::event(&block_edge(kind, "end", id));
            self.push(Kind::Opens(closer), [block_edge(kind, "start", id)]);
        }
        self.content(json!({"type": format!("{kind}-delta"), "id": id, "delta": delta}));
    }

    pub(super) fn close_block(&mut self, kind: &str, id: &str) {
        if let Some(at) = self.blocks.iter().position(|block| block.0 == kind && block.1 == id) {
            self.blocks.remove(at);
            self.push(Kind::Closes, [block_edge(kind, "end", id)]);
        }
    }

    pub(super) fn close_blocks(&mut self) {
        for (kind, id) in std::mem::take(&mut self.blocks) {
            self.push(Kind::Closes, [block_edge(kind, "end", &id)]);
        }
    }

    pub(super) fn file(&mut self, file: &File) {
        self.content(item::file(file));
    }

    pub(super) fn source(&mut self, source: &Source) {
        if let Some(chunk) = item::source(source) {
            self.content(chunk);
        }
    }

    /// Shows the value of a typed run so far. Null takes back the one that is shown.
    pub(super) fn object(&mut self, value: Value) {
        let was_shown = std::mem::replace(&mut self.shows_object, !value.is_null());
        if was_shown || self.shows_object {
            let part = json!({"type": "data-object", "id": "object"});
            self.content(item::with(part, "data", Some(value)));
        }
    }

    pub(super) fn warning(&mut self, warning: &Warning) {
        if !self.presenter.redaction.hides_errors() {
            self.transient("data-warning", &json!(warning));
        }
    }

    /// Replaces the artifacts so far with all that the run has stored.
    pub(super) fn set_artifacts(&mut self, artifacts: &[Artifact]) {
        (self.artifacts, self.merged_from) = (artifacts.to_vec(), 0);
    }

    fn show_artifacts(&mut self) {
        self.artifacts.retain(|artifact| self.presenter.redaction.shows_artifact(artifact));
        if self.merged_from == self.artifacts.len() {
            return;
        }
        let merged = self.presenter.collector.collect(&self.artifacts).artifacts;
        for (position, artifact) in merged.iter().enumerate() {
            if self.merged.get(position) != Some(artifact) {
                self.content(item::artifact(position, artifact));
            }
        }
        (self.merged, self.merged_from) = (merged, self.artifacts.len());
    }

    fn transient(&mut self, name: &str, data: &Value) {
        self.push(Kind::Transient, [json!({"type": name, "data": data, "transient": true})]);
    }

    fn content(&mut self, chunk: Value) {
        self.push(Kind::Content, [chunk]);
    }

    fn push(&mut self, kind: Kind, chunks: impl IntoIterator<Item = Value>) {
        self.chunks.push((kind, chunks.into_iter().collect()));
    }
}

fn block_edge(kind: &str, edge: &str, id: &str) -> Value {
    json!({"type": format!("{kind}-{edge}"), "id": id})
}
