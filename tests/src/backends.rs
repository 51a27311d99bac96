//! The HTTP backends, with OpenAI once for each of its two APIs, and each with a way to write answers in its protocol.

use std::sync::Arc;

use lariat_anthropic::Anthropic;
use lariat_gemini::Gemini;
use lariat_giselle::giselle;
use lariat_ollama::{Ollama, Settings};
use lariat_openai::OpenAi;
use lariat_provider_core::{CallOptions, Error, LanguageModel};
use lariat_testkit::Response;
use serde_json::{Value, json};

/// The tool that answers call. Giselle can call no other kind, and the rest do not mind.
pub(crate) const TOOL: &str = lariat_giselle::form::SNAPSHOT_TOOL;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Backend {
    Anthropic,
    Gemini,
    Giselle,
    Ollama,
    OpenAi,
    Responses,
}

/// A call whose parts are the same every time. Giselle would draw a session id.
pub(crate) fn repeatable_call() -> CallOptions {
    let mut call = CallOptions::new("Hi");
    call.provider_options.insert("giselle", "sessionId", "chat");
    call
}

impl Backend {
    pub(crate) const ALL: [Self; 6] =
        [Self::Anthropic, Self::Gemini, Self::Giselle, Self::Ollama, Self::OpenAi, Self::Responses];

    pub(crate) fn model(self, settings: Settings) -> Result<Arc<dyn LanguageModel>, Error> {
        Ok(match self {
            Self::Anthropic => Arc::new(Anthropic::new(settings)?.model("m")),
            Self::Gemini => Arc::new(Gemini::new(settings)?.model("m")),
            Self::Giselle => {
                Arc::new(giselle(lariat_giselle::GiselleOptions::from(settings).snapshot_id("s"))?)
            }
            Self::Ollama => Arc::new(Ollama::new(settings)?.model("m")),
            Self::OpenAi => Arc::new(OpenAi::new(settings)?.model("m")),
            Self::Responses => Arc::new(OpenAi::new(settings)?.responses().model("m")),
        })
    }

    pub(crate) fn is_sse(self) -> bool {
        !matches!(self, Self::Giselle | Self::Ollama)
    }

    pub(crate) fn respond(self, events: impl IntoIterator<Item = Value>) -> Response {
        if self.is_sse() { Response::sse(events) } else { Response::ndjson(events) }
    }

    /// A whole answer: text, and then a call to [`TOOL`] for each of `ids`.
    pub(crate) fn answer(self, deltas: &[&str], ids: &[Option<&str>]) -> Response {
        self.respond([self.text(deltas), self.calls(ids), self.ending(!ids.is_empty())].concat())
    }

    /// The events that open an answer.
    pub(crate) fn text(self, deltas: &[&str]) -> Vec<Value> {
        let deltas = deltas.iter().map(|text| match self {
            Self::Anthropic => json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": text } }),
            Self::Gemini => candidate(json!({ "text": text })),
            Self::Giselle => json!({ "type": "message", "role": "assistant", "content": text, "delta": true }),
            Self::Ollama => json!({ "message": { "role": "assistant", "content": text }, "done": false }),
            Self::OpenAi => choice(json!({ "content": text })),
            Self::Responses => json!({ "type": "response.output_text.delta", "output_index": 0, "delta": text }),
        });
        if self != Self::Anthropic {
            return deltas.collect();
        }
        let message = json!({ "id": "m1", "model": "m", "usage": { "input_tokens": 5 } });
        let opening = [
            json!({ "type": "message_start", "message": message }),
            json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
        ];
        opening
            .into_iter()
            .chain(deltas)
            .chain([json!({ "type": "content_block_stop", "index": 0 })])
            .collect()
    }

