//! Renders tool calls. Every input and result passes the redaction here.

use std::time::Duration;

use lariat_agent_loop::provider_core::ToolCall;
use lariat_agent_loop::tools::Progress;
use lariat_agent_loop::{Artifact, Pending, ToolOutput, ToolReply};
use serde_json::json;
use tokio::time::Instant;

use super::Translator;
use crate::ui::item::{self, Kind};
use crate::ui::record::Calls;

/// The least time between two progress reports of one call. Reports are throttled because the feed
/// keeps every item until the run ends.
const PROGRESS_GAP: Duration = Duration::from_millis(250);

/// A tool call of the current step.
///
/// Only a step's first call is shown before it is scheduled. A client posts its answers only when
/// no call of the step is unfinished, so a shown call that is queued behind another's approval
/// would keep the client from ever posting that approval.
pub(super) struct OpenCall {
    call: ToolCall,
    shown: bool,
    artifacts: Vec<Artifact>,
    last_progress: Option<Instant>,
}

impl OpenCall {
    fn new(call: ToolCall, shown: bool) -> Self {
        Self { call, shown, artifacts: Vec::new(), last_progress: None }
    }
}

impl Translator {
    /// The model has begun to write a call.
    pub(in crate::ui) fn start_input(&mut self, id: &str, tool: &str) {
        if self.calls.is_empty() {
            self.content(item::input_start(id, tool, true));
            self.calls.push(OpenCall::new(ToolCall::new(id, tool, json!({})), true));
        }
    }

    pub(in crate::ui) fn input_delta(&mut self, id: &str, delta: &str) {
        // The redaction hook needs the whole input, so no deltas are sent when it is set.
        if self.is_shown(id) && !self.presenter.redaction.hides_inputs() {
            self.content(item::input_delta(id, delta));
        }
    }

    /// The model has written a whole call to one of the agent's tools.
    pub(in crate::ui) fn add_call(&mut self, call: ToolCall) {
        let is_first = self.calls.is_empty();
        if is_first || self.is_shown(&call.tool_call_id) {
            self.introduce(&call);
        }
        match self.open_call(&call.tool_call_id) {
            Some(announced) => announced.call = call,
            None => self.calls.push(OpenCall::new(call, is_first)),
        }
    }

    pub(in crate::ui) fn is_shown(&self, id: &str) -> bool {
        self.calls.iter().any(|open| open.shown && open.call.tool_call_id == id)
    }

    pub(in crate::ui) fn is_denied(&self, id: &str) -> bool {
        self.denied.contains_key(id)
    }

    /// Shows a call of this step, unless it is shown already.
    pub(in crate::ui) fn show(&mut self, id: &str) {
        if let Some(open) = self.open_call(id).filter(|open| !open.shown) {
            open.shown = true;
            let call = open.call.clone();
            self.introduce(&call);
        }
    }

    /// Sends a call with its whole input, which creates its part in the client's message.
    pub(in crate::ui) fn introduce(&mut self, call: &ToolCall) {
        let ToolCall { tool_call_id: id, tool_name: tool, input, .. } = call;
        let chunk = item::call(id, tool, &self.presenter.redaction.shown_input(tool, input), true);
        let request = self.denied.get(id).map(item::approval_request);
        self.tools.insert(id.clone(), tool.clone());
        self.push(Kind::Call(id.clone()), [chunk].into_iter().chain(request));
    }

    /// Shows what an approval is about.
    pub(in crate::ui) fn details(&mut self, request: &Pending) {
        self.content(item::approval(&self.presenter.redaction.shown_request(request)));
    }

    /// Asks the client for an approval, or for the result of a client tool.
    pub(super) fn ask(&mut self, pending: &Pending) {
        let pending = &self.presenter.redaction.shown_request(pending);
        let Pending { tool_call_id: id, tool_name: tool, input, .. } = pending;
        self.show(id);
        if pending.approval.is_none() {
            return self.content(item::call(id, tool, input, false));
        }
        // Early releases of version 6 never post an approval for a call marked as the server's.
        // Streaming its input again takes the mark off without firing `onToolCall`.
        let chunks = [
            item::input_start(id, tool, false),
            item::input_delta(id, &input.to_string()),
            item::approval(pending),
            item::approval_request(pending),
        ];
        self.push(Kind::Content, chunks);
    }

    pub(in crate::ui) fn progress(&mut self, id: &str, progress: &Progress) {
        if let Some(open) = self.open_call(id)
            && open.last_progress.is_none_or(|last| last.elapsed() >= PROGRESS_GAP)
        {
            open.last_progress = Some(Instant::now());
            self.transient("data-progress", &item::with(json!(progress), "toolCallId", Some(id)));
        }
    }

    /// Sends the result of a call of this step. Its artifacts are held until the step's end, so
    /// that they appear in the order of the calls.
    pub(in crate::ui) fn reply(&mut self, id: &str, reply: ToolReply) {
        let is_stored = self.stored_calls.contains(id);
        if let Some(open) = self.open_call(id) {
            open.artifacts = if is_stored { Vec::new() } else { reply.artifacts };
            self.end_call(id, &reply.output, true);
        }
    }

    pub(in crate::ui) fn end_call(&mut self, id: &str, output: &ToolOutput, ran_here: bool) {
        if !self.ended.insert(id.to_owned()) {
            return;
        }
        self.ended_in_step.push(id.to_owned());
        self.show(id);
        // The client's `output-denied` state needs an approval, so it is used only when a person
        // refused. A policy's refusal is shown as an error.
        if self.is_denied(id) {
            return self.content(json!({"type": "tool-output-denied", "toolCallId": id}));
        }
        let tool = self.tools.get(id).map_or("", String::as_str);
        let chunk = item::output(id, &self.presenter.redaction.shown_result(tool, output));
        self.content(item::with(chunk, "providerExecuted", ran_here.then_some(true)));
    }

    /// Ends the calls that were shown as part of a step that was never stored.
    pub(super) fn end_unstored_calls(&mut self, stored: &Calls<'_>) {
        let shown = self.calls.iter().filter(|open| open.shown);
        let ids: Vec<_> = shown.map(|open| open.call.tool_call_id.clone()).collect();
        for id in ids.iter().filter(|id| !stored.has_begun(id)) {
            self.end_call(id, &ToolOutput::error_text("The call was not run."), false);
        }
    }

    pub(super) fn close_calls(&mut self) {
        for open in std::mem::take(&mut self.calls) {
            if !open.shown {
                self.introduce(&open.call);
            }
            self.artifacts.extend(open.artifacts);
        }
        self.ended_in_step.clear();
    }

    pub(super) fn retract_calls(&mut self) {
        self.calls.clear();
        // The next attempt may use the same ids.
        for id in self.ended_in_step.drain(..) {
            self.ended.remove(&id);
        }
    }

    fn open_call(&mut self, id: &str) -> Option<&mut OpenCall> {
        self.calls.iter_mut().find(|open| open.call.tool_call_id == id)
    }
}
