//! Ollama's `/api/chat`, which sends one JSON object on each line.

use bench_job::Protocol;
use serde_json::{Value, json};

use super::{Call, INPUT_TOKENS, Writer};

#[derive(Default)]
pub(super) struct Ollama {
    tokens: usize,
}

impl Ollama {
    fn line(&mut self, content: &str) -> Value {
        self.tokens += 1;
        json!({
            "model": Protocol::Ollama.model(),
            "created_at": "2026-01-05T10:15:30.123456Z",
            "message": { "role": "assistant", "content": content },
            "done": false,
        })
    }
}

impl Writer for Ollama {
    fn text(&mut self, text: &str) -> Vec<String> {
        vec![format!("{}\n", self.line(text))]
    }

    fn call(&mut self, call: &Call) -> Vec<String> {
        let mut line = self.line("");
        line["message"]["tool_calls"] =
            json!([{ "function": { "name": call.name, "arguments": call.arguments } }]);
        vec![format!("{line}\n")]
    }

    fn finish(&mut self) -> Vec<String> {
        let mut line = self.line("");
        line["done"] = json!(true);
        line["done_reason"] = json!("stop");
        line["prompt_eval_count"] = json!(INPUT_TOKENS);
        line["eval_count"] = json!(self.tokens);
        vec![format!("{line}\n")]
    }
}
