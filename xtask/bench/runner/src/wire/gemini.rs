//! Gemini's `streamGenerateContent`. Every event carries the usage so far.

use bench_job::Protocol;
use serde_json::{Value, json};

use super::{Call, INPUT_TOKENS, Writer};

#[derive(Default)]
pub(super) struct Gemini {
    tokens: usize,
}

impl Gemini {
    fn event(&mut self, part: Value, finish_reason: Option<&str>) -> Vec<String> {
        self.tokens += 1;
        let mut candidate = json!({ "content": { "parts": [part], "role": "model" } });
        if let Some(reason) = finish_reason {
            candidate["finishReason"] = json!(reason);
        }
        candidate["index"] = json!(0);
        let data = json!({
            "candidates": [candidate],
            "usageMetadata": {
                "promptTokenCount": INPUT_TOKENS,
                "candidatesTokenCount": self.tokens,
                "totalTokenCount": INPUT_TOKENS + self.tokens,
                "promptTokensDetails": [{ "modality": "TEXT", "tokenCount": INPUT_TOKENS }],
            },
            "modelVersion": Protocol::Gemini.model(),
            "responseId": "k3VhaPq2Bc7Ez7IPm9Ck8Qw",
        });
        vec![format!("data: {data}\r\n\r\n")]
    }
}

impl Writer for Gemini {
    fn text(&mut self, text: &str) -> Vec<String> {
        self.event(json!({ "text": text }), None)
    }

    fn call(&mut self, call: &Call) -> Vec<String> {
        self.event(json!({ "functionCall": { "name": call.name, "args": call.arguments } }), None)
    }

    fn finish(&mut self) -> Vec<String> {
        self.event(json!({ "text": "" }), Some("STOP"))
    }
}
