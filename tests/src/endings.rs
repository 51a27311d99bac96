//! What the agent loop does after the rarer endings of Claude and Gemini.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use lariat_agent_loop::{Agent, Outcome, Retry, Tool};
use lariat_gemini::Settings;
use lariat_giselle::form::snapshot_spec;
use lariat_testkit::{ReplayServer, Response};
use serde_json::{Value, json};

use crate::backends::Backend;

fn settings(server: &ReplayServer) -> Settings {
    Settings::new().base_url(server.url()).api_key("made-up-key")
}

#[tokio::test]
async fn a_whole_call_runs_only_after_a_good_ending() {
    for (backend, good, reason, runs) in [
        (Backend::Anthropic, "tool_use", "tool_use", 1),
        (Backend::Anthropic, "tool_use", "schema_enforcement_failed", 0),
        (Backend::Anthropic, "tool_use", "server_timeout", 0),
        (Backend::Gemini, "STOP", "STOP", 1),
        (Backend::Gemini, "STOP", "MODEL_ARMOR", 0),
        (Backend::Gemini, "STOP", "OTHER", 0),
    ] {
        let body = String::from_utf8(backend.answer(&[], &[Some("a")]).body().to_vec()).unwrap();
        let (before, after) = body.rsplit_once(good).unwrap();
        let responses =
            [Response::new([before, reason, after].concat()), backend.answer(&["Done"], &[])];
        let server = ReplayServer::start(responses).await.unwrap();
        let count = Arc::new(AtomicUsize::new(0));
        let counter = count.clone();
        let tool = Tool::from_spec(snapshot_spec(), move |_: Value, _| {
            counter.fetch_add(1, Ordering::SeqCst);
            async { Ok(json!({ "fields": [] })) }
        });
        let agent =
            Agent::builder(backend.model(settings(&server)).unwrap()).retry(Retry::times(0));
        let completed = agent.tool(tool).build().unwrap().run("Go").await.is_ok();
        assert_eq!((count.load(Ordering::SeqCst), completed), (runs, runs == 1), "{reason}");
    }
}

#[tokio::test]
async fn the_loop_continues_a_long_answer_of_gemini() {
    let candidate = json!({
        "content": { "parts": [{ "text": "Half, " }] },
        "finishReason": "CONTINUATION",
        "continuationToken": "t",
    });
    let half = Response::sse([json!({ "candidates": [candidate] })]);
    let server =
        ReplayServer::start([half, Backend::Gemini.answer(&["whole"], &[])]).await.unwrap();
    let agent = Agent::builder(Backend::Gemini.model(settings(&server)).unwrap()).build().unwrap();
    let result = agent.run("Go").await.unwrap();
    assert_eq!((result.outcome(), &*result.text()), (&Outcome::Completed, "Half, whole"));
    assert_eq!(server.requests()[1].json()["continuationToken"], "t");
}
