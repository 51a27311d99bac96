//! Anthropic's Messages API, which opens and closes a block for each text and each tool call.

use bench_job::Protocol;
use serde_json::{Value, json};

use super::{Call, INPUT_TOKENS, Writer, named_event};

#[derive(Default)]
pub(super) struct Anthropic {
    /// Written and not yet returned.
    events: Vec<String>,
    /// The index of the open block, or else of the next one.
    index: usize,
    is_in_text: bool,
    has_calls: bool,
    tokens: usize,
}

impl Anthropic {
    pub(super) fn new(number: usize) -> Self {
        let mut writer = Self::default();
        let message = json!({
            "model": Protocol::Anthropic.model(),
            "id": format!("msg_{number:024}"),
            "type": "message",
            "role": "assistant",
            "content": [],
            "stop_reason": null,
            "stop_sequence": null,
            "usage": {
                "input_tokens": INPUT_TOKENS,
                "cache_creation_input_tokens": 0,
                "cache_read_input_tokens": 0,
                "cache_creation": { "ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 0 },
                "output_tokens": 1,
                "service_tier": "standard",
            },
        });
        writer.emit(json!({ "type": "message_start", "message": message }));
        writer
    }

    fn emit(&mut self, data: Value) {
        self.events.push(named_event(&data));
    }

    fn start_block(&mut self, block: Value) {
        let index = self.index;
        self.emit(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        if index == 0 {
            self.emit(json!({ "type": "ping" }));
        }
    }

    fn delta(&mut self, delta: Value) {
        self.tokens += 1;
        self.emit(json!({ "type": "content_block_delta", "index": self.index, "delta": delta }));
    }

    fn stop_block(&mut self) {
        self.emit(json!({ "type": "content_block_stop", "index": self.index }));
        self.index += 1;
    }

    fn end_text(&mut self) {
        if std::mem::take(&mut self.is_in_text) {
            self.stop_block();
        }
    }
}

impl Writer for Anthropic {
    fn text(&mut self, text: &str) -> Vec<String> {
        if !self.is_in_text {
            self.is_in_text = true;
            self.start_block(json!({ "type": "text", "text": "" }));
        }
        self.delta(json!({ "type": "text_delta", "text": text }));
        std::mem::take(&mut self.events)
    }

    fn call(&mut self, call: &Call) -> Vec<String> {
        self.end_text();
        self.has_calls = true;
        let id = format!("toolu_{:024}", call.number);
        self.start_block(json!({ "type": "tool_use", "id": id, "name": call.name, "input": {} }));
        // The service begins every input with an empty delta.
        for delta in [String::new()].into_iter().chain(call.argument_deltas()) {
            self.delta(json!({ "type": "input_json_delta", "partial_json": delta }));
        }
        self.stop_block();
        std::mem::take(&mut self.events)
    }

    fn finish(&mut self) -> Vec<String> {
        self.end_text();
        let reason = if self.has_calls { "tool_use" } else { "end_turn" };
        self.emit(json!({
            "type": "message_delta",
            "delta": { "stop_reason": reason, "stop_sequence": null },
            "usage": {
                "input_tokens": INPUT_TOKENS,
                "cache_creation_input_tokens": 0,
                "cache_read_input_tokens": 0,
                "output_tokens": self.tokens,
            },
        }));
        self.emit(json!({ "type": "message_stop" }));
        std::mem::take(&mut self.events)
    }
}
