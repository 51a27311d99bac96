//! Where a run's span stands in a trace.

use std::io;
use std::sync::{Arc, Mutex};

use lariat_server::axum::body::{Body, to_bytes};
use lariat_server::axum::http::Request;
use lariat_server::{MemoryStore, Server};
use lariat_testkit::ScriptedModel;
use serde_json::json;
use tower_service::Service;
use tracing::Instrument;
use tracing_subscriber::fmt::format::FmtSpan;

use crate::rig::*;

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn a_run_is_under_its_request_and_names_its_conversation() {
    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt().with_ansi(false).with_span_events(FmtSpan::NEW);
    // With only one subscriber, `tracing` lets another test's thread switch a span off for all.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let _guard =
        tracing::subscriber::set_default(subscriber.with_writer(move || writer.clone()).finish());

    let agent = agent(&ScriptedModel::new([says("Yes")]), []);
    let server = Server::builder(agent, MemoryStore::new()).build().unwrap();
    let post = Request::post("/api/chat").header("host", "localhost");
    let body = Body::from(json!({"id": "c7", "message": user("u", "Hi")}).to_string());
    let post = post.header("content-type", "application/json").body(body).unwrap();
    let response = server.router::<()>().call(post).instrument(tracing::info_span!("request"));
    to_bytes(response.await.unwrap().into_body(), usize::MAX).await.unwrap();

    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    let step = log.lines().find(|line| line.contains(":chat{")).expect(&log);
    assert!(step.contains("request:invoke_agent{"), "{step}");
    assert!(step.contains(r#"gen_ai.conversation.id="c7""#), "{step}");
}
