//! Feeds a translator with a run's events as they happen.

use lariat_agent_loop::provider_core::{ToolCall, ToolResult};
use lariat_agent_loop::{CallEvent, CallState, Event, File, StreamPart};

use super::translator::Translator;

impl Translator {
    pub(crate) fn event(&mut self, event: Event) {
        match event {
            Event::StepStart { .. } => self.start_step(),
            Event::Warning { warning, .. } => self.warning(&warning),
            Event::TextDelta { id, delta, .. } => self.delta("text", &id, &delta),
            Event::ReasoningDelta { id, delta, .. } => self.delta("reasoning", &id, &delta),
            Event::PartialObject { value, .. } => self.object(value),
            Event::ToolCall(call) if call.provider_executed => {
                self.introduce(&ToolCall::from(&*call));
            }
            Event::ToolCall(call) => self.add_call(ToolCall::from(&*call)),
            Event::ToolState(event) => self.call_state_changed(&event),
            Event::StepEnd { .. } => self.end_step(),
            Event::StepRetracted { error, retry_in_ms, .. } => {
                self.retract(&error, retry_in_ms.is_some());
            }
            Event::Part(part) => self.part(*part),
            _ => {}
        }
    }

    fn part(&mut self, part: StreamPart) {
        match part {
            StreamPart::TextEnd { id, .. } => self.close_block("text", &id),
            StreamPart::ReasoningEnd { id, .. } => self.close_block("reasoning", &id),
            StreamPart::ToolInputStart { id, tool_name, provider_executed: false, .. } => {
                self.start_input(&id, &tool_name);
            }
            StreamPart::ToolInputDelta { id, delta, .. } => self.input_delta(&id, &delta),
            StreamPart::ToolResult(result) if !result.preliminary => {
                self.end_call(&result.tool_call_id, &ToolResult::from(&result).output, true);
            }
            StreamPart::File { media_type, data, .. } => self.file(&File::new(media_type, data)),
            StreamPart::Source(source) => self.source(&source),
            _ => {}
        }
    }

    fn call_state_changed(&mut self, event: &CallEvent) {
        let id = &event.tool_call_id;
        match &event.state {
            CallState::Scheduled => self.show(id),
            CallState::Progress { progress, .. } => self.progress(id, progress),
            state => {
                if let Some(reply) = state.reply() {
                    self.reply(id, reply);
                }
            }
        }
    }
}
