//! Replays a provider's recordings over a real socket. It names no provider.

use std::fs;
use std::path::{Path, PathBuf};

use futures::StreamExt;
use lariat_provider_core::{CallOptions, Error, LanguageModel, Reply, ReplyBuilder, StreamPart};
use lariat_testkit::{ReplayServer, Response};
use serde_json::{Value, json};

/// Everything that a call gave, in order. A failure of `do_stream` itself is the only item.
pub(crate) type Parts = Vec<Result<StreamPart, Error>>;

/// One folder of `streams/`, with a way to make its provider's model from a base URL.
pub(crate) struct Corpus<M> {
    folder: PathBuf,
    model: Box<dyn Fn(&str) -> M>,
}

impl<M: LanguageModel> Corpus<M> {
    pub(crate) fn new(folder: &str, model: impl Fn(&str) -> M + 'static) -> Self {
        Self { folder: root().join("streams").join(folder), model: Box::new(model) }
    }

    /// The same provider's recordings in `streams/more`.
    pub(crate) fn more(self) -> Self {
        let name = self.folder.file_name().unwrap();
        Self { folder: root().join("streams/more").join(name), ..self }
    }

    /// The cases, in order, that have a file whose name ends in `suffix`. There must be some.
    pub(crate) fn cases(&self, suffix: &str) -> Vec<String> {
        let folder = self.folder.display();
        let entries = fs::read_dir(&self.folder).unwrap_or_else(|why| panic!("{folder}: {why}"));
        let mut cases: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .filter_map(|name| name.strip_suffix(suffix).map(str::to_owned))
            .collect();
        assert!(!cases.is_empty(), "{folder} has no *{suffix}");
        cases.sort();
        cases
    }

    /// A JSON file of the folder, such as `text.request.json`.
    pub(crate) fn json(&self, file: &str) -> Value {
        read_json(&self.folder.join(file))
    }

    /// Any file of the folder.
    pub(crate) fn bytes(&self, file: &str) -> Vec<u8> {
        read(&self.folder.join(file))
    }

    /// The recorded stream of `case`, as a 200.
    pub(crate) fn stream(&self, case: &str) -> Response {
        let sse = self.folder.join(format!("{case}.sse"));
        let (path, media_type) = match sse.exists() {
            true => (sse, "text/event-stream"),
            false => (self.folder.join(format!("{case}.ndjson")), "application/x-ndjson"),
        };
        Response::new(read(&path)).header("content-type", media_type)
    }

    /// The response in `CASE.http.json`.
    pub(crate) fn http(&self, case: &str) -> Response {
        let recorded = self.json(&format!("{case}.http.json"));
        let status = recorded["status"].as_u64().unwrap().try_into().unwrap();
        let response = Response::new(recorded["body"].as_str().unwrap()).status(status);
        let headers = recorded["headers"].as_object().unwrap().iter();
        headers.fold(response, |so_far, (name, value)| so_far.header(name, value.as_str().unwrap()))
    }

    /// A server that answers every request with `CASE.http.json`.
    pub(crate) async fn serve_http(&self, case: &str) -> ReplayServer {
        serve(self.http(case)).await
    }

    /// The error of a call that is answered with `CASE.http.json`.
    pub(crate) async fn http_error(&self, case: &str) -> Error {
        let (mut parts, _) = self.exchange(self.http(case), &CallOptions::new("Hi")).await;
        parts.pop().unwrap().expect_err(case)
    }

    /// Makes `call` against a server that gives `response`. Returns the parts and the body sent.
    pub(crate) async fn exchange(&self, response: Response, call: &CallOptions) -> (Parts, Value) {
        let server = serve(response).await;
        let parts = match (self.model)(server.url()).do_stream(call).await {
            Ok(response) => response.stream.collect().await,
            Err(error) => vec![Err(error)],
        };
        let sent = server.requests().pop().unwrap_or_else(|| panic!("nothing sent: {parts:?}"));
        (parts, sent.json())
    }

    /// Makes `call` against the recording `case`. Returns the reply and the body sent.
    pub(crate) async fn replay(&self, case: &str, call: &CallOptions) -> (Reply, Value) {
        let (parts, sent) = self.exchange(self.stream(case), call).await;
        let mut reply = ReplyBuilder::default();
        for part in parts {
            reply.push(&part.unwrap_or_else(|error| panic!("{case}: {error}")));
        }
        (reply.build().unwrap(), sent)
    }

