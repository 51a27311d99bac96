//! OpenAI's Chat Completions. No event marks the end of a tool call.

use bench_job::Protocol;
use serde_json::{Value, json};

use super::{CREATED, Call, INPUT_TOKENS, Writer, obfuscation};

pub(super) struct ChatCompletions {
    id: String,
    tokens: usize,
    calls: usize,
}

impl ChatCompletions {
    pub(super) fn new(number: usize) -> Self {
        Self { id: format!("chatcmpl-{number:029}"), tokens: 0, calls: 0 }
    }

    /// The chunk that names the role, if the reply has not begun.
    fn begin(&self) -> Vec<String> {
        let role =
            || self.delta(json!({ "role": "assistant", "content": "", "refusal": null }), "");
        Vec::from_iter((self.tokens == 0).then(role))
    }

    fn delta(&self, delta: Value, text: &str) -> String {
        let choice = json!({ "index": 0, "delta": delta, "logprobs": null, "finish_reason": null });
        self.chunk(json!([choice]), Value::Null, text)
    }

    fn chunk(&self, choices: Value, usage: Value, text: &str) -> String {
        let data = json!({
            "id": self.id,
            "object": "chat.completion.chunk",
            "created": CREATED,
            "model": Protocol::OpenAi.model(),
            "service_tier": "default",
            "system_fingerprint": "fp_5c1e7a90b3",
            "choices": choices,
            "usage": usage,
            "obfuscation": obfuscation(text),
        });
        format!("data: {data}\n\n")
    }
}

impl Writer for ChatCompletions {
    fn text(&mut self, text: &str) -> Vec<String> {
        let mut events = self.begin();
        events.push(self.delta(json!({ "content": text }), text));
        self.tokens += 1;
        events
    }

    fn call(&mut self, call: &Call) -> Vec<String> {
        let mut events = self.begin();
        let opening = json!({
            "index": self.calls,
            "id": format!("call_{:024}", call.number),
            "type": "function",
            "function": { "name": call.name, "arguments": "" },
        });
        events.push(self.delta(json!({ "tool_calls": [opening] }), ""));
        for delta in call.argument_deltas() {
            let piece = json!({ "index": self.calls, "function": { "arguments": delta } });
            events.push(self.delta(json!({ "tool_calls": [piece] }), &delta));
            self.tokens += 1;
        }
        self.calls += 1;
        events
    }

    fn finish(&mut self) -> Vec<String> {
        let reason = if self.calls > 0 { "tool_calls" } else { "stop" };
        let choice = json!({ "index": 0, "delta": {}, "logprobs": null, "finish_reason": reason });
        let usage = json!({
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": self.tokens,
            "total_tokens": INPUT_TOKENS + self.tokens,
            "prompt_tokens_details": { "cached_tokens": 0, "audio_tokens": 0 },
            "completion_tokens_details": {
                "reasoning_tokens": 0,
                "audio_tokens": 0,
                "accepted_prediction_tokens": 0,
                "rejected_prediction_tokens": 0,
            },
        });
        vec![
            self.chunk(json!([choice]), Value::Null, ""),
            self.chunk(json!([]), usage, ""),
            "data: [DONE]\n\n".into(),
        ]
    }
}
