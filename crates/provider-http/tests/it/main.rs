//! The HTTP plumbing, under a tiny backend whose events are JSON strings and whose ending is `null`.
#![cfg(test)]

mod faults;
mod framing;
mod history;
mod images;
mod names;
mod schemas;
mod secrets;
mod signing;
#[cfg(all(feature = "tls", target_os = "linux"))]
mod tls;

use futures::StreamExt;
use lariat_provider_core::{ErrorKind as K, *};
use lariat_provider_http::*;
use lariat_testkit::{ReplayServer, Response};
use serde_json::{Value, json};

const ACME: Service = Service::new("Acme", "http://127.0.0.1:1");
const SSE: bool = true;
const NDJSON: bool = false;

struct Strings<const IS_SSE: bool>;

impl<const IS_SSE: bool> Decode for Strings<IS_SSE> {
    const FRAMING: Framing = if IS_SSE { Framing::Sse } else { Framing::Ndjson };

    fn event(&mut self, data: &str, out: &mut PartWriter) -> Result<(), Error> {
        if data.contains("\"error\"") {
            return Err(ACME.error_in_stream(data));
        }
        match parse_event::<Option<String>>("Acme", data)? {
            Some(text) => out.text(text),
            None => out.finish(Finish::Stop, Usage::default()),
        }
        Ok(())
    }
}

async fn serve(response: Response) -> ReplayServer {
    ReplayServer::from_fn(move |_| response.clone()).await.unwrap()
}

fn at(server: &ReplayServer) -> Settings {
    Settings::new().base_url(server.url())
}

fn acme(settings: Settings) -> Transport {
    Transport::new(ACME, settings).unwrap()
}

async fn open<const IS_SSE: bool>(
    to: &Transport,
    call: &CallOptions,
) -> Result<StreamResponse, Error> {
    to.post("chat", &"Hi")?.stream(call, Vec::new(), Strings::<IS_SSE>).await
}

/// The text, and the error if it ended in one. Checks that there is exactly one ending.
async fn drain(stream: PartStream) -> (String, Option<Error>) {
    let mut items: Vec<_> = stream.collect().await;
    let last = items.pop().unwrap();
    assert!(matches!(last, Ok(StreamPart::Finish { .. }) | Err(_)), "{last:?}");
    let text = items.into_iter().filter_map(|item| match item.unwrap() {
        StreamPart::TextDelta { delta, .. } => Some(delta),
        StreamPart::Finish { .. } => panic!("two endings"),
        _ => None,
    });
    (text.collect(), last.err())
}

async fn read<const IS_SSE: bool>(settings: Settings) -> (String, Option<Error>) {
    match open::<IS_SSE>(&acme(settings), &CallOptions::default()).await {
        Ok(response) => drain(response.stream).await,
        Err(error) => (String::new(), Some(error)),
    }
}

async fn failure<const IS_SSE: bool>(response: Response) -> Error {
    read::<IS_SSE>(at(&serve(response).await)).await.1.expect("the stream did not fail")
}

#[track_caller]
fn assert_error(error: &Error, kind: ErrorKind, words: &str) {
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}
