//! The embedder on a fake model, and the HTTP backends' embedding models on a loopback server.
#![cfg(test)]

mod embedder;
mod gemini;
mod ollama;
mod openai;
mod similarity;

use lariat_embeddings::provider_core::{EmbedOptions, EmbedPurpose};
use lariat_embeddings::{Error, ErrorKind};
use lariat_ollama::Settings;
use lariat_testkit::{ReplayServer, Response};
use serde_json::Value;

fn documents() -> EmbedOptions {
    EmbedOptions::new(EmbedPurpose::Document)
}

async fn serving(bodies: impl IntoIterator<Item = Value>) -> ReplayServer {
    ReplayServer::start(bodies.into_iter().map(|body| Response::json(&body))).await.unwrap()
}

fn settings(server: &ReplayServer, path: &str) -> Settings {
    Settings::new().base_url(format!("{}{path}", server.url())).api_key("made-up-key")
}

#[track_caller]
fn assert_error(error: &Error, kind: ErrorKind, words: &str) {
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}
