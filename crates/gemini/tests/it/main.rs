//! The Gemini backend against a loopback server.
#![cfg(test)]

mod decoding;
mod endings;
mod errors;
mod history;
mod provider;
mod requests;

use lariat_gemini::provider_core::{Reply, ToolSpec};
use lariat_gemini::{CallOptions, Error, Gemini, LanguageModelExt, Settings};
use lariat_testkit::{ReplayServer, Response};
use serde_json::{Value, json};

const KEY: &str = "made-up-key-123";
const OLD: &str = "gemini-2.5-flash";
const NEW: &str = "gemini-3.5-flash";

fn gemini(url: &str) -> Gemini {
    Gemini::new(Settings::new().base_url(url).api_key(KEY)).unwrap()
}

fn chunk(parts: Value) -> Value {
    json!({ "candidates": [{ "content": { "role": "model", "parts": parts } }] })
}

fn finish(reason: &str) -> Value {
    json!({ "candidates": [{ "finishReason": reason }] })
}

fn tool(name: &str) -> ToolSpec {
    ToolSpec::new(name, "Does it", json!({ "type": "object", "properties": {} }))
}

async fn answer(response: Response) -> Result<Reply, Error> {
    let server = ReplayServer::start([response]).await.unwrap();
    gemini(server.url()).model(NEW).generate(&CallOptions::new("Hi")).await
}

/// The reply to one chunk for each list of parts, and then a `STOP`.
async fn reply(chunks: impl IntoIterator<Item = Value>) -> Reply {
    answer(Response::sse(chunks.into_iter().map(chunk).chain([finish("STOP")]))).await.unwrap()
}

/// The body that `call` sends to `model`, and the warnings.
async fn try_send(model: &str, call: &CallOptions) -> Result<(Value, Vec<String>), Error> {
    let server = ReplayServer::start([Response::sse([finish("STOP")])]).await.unwrap();
    let reply = gemini(server.url()).model(model).generate(call).await?;
    Ok((server.requests()[0].json(), reply.warnings.iter().map(ToString::to_string).collect()))
}

async fn send(model: &str, call: &CallOptions) -> (Value, Vec<String>) {
    try_send(model, call).await.unwrap()
}

/// Checks that the warnings are about exactly these features.
#[track_caller]
fn assert_warned(warnings: &[String], features: &[&str]) {
    let got: Vec<_> = warnings.iter().filter_map(|text| text.split(':').next()).collect();
    assert_eq!(got, features, "{warnings:?}");
}
