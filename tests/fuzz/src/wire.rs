//! The backends, and responses for them that come from memory.

use std::io;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use fastrand::Rng;
use futures::{StreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use lariat_giselle::{GiselleOptions, giselle};
use lariat_provider_core::{CallOptions, Error, LanguageModel, StreamPart};
use lariat_provider_http::{Settings, fuzzing};
use serde_json::Value;

pub(crate) const KEY: &str = "sk-0123456789abcdef";

pub(crate) type Items = Vec<Result<StreamPart, Error>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    Anthropic,
    Gemini,
    Giselle,
    Ollama,
    OpenAi,
    Responses,
}

/// Each backend, with more than one model where the id or the dialect changes what it does.
pub(crate) static MODELS: LazyLock<Vec<(Backend, Arc<dyn LanguageModel>)>> = LazyLock::new(|| {
    let mut models: Vec<(Backend, Arc<dyn LanguageModel>)> = Vec::new();
    let anthropic = lariat_anthropic::Anthropic::new(settings()).unwrap();
    for id in ["claude-sonnet-4-6", "local"] {
        models.push((Backend::Anthropic, Arc::new(anthropic.model(id))));
    }
    let gemini = lariat_gemini::Gemini::new(settings()).unwrap();
    for id in ["gemini-2.5-flash", "gemini-3-pro-preview"] {
        models.push((Backend::Gemini, Arc::new(gemini.model(id))));
    }
    let options = GiselleOptions::from(settings()).snapshot_id("s");
    models.push((Backend::Giselle, Arc::new(giselle(options).unwrap())));
    let ollama = lariat_ollama::Ollama::new(settings()).unwrap();
    models.push((Backend::Ollama, Arc::new(ollama.model("m"))));
    for dialect in lariat_openai::Dialect::all() {
        let service = lariat_openai::OpenAi::for_dialect(dialect, settings()).unwrap();
        models.push((Backend::OpenAi, Arc::new(service.model("gpt-5"))));
    }
    let responses = lariat_openai::OpenAi::new(settings()).unwrap().responses();
    for id in ["gpt-6-sol", "local"] {
        models.push((Backend::Responses, Arc::new(responses.model(id))));
    }
    models
});

impl Backend {
    pub(crate) const ALL: [Self; 6] =
        [Self::Anthropic, Self::Gemini, Self::Giselle, Self::Ollama, Self::OpenAi, Self::Responses];

    pub(crate) fn model(self, rng: &mut Rng) -> &'static dyn LanguageModel {
        let own: Vec<_> = MODELS.iter().filter(|(backend, _)| *backend == self).collect();
        &*own[rng.usize(..own.len())].1
    }
}

/// Nothing connects to this address: each request has its response set beforehand, and the
/// runtime has no I/O driver.
pub(crate) fn settings() -> Settings {
    Settings::new().base_url("http://127.0.0.1:1").api_key(KEY)
}

/// Sets the next response. If it is `broken`, the connection fails after the last chunk.
pub(crate) fn respond(status: u16, chunks: Vec<Bytes>, broken: bool) {
    let failure = broken.then(|| Err(io::Error::from(io::ErrorKind::ConnectionReset)));
    let frames = chunks.into_iter().map(|chunk| Ok(Frame::data(chunk))).chain(failure);
    let body = reqwest::Body::wrap(StreamBody::new(stream::iter(frames)));
    fuzzing::respond(http::Response::builder().status(status).body(body).unwrap().into());
}

pub(crate) fn whole(data: &[u8]) -> Vec<Bytes> {
    vec![Bytes::copy_from_slice(data)]
}

/// `data` in pieces, some of them empty.
pub(crate) fn split(data: &[u8], rng: &mut Rng) -> Vec<Bytes> {
    let longest = (data.len() / rng.usize(2..64)).max(1);
    let (mut rest, mut chunks) = (Bytes::copy_from_slice(data), Vec::new());
    while !rest.is_empty() {
        chunks.push(rest.split_to(rng.usize(..=longest).min(rest.len())));
    }
    chunks
}

pub(crate) async fn items(model: &dyn LanguageModel, call: &CallOptions) -> Items {
    model.do_stream(call).await.expect("a 200 opens a stream").stream.collect().await
}

/// The body that `model` sends for `call`, which must be JSON.
pub(crate) async fn request(
    model: &dyn LanguageModel,
    call: &CallOptions,
) -> Result<String, Error> {
    let mut call = call.clone();
    call.include_request_body = true;
    respond(200, Vec::new(), false);
    let body = model.do_stream(&call).await?.request_body.expect("the body was asked for");
    // Skipping a value has no limit on depth, unlike reading it.
    let _: Box<serde_json::value::RawValue> =
        serde_json::from_str(&body).expect("the body is JSON");
    Ok(body)
}

/// Whether the conversation has a file, for which Ollama first makes another request.
pub(crate) fn has_media(call: &CallOptions) -> bool {
    use lariat_provider_core::Content;
    call.prompt.iter().flat_map(|message| message.content()).any(|content| match content {
        Content::ToolResult(result) => result.output.media().next().is_some(),
        other => matches!(other, Content::File(_)),
    })
}

pub(crate) fn parse(data: &[u8]) -> Option<Value> {
    serde_json::from_slice(data).ok()
}

pub(crate) fn assert_well_formed(items: Items) {
    let report = lariat_testkit::fuzzing::check_stream(items);
    assert!(report.is_ok(), "{report}");
}
