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

/// Turns one run into the chunks of the UI message stream.
pub(crate) struct Translator {
    presenter: Presenter,
    chunks: Vec<(Kind, Vec<Value>)>,
    /// The blocks that have started and not ended.
    blocks: Vec<Block>,
    /// The current step's calls, except those that the provider runs.
    calls: Vec<OpenCall>,
    /// The tool of each call that has been introduced, by call id.
    tools: HashMap<String, String>,
    /// The calls whose result has gone out.
    ended: HashSet<String>,
    /// The ended calls of the current step, which a retraction would discard.
    ended_in_step: Vec<String>,
    /// The approvals that a person refused, by call id.
    denied: HashMap<String, Pending>,
    artifacts: Vec<Artifact>,
    /// The calls whose artifacts came from the journal. A journal that is read while another
    /// process drives the run can be ahead of that driver's events, which bring them again.
    pub(super) stored_calls: HashSet<String>,
    /// How many of `artifacts` went into `merged`.
    merged_from: usize,
    merged: Vec<Artifact>,
    shows_object: bool,
}

struct Block {
    /// `text` or `reasoning`.
    kind: &'static str,
    id: String,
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
            stored_calls: HashSet::new(),
            merged_from: 0,
            merged: Vec::new(),
            shows_object: false,
        }
    }

    /// Removes and returns the items rendered since the last call.
    pub(crate) fn take(&mut self) -> Vec<Item> {
        self.chunks.drain(..).map(|(kind, chunks)| Item::new(kind, &chunks)).collect()
    }

    pub(super) fn into_chunks(self) -> Vec<(Kind, Vec<Value>)> {
        self.chunks
    }

    /// Ends the stream.
    pub(crate) fn end(&mut self, run: &RunRecord, pending: &[Pending]) {
        self.complete_message(run, pending);
        if pending.is_empty() && !self.calls.is_empty() {
            self.end_unstored_calls(&Calls::of(run, pending));
            // End with an empty step. If the message ended in finished calls, the client would post
            // it again and again.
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
    pub(super) fn complete_message(&mut self, run: &RunRecord, pending: &[Pending]) {
        self.close_blocks();
        // Take results from the journal too, because a call that a crash or a cancel ended has no
        // event.
        let calls = Calls::of(run, pending);
        for (id, output) in calls.results_in_order() {
            self.end_call(id, output, false);
        }
        let (own, of_sub_agents): (Vec<_>, Vec<_>) =
            pending.iter().partition(|it| it.path.is_empty());
        own.into_iter().for_each(|pending| self.ask(pending));
        // A client posts its answers only when no call of the last step is unfinished, and the
        // call to a sub-agent is. So the requests of sub-agents get a step of their own.
        if !of_sub_agents.is_empty() {
            self.push(Kind::StepStart, []);
        }
        of_sub_agents.into_iter().for_each(|pending| self.ask(pending));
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
        // Clear the object explicitly: its part may belong to an earlier step, which a reset leaves
        // alone.
        self.object(Value::Null);
    }

    /// Appends to a text or reasoning block. The block opens only with its first text, so that a
    /// step that fails before then has nothing to retract.
    pub(super) fn delta(&mut self, kind: &'static str, id: &str, delta: &str) {
        if delta.is_empty() {
            return;
        }
        if !self.blocks.iter().any(|block| block.kind == kind && block.id == id) {
            self.blocks.push(Block { kind, id: id.to_owned() });
            let closer = item::event(&block_edge(kind, "end", id));
            self.push(Kind::Opens(closer), [block_edge(kind, "start", id)]);
        }
        self.content(json!({"type": format!("{kind}-delta"), "id": id, "delta": delta}));
    }

    pub(super) fn close_block(&mut self, kind: &str, id: &str) {
        if let Some(at) = self.blocks.iter().position(|block| block.kind == kind && block.id == id)
        {
            self.blocks.remove(at);
            self.push(Kind::Closes, [block_edge(kind, "end", id)]);
        }
    }

    pub(super) fn close_blocks(&mut self) {
        for Block { kind, id } in std::mem::take(&mut self.blocks) {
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
