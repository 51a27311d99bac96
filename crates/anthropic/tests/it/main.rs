//! The Anthropic backend, through its public API and a real socket.
#![cfg(test)]

mod compaction;
mod decoding;
mod endings;
mod history;
mod requests;
mod service;
mod system_turns;
mod thinking;

use lariat_anthropic::provider_core::{Reply, ToolSpec};
use lariat_anthropic::{Anthropic, CallOptions, LanguageModelExt, Settings};
use lariat_testkit::{ReplayServer, Response};
use serde_json::{Value, json};

const CLAUDE: &str = "claude-sonnet-4-6";

fn anthropic(server: &ReplayServer) -> Anthropic {
    Anthropic::new(Settings::new().base_url(server.url())).unwrap()
}

/// The events of one block. Each delta is its type, its field and the field's value.
fn block(index: usize, start: Value, deltas: &[(&str, &str, Value)]) -> Vec<Value> {
    let deltas = deltas.iter().map(|(kind, field, value)| {
        json!({ "type": "content_block_delta", "index": index, "delta": { "type": kind, *field: value } })
    });
    let start = json!({ "type": "content_block_start", "index": index, "content_block": start });
    let stop = json!({ "type": "content_block_stop", "index": index });
    [start].into_iter().chain(deltas).chain([stop]).collect()
}

fn text(index: usize, text: &str) -> Vec<Value> {
    block(index, json!({ "type": "text", "text": "" }), &[("text_delta", "text", text.into())])
}

fn thought(index: usize, text: &str, signature: &str) -> Vec<Value> {
    let deltas = [
        ("thinking_delta", "thinking", text.into()),
        ("signature_delta", "signature", signature.into()),
    ];
    block(index, json!({ "type": "thinking", "thinking": "", "signature": "" }), &deltas)
}

fn tool_use(index: usize, name: &str, input: &str) -> Vec<Value> {
    let start = json!({ "type": "tool_use", "id": format!("t{index}"), "name": name, "input": {} });
    block(index, start, &[("input_json_delta", "partial_json", input.into())])
}

fn events(blocks: &[Vec<Value>], reason: &str) -> Vec<Value> {
    let usage = json!({ "input_tokens": 5, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 5, "output_tokens": 1 });
    let start = json!({ "type": "message_start", "message": { "id": "m1", "model": CLAUDE, "usage": usage } });
    let usage = json!({ "input_tokens": null, "output_tokens": 7 });
    let ending =
        json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": usage });
    [vec![start], blocks.concat(), vec![ending, json!({ "type": "message_stop" })]].concat()
}

fn answer(blocks: &[Vec<Value>], reason: &str) -> Response {
    Response::sse(events(blocks, reason))
}

/// The reply, and the body that was sent.
async fn exchange(model: &str, call: &CallOptions, response: Response) -> (Reply, Value) {
    let server = ReplayServer::start([response]).await.unwrap();
    let reply = anthropic(&server).model(model).generate(call).await.unwrap();
    (reply, server.requests()[0].json())
}

/// The body that was sent, and the features that were warned about.
async fn sent(model: &str, call: &CallOptions) -> (Value, Vec<String>) {
    let (reply, body) = exchange(model, call, answer(&[text(0, "ok")], "end_turn")).await;
    let feature = |warning| json!(warning)["feature"].as_str().unwrap().to_owned();
    (body, reply.warnings.iter().map(feature).collect())
}

fn tool(name: &str) -> ToolSpec {
    let schema = json!({ "type": "object", "properties": { "city": { "type": "string" } } });
    ToolSpec::new(name, "A tool", schema)
}
