//! The Responses API.

mod decoding;
mod history;
mod requests;

use lariat_openai::{Error, ErrorKind, Message, OpenAiResponsesModel, StreamPart};

use super::*;

const MODEL: &str = "gpt-6-sol";

fn model(id: &str, server: &ReplayServer) -> OpenAiResponsesModel {
    service(Dialect::OPENAI, server.url()).responses().model(id)
}

fn event(name: &str, mut fields: Value) -> Value {
    fields["type"] = format!("response.{name}").into();
    fields
}

fn completed() -> Value {
    event(
        "completed",
        json!({ "response": { "usage": { "input_tokens": 5, "output_tokens": 20 } } }),
    )
}

/// The events of a response that has these items, each with no deltas, and without its ending.
fn events_of(items: &[Value]) -> Vec<Value> {
    let created = event("created", json!({ "response": { "id": "resp_1", "model": "m" } }));
    let events = items.iter().enumerate().flat_map(|(index, item)| {
        let fields = json!({ "output_index": index, "item": item });
        ["output_item.added", "output_item.done"].map(|name| event(name, fields.clone()))
    });
    [created].into_iter().chain(events).collect()
}

fn output(items: &[Value]) -> Response {
    Response::sse(events_of(items).into_iter().chain([completed()]))
}

fn message(id: &str, text: &str) -> Value {
    let content = json!([{ "type": "output_text", "text": text, "annotations": [] }]);
    json!({ "type": "message", "id": id, "role": "assistant", "status": "completed", "content": content })
}

fn reasoning(summary: &[&str]) -> Value {
    let summary: Value =
        summary.iter().map(|text| json!({ "type": "summary_text", "text": text })).collect();
    json!({ "type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "secret" })
}

fn function_call(call_id: &str, arguments: &str) -> Value {
    json!({ "type": "function_call", "id": "fc_1", "call_id": call_id, "name": "f", "arguments": arguments })
}

fn approval_request() -> Value {
    json!({ "type": "mcp_approval_request", "id": "mcpr_1", "server_label": "wiki", "name": "edit", "arguments": "{\"page\":1}" })
}

fn with(mut item: Value, field: &str, value: impl Into<Value>) -> Value {
    item[field] = value.into();
    item
}

async fn try_ask(
    id: &str,
    call: &CallOptions,
    response: Response,
) -> (Result<Reply, Error>, Value) {
    let server = ReplayServer::start([response]).await.unwrap();
    let reply = model(id, &server).generate(call).await;
    (reply, server.requests()[0].json())
}

/// The reply of the model `id` to a greeting.
async fn decoded(id: &str, response: Response) -> Reply {
    try_ask(id, &CallOptions::new("Hi"), response).await.0.unwrap()
}

/// The body that was sent, and the features that were warned about.
async fn body_for(id: &str, call: impl Into<CallOptions>) -> (Value, Vec<String>) {
    let (reply, body) = try_ask(id, &call.into(), output(&[])).await;
    (body, features(&reply.unwrap()))
}
