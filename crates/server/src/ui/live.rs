//! The translation of a run's events as they happen.

use std::time::Duration;

use lariat_agent_loop::provider_core::{RawToolCall, ToolCall, ToolResult};
use lariat_agent_loop::{CallEvent, CallState, Event, File, StreamPart};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::item::{self, Kind};
use super::translator::Translator;

/// Every item is kept until the run ends, so a tool's reports are thinned out.
const PROGRESS_GAP: Duration = Duration::from_millis(250);

impl Translator {
    pub(crate) fn event(&mut self, event: Event) {
        match event {
            Event::StepStart { .. } => self.start_step(),
            Event::Warning { warning, .. } => self.transient("data-warning", json!(warning)),
            Event::TextDelta { id, delta, .. } => self.delta("text", &id, &delta),
            Event::ReasoningDelta { id, delta, .. } => self.delta("reasoning", &id, &delta),
            Event::ToolCall(call) => self.called(&call),
            Event::ToolState(event) => self.moved(*event),
            Event::StepEnd { .. } => {
                self.close_blocks();
                self.push(Kind::StepDone, &[]);
            }
            Event::StepRetracted { error, retry_in_ms, .. } => self.retract(match retry_in_ms {
                Some(_) => format!("{error} (the answer has been started again; reload to see it)"),
                None => error.to_string(),
            }),
            Event::Part(part) => self.part(*part),
            _ => {}
        }
    }

    fn part(&mut self, part: StreamPart) {
        match part {
            StreamPart::TextEnd { id, .. } => self.close_block("text", &id),
            StreamPart::ReasoningEnd { id, .. } => self.close_block("reasoning", &id),
            StreamPart::ToolInputStart { id, tool_name, provider_executed: false, .. }
                if self.calls.is_empty() =>
            {
                self.content(&[item::input_start(&id, &tool_name, true)]);
                self.calls.push(ToolCall::new(&*id, tool_name, json!({})).into());
                self.calls.iter_mut().for_each(|open| open.shown = true);
            }
            StreamPart::ToolInputDelta { id, delta, .. }
                if self.open_call(&id).is_some_and(|open| open.shown) =>
            {
                self.content(&[item::input_delta(&id, &delta)]);
            }
            StreamPart::ToolResult(result) if !result.preliminary => {
                self.end_call(&result.tool_call_id, &ToolResult::from(&result).output, true);
            }
            StreamPart::File { media_type, data, .. } => {
                self.content(&[item::file(&File::new(media_type, data))]);
            }
            StreamPart::Source(source) => self.content(item::source(&source).as_slice()),
            _ => {}
        }
    }

    fn called(&mut self, raw: &RawToolCall) {
        let call = ToolCall::from(raw);
        if let Some(announced) = self.open_call(&raw.tool_call_id) {
            announced.call = call.clone();
            self.introduce(&call);
        } else if raw.provider_executed {
            self.introduce(&call);
        } else {
            self.calls.push(call.into());
            if self.calls.len() == 1 {
                self.show(&raw.tool_call_id);
            }
        }
    }

    fn moved(&mut self, event: CallEvent) {
        let id = &event.tool_call_id;
        let Some(open) = self.open_call(id) else {
            return;
        };
        match &event.state {
            CallState::Scheduled => self.show(id),
            CallState::Progress { progress, .. } => {
                if open.last_progress.is_none_or(|last| last.elapsed() >= PROGRESS_GAP) {
                    open.last_progress = Some(Instant::now());
                    let data = item::with(json!(progress), "toolCallId", Some(&**id));
                    self.transient("data-progress", data);
                }
            }
            state => {
                if let Some(reply) = state.reply() {
                    open.artifacts = reply.artifacts;
                    self.end_call(id, &reply.output, true);
                }
            }
        }
    }

    fn retract(&mut self, error: String) {
        self.blocks.clear();
        self.calls.clear();
        // The next attempt may use the same ids.
        for id in self.ended_in_step.drain(..) {
            self.ended.remove(&id);
        }
        self.push(Kind::Retract, &[item::error(error)]);
    }

    pub(super) fn transient(&mut self, name: &str, data: Value) {
        self.push(Kind::Transient, &[json!({"type": name, "data": data, "transient": true})]);
    }
}
