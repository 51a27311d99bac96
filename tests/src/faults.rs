//! Thirteen faults, each through the agent loop on every HTTP backend. Settings are the defaults,
//! but for a shorter timeout and a smaller size limit where a fault is about those.

mod drawn;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use lariat_agent_loop::{Agent, ErrorKind, Message, RunError, RunResult, Tool};
use lariat_giselle::form::snapshot_spec;
use lariat_ollama::Settings;
use lariat_testkit::{ReplayServer, Request, Response};
use serde_json::{Value, json};

use crate::backends::{Backend, TOOL};

const KEY: &str = "sk-0123456789abcdef";
const WORDS: &str = "The disk is full";
const PANIC: &str = "as this test intends";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    EndsBeforeFinish,
    EndsAfterCall,
    ErrorInStream,
    BareJsonError,
    Html,
    NoBody,
    RetryAfter,
    Stall,
    EndlessLine,
    CallsWithoutIds,
    ToolPanics,
    UnknownTool,
    KeyInError,
}

#[derive(Clone, Copy)]
enum Right {
    /// The run fails with an error of this kind that has these words, and no tool runs.
    Fails(ErrorKind, &'static str),
    /// A second request, after the wait that was asked for, completes the run.
    Retried,
    /// Each call gets an id and a result of its own.
    CallsKeptApart,
    /// The model is sent an error result with these words, and the run completes.
    ModelIsTold(&'static str),
}

const TABLE: [(Fault, Right); 13] = [
    (Fault::EndsBeforeFinish, Right::Fails(ErrorKind::Truncated, "cut off")),
    (Fault::EndsAfterCall, Right::Fails(ErrorKind::Truncated, "cut off")),
    (Fault::ErrorInStream, Right::Fails(ErrorKind::Server, WORDS)),
    (Fault::BareJsonError, Right::Fails(ErrorKind::Server, WORDS)),
    (Fault::Html, Right::Fails(ErrorKind::Protocol, "HTML")),
    (Fault::NoBody, Right::Fails(ErrorKind::Truncated, "empty body")),
    (Fault::RetryAfter, Right::Retried),
    (Fault::Stall, Right::Fails(ErrorKind::Timeout, "stalled")),
    (Fault::EndlessLine, Right::Fails(ErrorKind::TooLarge, "max_event_size")),
    (Fault::CallsWithoutIds, Right::CallsKeptApart),
    (Fault::ToolPanics, Right::ModelIsTold(PANIC)),
    (Fault::UnknownTool, Right::ModelIsTold("other_tool")),
    (Fault::KeyInError, Right::Fails(ErrorKind::Auth, "[redacted] is wrong")),
];

fn response(fault: Fault, backend: Backend) -> Response {
    let after_text = |more: Vec<Value>| backend.respond([backend.text(&["Part"]), more].concat());
    match fault {
        Fault::EndsBeforeFinish => after_text(vec![]),
        Fault::EndsAfterCall => after_text(backend.calls(&[Some("a")])),
        Fault::ErrorInStream => after_text(vec![backend.error(WORDS)]),
        Fault::BareJsonError => {
            let error = Backend::Gemini.error(WORDS);
            let bare = if backend.is_sse() { format!("{error:#}\n") } else { format!("{error}\n") };
            Response::new([after_text(vec![]).body(), bare.as_bytes()].concat())
        }
        Fault::Html => Response::new("<!doctype html>\n<title>Sign in</title>\n"),
        Fault::NoBody => Response::new(""),
        Fault::RetryAfter => Response::new("Slow down").status(429).header("retry-after", "1"),
        Fault::Stall => after_text(vec![]).then_stall(),
        Fault::EndlessLine => after_text(vec![]).then_repeat([b'x'; 4096]),
        // Giselle asks for one call at a time, so these two are the agent's own.
        Fault::CallsWithoutIds if backend == Backend::Giselle => {
            let call = json!({ "type": "tool_use", "tool_name": "shell" });
            let verdict = vec![json!({ "type": "result", "status": "success" })];
            let events = [vec![call; 2], backend.text(&["Done"]), verdict, backend.ending(false)];
            backend.respond(events.concat())
        }
        Fault::CallsWithoutIds => backend.answer(&[], &[None, None]),
        Fault::ToolPanics | Fault::UnknownTool => backend.answer(&[], &[Some("a")]),
        Fault::KeyInError => {
            Response::json(&json!({ "error": { "message": format!("{KEY} is wrong") } }))
                .status(401)
        }
    }
}

struct Seen {
    ending: Result<RunResult, RunError>,
    requests: Vec<Request>,
    tool_runs: usize,
    took: Duration,
}

async fn run(fault: Fault, right: Right, backend: Backend) -> Seen {
    let faulty = response(fault, backend);
    let server = match right {
        Right::Fails(..) => ReplayServer::from_fn(move |_| faulty.clone()).await,
        _ => ReplayServer::start([faulty, backend.answer(&["Done"], &[])]).await,
    };
    let server = server.unwrap();
    let settings = Settings::new().base_url(server.url()).api_key(KEY);
    let settings = match fault {
        Fault::Stall => settings.idle_timeout(Duration::from_millis(100)),
        Fault::EndlessLine => settings.max_event_size(1 << 16),
        _ => settings,
    };
    let runs = Arc::new(AtomicUsize::new(0));
    let counter = runs.clone();
    let name = if fault == Fault::UnknownTool { "other_tool" } else { TOOL };
    let tool = Tool::from_spec(snapshot_spec().with_name(name), move |_: Value, _| {
        counter.fetch_add(1, Ordering::SeqCst);
        async move {
            assert!(fault != Fault::ToolPanics, "{PANIC}");
            Ok(json!({ "fields": [] }))
        }
    });
    let agent = Agent::builder(backend.model(settings).unwrap()).tool(tool).build().unwrap();
    let start = Instant::now();
    let ending = agent.run("Hi").await;
    Seen {
        ending,
        requests: server.requests(),
        tool_runs: runs.load(Ordering::SeqCst),
        took: start.elapsed(),
    }
}

fn check(seen: Seen, right: Right, backend: Backend, case: &str) {
    let run = match (seen.ending, right) {
        (Err(run), Right::Fails(kind, words)) => {
            let error = run.error().unwrap_or_else(|| panic!("{case}: {run}"));
            assert!(error.kind() == kind && error.to_string().contains(words), "{case}: {error:?}");
            assert!(
                !format!("{run:?} {}", run.journal().to_json().unwrap()).contains(KEY),
                "{case}"
            );
            assert_eq!((seen.tool_runs, &*run.text()), (0, ""), "{case}");
            let is_final = backend == Backend::Giselle || !error.is_retryable();
            return assert_eq!(seen.requests.len(), if is_final { 1 } else { 3 }, "{case}");
        }
        (Ok(run), _) => run,
        (Err(run), _) => panic!("{case}: {run}"),
    };
    assert_eq!(run.text(), "Done", "{case}");
    let history = run.history();
    let results: Vec<_> = history.iter().flat_map(Message::tool_results).collect();
    match right {
        Right::Fails(..) => panic!("{case} completed"),
        Right::Retried => assert!(seen.requests.len() == 2 && seen.took.as_secs() >= 1, "{case}"),
        Right::CallsKeptApart => {
            let ids: HashSet<_> = results.iter().map(|result| &result.tool_call_id).collect();
            assert_eq!((results.len(), ids.len()), (2, 2), "{case}");
            assert_eq!(seen.tool_runs, if backend == Backend::Giselle { 0 } else { 2 }, "{case}");
        }
        Right::ModelIsTold(words) => {
            let [result] = results[..] else { panic!("{case}: {results:?}") };
            let told = result.output.to_text();
            assert!(result.output.is_error() && told.contains(words), "{case}: {told}");
            let (sent, told) = (seen.requests[1].json().to_string(), json!(told).to_string());
            assert!(sent.contains(told.trim_matches('"')), "{case}: {sent}");
        }
    }
}

#[tokio::test]
async fn every_fault_comes_out_right_on_every_backend() {
    let cases = TABLE.into_iter().flat_map(|(fault, right)| {
        Backend::ALL.map(|backend| async move {
            check(
                run(fault, right, backend).await,
                right,
                backend,
                &format!("{fault:?} on {backend:?}"),
            );
        })
    });
    futures::future::join_all(cases).await;
}
