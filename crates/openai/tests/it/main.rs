//! The OpenAI backend, through its public API and a real socket.
#![cfg(test)]

mod calls;
mod decoding;
mod history;
mod requests;
mod responses;
mod service;

use lariat_openai::provider_core::{Reply, ToolSpec};
use lariat_openai::{CallOptions, Dialect, LanguageModelExt, OpenAi, Settings};
use lariat_testkit::{ReplayServer, Response};
use serde_json::{Value, json};

/// The dialect and the model id of `DIALECT:MODEL`.
fn split(spec: &str) -> (Dialect, &str) {
    let (dialect, model) = spec.split_once(':').unwrap();
    (Dialect::named(dialect).unwrap(), model)
}

fn service(dialect: Dialect, url: &str) -> OpenAi {
    OpenAi::for_dialect(dialect, Settings::new().base_url(url)).unwrap()
}

fn chunks(deltas: &[Value], reason: &str) -> Vec<Value> {
    let chunk = |choice| json!({ "id": "c1", "model": "m", "choices": [choice] });
    let deltas = deltas.iter().map(|delta| chunk(json!({ "delta": delta })));
    deltas.chain([chunk(json!({ "finish_reason": reason }))]).collect()
}

fn answer(deltas: &[Value], reason: &str) -> Response {
    Response::sse(chunks(deltas, reason).into_iter().chain(["[DONE]".into()]))
}

fn piece(index: Option<u8>, id: &str, name: &str, arguments: &str) -> Value {
    let function = json!({ "name": name, "arguments": arguments });
    json!({ "tool_calls": [{ "index": index, "id": id, "function": function }] })
}

async fn reply(response: Response) -> Reply {
    exchange("openai:m", &CallOptions::new("Hi"), response).await.0
}

/// The reply, and the body that was sent.
async fn exchange(spec: &str, call: &CallOptions, response: Response) -> (Reply, Value) {
    let (server, (dialect, model)) = (ReplayServer::start([response]).await.unwrap(), split(spec));
    let reply = service(dialect, server.url()).model(model).generate(call).await.unwrap();
    (reply, server.requests()[0].json())
}

/// The body that was sent, and the features that were warned about.
async fn sent(spec: &str, call: &CallOptions) -> (Value, Vec<String>) {
    let (reply, body) = exchange(spec, call, answer(&[], "stop")).await;
    (body, features(&reply))
}

fn features(reply: &Reply) -> Vec<String> {
    let feature = |warning| json!(warning)["feature"].as_str().unwrap().to_owned();
    reply.warnings.iter().map(feature).collect()
}

fn tool(name: &str) -> ToolSpec {
    ToolSpec::new(name, "A tool", json!({ "type": "object", "properties": {} }))
}