    /// Checks that every recording gives the same well-formed parts whole and a byte at a time,
    /// and that they add up to its `.expect.json`.
    pub(crate) async fn check_recordings(&self) {
        let call = CallOptions::new("Hi");
        let mut faults = Vec::new();
        for case in self.cases(".expect.json") {
            let (whole, _) = self.exchange(self.stream(&case), &call).await;
            let (split, _) = self.exchange(self.stream(&case).split(1), &call).await;
            assert_eq!(whole, split, "{case} depends on how its bytes are split");
            assert_well_formed(&case, &whole);
            let (got, expected) = (summary(&whole), self.json(&format!("{case}.expect.json")));
            for (key, expected) in expected.as_object().unwrap() {
                if got[key] != *expected {
                    faults.push(format!("{case}: {key} is {}, not {expected}", got[key]));
                }
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}

/// Checks a request body against `schemas/NAME.request.schema.json`.
#[track_caller]
pub(crate) fn assert_valid(name: &str, body: &Value) {
    let schema = read_json(&root().join(format!("schemas/{name}.request.schema.json")));
    let validator = jsonschema::validator_for(&schema).unwrap();
    let faults: Vec<_> = validator
        .iter_errors(body)
        .map(|fault| format!("{}: {fault}", fault.instance_path()))
        .collect();
    assert!(faults.is_empty(), "not a valid {name} request:\n{}\n{body:#}", faults.join("\n"));
}

/// The parts in the shape of an `.expect.json`.
fn summary(parts: &Parts) -> Value {
    let (mut text, mut reasoning, mut calls) = (String::new(), String::new(), Vec::new());
    let mut ending = None;
    for part in parts {
        match part {
            Ok(StreamPart::TextDelta { delta, .. }) => text.push_str(delta),
            Ok(StreamPart::ReasoningDelta { delta, .. }) => reasoning.push_str(delta),
            Ok(StreamPart::ToolCall(call)) if !call.provider_executed => {
                let input = match call.incomplete {
                    true => call.input.as_str().into(),
                    false => call.parse_input().unwrap(),
                };
                calls.push(json!({ "name": call.tool_name, "input": input }));
            }
            Ok(StreamPart::Finish { finish_reason, usage, .. }) => {
                ending = Some((finish_reason.unified.as_str(), **usage));
            }
            // A decoder that chokes must not pass for one that read the provider's error.
            Err(error) if error.provider_message().is_none() => {
                ending = Some((error.kind().as_str(), error.usage()));
            }
            Err(error) => ending = Some(("error", error.usage())),
            Ok(_) => {}
        }
    }
    let (finish, usage) = ending.unwrap();
    json!({
        "text": text,
        "reasoning": reasoning,
        "tool_calls": calls,
        "finish": finish,
        "input_tokens": usage.input_tokens.total,
        "output_tokens": usage.output_tokens.total,
    })
}

/// One start, one ending, each delta inside its block, and no call id twice.
#[track_caller]
pub(crate) fn assert_well_formed(case: &str, parts: &Parts) {
    use StreamPart as P;
    let [Ok(P::StreamStart { .. }), middle @ .., Ok(P::Finish { .. }) | Err(_)] = &parts[..] else {
        panic!("{case} does not start and end as a stream must: {parts:?}");
    };
    let (mut open, mut calls) = (Vec::new(), Vec::new());
    for part in middle {
        match part {
            Ok(P::TextStart { id, .. } | P::ReasoningStart { id, .. })
            | Ok(P::ToolInputStart { id, .. }) => open.push(id),
            Ok(P::TextDelta { id, .. } | P::ReasoningDelta { id, .. })
            | Ok(P::ToolInputDelta { id, .. }) => assert!(open.contains(&id), "{case}: {part:?}"),
            Ok(P::TextEnd { id, .. } | P::ReasoningEnd { id, .. } | P::ToolInputEnd { id, .. }) => {
                assert!(open.contains(&id), "{case}: {part:?}");
                open.retain(|other| *other != id);
            }
            Ok(P::ToolCall(call)) => {
                assert!(!calls.contains(&&call.tool_call_id), "{case} repeats {call:?}");
                calls.push(&call.tool_call_id);
            }
            Ok(P::StreamStart { .. } | P::Finish { .. }) | Err(_) => panic!("{case}: {part:?}"),
            Ok(_) => {}
        }
    }
    assert!(open.is_empty() || parts.last().unwrap().is_err(), "{case} leaves {open:?} open");
}

async fn serve(response: Response) -> ReplayServer {
    ReplayServer::from_fn(move |_| response.clone()).await.unwrap()
}

fn root() -> PathBuf {
    let root = std::env::var_os("LARIAT_CORPUS");
    root.expect("LARIAT_CORPUS is not set; run `cargo xtask corpus FOLDER`").into()
}

fn read(path: &Path) -> Vec<u8> {
    fs::read(path).unwrap_or_else(|why| panic!("{}: {why}", path.display()))
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&read(path)).unwrap_or_else(|why| panic!("{}: {why}", path.display()))
}