    /// Whole calls. Giselle only announces them: its request for a call is also its ending.
    pub(crate) fn calls(self, ids: &[Option<&str>]) -> Vec<Value> {
        let input = json!({ "instruction": "löök" });
        let events = ids.iter().zip(0..).flat_map(|(id, index)| {
            let with_id = |key: &str, mut call: Value| {
                if let Some(id) = id {
                    call[key] = json!(id);
                }
                call
            };
            match self {
                Self::Anthropic => {
                    let block = with_id("id", json!({ "type": "tool_use", "name": TOOL, "input": {} }));
                    let delta = json!({ "type": "input_json_delta", "partial_json": input.to_string() });
                    vec![
                        json!({ "type": "content_block_start", "index": index + 1, "content_block": block }),
                        json!({ "type": "content_block_delta", "index": index + 1, "delta": delta }),
                        json!({ "type": "content_block_stop", "index": index + 1 }),
                    ]
                }
                Self::Gemini => {
                    vec![candidate(json!({ "functionCall": with_id("id", json!({ "name": TOOL, "args": input })) }))]
                }
                Self::Giselle => {
                    let name = format!("mcp_browser_tool_relay_{TOOL}");
                    vec![with_id("tool_id", json!({ "type": "tool_use", "tool_name": name, "parameters": input }))]
                }
                Self::Ollama => {
                    let call = with_id("id", json!({ "function": { "name": TOOL, "arguments": input } }));
                    vec![json!({ "message": { "role": "assistant", "tool_calls": [call] }, "done": false })]
                }
                Self::OpenAi => {
                    let function = json!({ "name": TOOL, "arguments": input.to_string() });
                    let call = with_id("id", json!({ "index": index, "type": "function", "function": function }));
                    vec![choice(json!({ "tool_calls": [call] }))]
                }
                Self::Responses => {
                    let call = |arguments: &str| with_id("call_id", json!({ "type": "function_call", "name": TOOL, "arguments": arguments }));
                    vec![
                        json!({ "type": "response.output_item.added", "output_index": index + 1, "item": call("") }),
                        json!({ "type": "response.function_call_arguments.delta", "output_index": index + 1, "delta": input.to_string() }),
                        json!({ "type": "response.output_item.done", "output_index": index + 1, "item": call(&input.to_string()) }),
                    ]
                }
            }
        });
        events.collect()
    }

    /// The events that close an answer. The first is the earliest that could be taken as its end.
    pub(crate) fn ending(self, has_calls: bool) -> Vec<Value> {
        let reason = |calls, plain| if has_calls { calls } else { plain };
        match self {
            Self::Anthropic => vec![
                json!({ "type": "message_delta", "delta": { "stop_reason": reason("tool_use", "end_turn") }, "usage": { "output_tokens": 3 } }),
                json!({ "type": "message_stop" }),
            ],
            Self::Gemini => vec![json!({ "candidates": [{ "finishReason": "STOP" }] })],
            Self::Giselle if has_calls => vec![
                json!({ "type": "snapshot_request", "requestId": "r1", "instruction": "löök" }),
            ],
            Self::Giselle => vec![json!({ "type": "snapshot", "snapshot_id": "s2" })],
            Self::Ollama => vec![json!({ "done": true, "done_reason": "stop" })],
            Self::OpenAi => vec![
                json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason("tool_calls", "stop") }] }),
                json!({ "choices": [], "usage": { "prompt_tokens": 5, "completion_tokens": 3 } }),
                json!("[DONE]"),
            ],
            Self::Responses => vec![
                json!({ "type": "response.completed", "response": { "usage": { "input_tokens": 5, "output_tokens": 3 } } }),
            ],
        }
    }

    /// The event of a failure in mid-stream.
    pub(crate) fn error(self, words: &str) -> Value {
        match self {
            Self::Anthropic => {
                json!({ "type": "error", "error": { "type": "api_error", "message": words } })
            }
            Self::Gemini => {
                json!({ "error": { "code": 500, "status": "INTERNAL", "message": words } })
            }
            Self::Giselle => json!({ "type": "stderr", "content": format!("[error] {words}") }),
            Self::Ollama => json!({ "error": words }),
            Self::OpenAi => json!({ "error": { "type": "server_error", "message": words } }),
            Self::Responses => json!({ "type": "error", "code": "server_error", "message": words }),
        }
    }
}

fn candidate(part: Value) -> Value {
    json!({ "candidates": [{ "content": { "role": "model", "parts": [part] } }] })
}

fn choice(delta: Value) -> Value {
    json!({ "id": "c1", "model": "m", "choices": [{ "index": 0, "delta": delta }] })
}
