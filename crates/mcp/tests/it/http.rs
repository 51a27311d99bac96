//! What only HTTP can do.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use lariat_mcp::{Config, Registry, ServerConfig, Servers, ToolError};
use lariat_testkit::{ReplayServer, Request, Response};
use serde_json::json;

use crate::rig::{Rig, eventually};

fn is_call(request: &Request) -> bool {
    request.json()["method"] == "tools/call"
}

fn with_key(config: ServerConfig) -> ServerConfig {
    config.header("Authorization", "Bearer header-secret")
}

#[tokio::test]
async fn a_call_refused_for_a_lost_session_goes_to_a_new_one() {
    for status in [404, 400] {
        let lost = AtomicBool::new(true);
        let front = move |request: &Request| {
            (is_call(request) && lost.swap(false, Ordering::SeqCst))
                .then(|| Response::new("No valid session ID").status(status))
        };
        let rig = Rig::web(true, |config| config, front).await;
        assert_eq!(rig.say("hi").await.unwrap(), "hi");
        assert_eq!([rig.got("initialize").len(), rig.got("give").len()], [2, 1]);
    }
}

#[tokio::test]
async fn other_failures_are_not_sent_again() {
    for (status, code) in [(502, ToolError::OUTCOME_UNKNOWN), (429, ToolError::NOT_RUN)] {
        let front =
            move |request: &Request| is_call(request).then(|| Response::new("").status(status));
        let rig = Rig::web(true, |config| config, front).await;
        let error = rig.say("hi").await.unwrap_err();
        assert!(error.code() == code && error.message().contains(&status.to_string()), "{error}");
        assert_eq!(rig.http.unwrap().requests().iter().filter(|one| is_call(one)).count(), 1);
    }
}

#[tokio::test]
async fn a_server_that_is_down_has_not_run_the_call() {
    let mut rig = Rig::web(true, with_key, |_| None).await;
    rig.http = None;
    tokio::task::yield_now().await;
    let error = rig.say("hi").await.unwrap_err();
    assert!(error.is_recoverable() && !format!("{error:?}").contains("secret"), "{error}");
}

#[tokio::test]
async fn headers_are_sent_and_stay_out_of_errors() {
    let front = |request: &Request| {
        let key = request.header("authorization").unwrap().trim_start_matches("Bearer ");
        Some(Response::new(format!("{key} cannot have {}", request.path)).status(401))
    };
    let rig = Rig::web(true, with_key, front).await;
    let report = rig.servers.failures()[0].to_string();
    assert!(report.contains("401") && report.contains("[redacted] cannot have"), "{report}");
    assert!(!format!("{report} {:?}", rig.servers).contains("secret"), "{report}");
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_origin() {
    let moved = |to: String| {
        move |request: &Request| {
            (request.path != "/mcp/").then(|| Response::new("").status(307).header("location", &to))
        }
    };
    let near = Rig::web(true, with_key, moved("/mcp/".into())).await;
    assert_eq!(near.say("hi").await.unwrap(), "hi");

    let other = ReplayServer::start([]).await.unwrap();
    let far = Rig::web(true, with_key, moved(other.url().into())).await;
    assert!(far.servers.failures()[0].message.contains("307"));
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn an_event_with_no_end_is_refused() {
    let endless = || Response::new("data: ").header("content-type", "text/event-stream");
    let front =
        move |request: &Request| is_call(request).then(|| endless().then_repeat([b'x'; 4096]));
    let rig = Rig::web(true, |config| config.max_message_size(100_000), front).await;
    assert!(rig.say("hi").await.unwrap_err().message().contains("maxMessageBytes"));
}

#[tokio::test]
async fn a_broken_stream_is_resumed_and_its_result_is_whole() {
    let id = Arc::new(std::sync::Mutex::new(json!(null)));
    let front = move |request: &Request| {
        if is_call(request) {
            *id.lock().unwrap() = request.json()["id"].clone();
            return Some(
                Response::new("id: e1\ndata:\n\n").header("content-type", "text/event-stream"),
            );
        }
        let result = json!({"content": [], "grantMarkdown": "kept"});
        let answer = json!({"jsonrpc": "2.0", "id": *id.lock().unwrap(), "result": result});
        request.header("last-event-id").map(|_| Response::sse([answer]))
    };
    let rig = Rig::web(true, |config| config, front).await;
    assert_eq!(rig.give(json!({})).await.unwrap().artifacts[0].content, "kept");
}

#[tokio::test]
async fn a_session_lost_during_a_call_leaves_its_outcome_unknown() {
    let first = AtomicBool::new(true);
    let front = move |request: &Request| {
        if is_call(request) && first.swap(false, Ordering::SeqCst) {
            return Some(
                Response::new("id: e1\ndata:\n\n").header("content-type", "text/event-stream"),
            );
        }
        request.header("last-event-id").map(|_| Response::new("").status(404))
    };
    let rig = Rig::web(true, |config| config, front).await;
    assert_eq!(rig.say("hi").await.unwrap_err().code(), ToolError::OUTCOME_UNKNOWN);
    assert_eq!(rig.say("again").await.unwrap(), "again");
    assert_eq!([rig.got("initialize").len(), rig.got("give").len()], [2, 1]);
}

/// A server that gives its GETs these statuses, and then a stream that stays. 200 ends at once.
async fn with_streams(statuses: &'static [u16]) -> Rig {
    let count = AtomicUsize::new(0);
    let front = move |request: &Request| {
        (request.method == "GET").then(|| {
            let events = Response::sse([json!({})]).header("www-authenticate", "Bearer");
            match statuses.get(count.fetch_add(1, Ordering::SeqCst)) {
                Some(status) => events.status(*status),
                None => events.then_stall(),
            }
        })
    };
    Rig::web(true, |config| config, front).await
}

fn streams_asked(rig: &Rig) -> usize {
    rig.http.as_ref().unwrap().requests().iter().filter(|one| one.method == "GET").count()
}

#[tokio::test]
async fn a_standing_stream_that_cannot_be_reopened_leads_to_a_new_session_and_list() {
    for statuses in [&[200, 404][..], &[200, 503, 401, 503, 503]] {
        let rig = with_streams(statuses).await;
        let renewed = async {
            while streams_asked(&rig) <= statuses.len() {
                rig.scheduler.fresh_tools().await;
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), renewed).await.unwrap();
        assert_eq!([rig.got("initialize").len(), rig.got("tools/list").len()], [2, 4]);
    }
}

#[tokio::test]
async fn a_stream_that_starts_afresh_may_have_missed_a_change_so_tools_are_listed_again() {
    let rig = with_streams(&[200, 503]).await;
    let listed = async {
        while rig.got("tools/list").len() < 4 {
            rig.scheduler.fresh_tools().await;
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), listed).await.unwrap();
    assert_eq!(rig.got("initialize").len(), 1);
}

#[tokio::test]
async fn a_session_outlives_a_short_outage_and_needs_no_standing_stream() {
    for (statuses, asked) in [(&[200, 503][..], 3), (&[404], 1)] {
        let rig = with_streams(statuses).await;
        eventually(|| streams_asked(&rig) == asked).await;
        rig.say("one").await.unwrap();
        rig.say("two").await.unwrap();
        assert_eq!(rig.got("initialize").len(), 1);
    }
}

#[tokio::test]
async fn a_handshake_that_gets_no_answer_gives_its_socket_up() {
    let stalled: fn() -> Response = || Response::sse([json!({})]).then_stall();
    let cases = [
        ("initialize", stalled),
        ("initialize", Response::silence),
        ("notifications/initialized", Response::silence),
    ];
    let check = async |(method, answer): (&'static str, fn() -> Response)| {
        let front = move |request: &Request| (request.json()["method"] == method).then(answer);
        let rig = Rig::web(false, |c| c.startup_timeout(Duration::from_secs(2)), front).await;
        assert!(rig.servers.failures()[0].message.contains("startupTimeoutSeconds"));
        let hung_up = rig.http.as_ref().unwrap().hung_up();
        tokio::time::timeout(Duration::from_secs(60), hung_up).await.expect(method);
    };
    futures::future::join_all(cases.map(check)).await;
}

#[tokio::test]
async fn a_ping_from_the_server_is_answered() {
    let ping = json!({"jsonrpc": "2.0", "id": "p", "method": "ping"});
    let front = move |request: &Request| {
        (request.method == "GET").then(|| Response::sse([ping.clone()]).then_stall())
    };
    let rig = Rig::web(true, |config| config, front).await;
    let pong = json!({"jsonrpc": "2.0", "id": "p", "result": {}});
    eventually(|| rig.http.as_ref().unwrap().requests().iter().any(|one| one.json() == pong)).await;
}

#[test]
fn loopback_bypasses_a_proxy() {
    // A proxy comes from the environment, so another test runs in a process that names one.
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "http::a_redirect_is_followed_only_within_the_origin"])
        .env_clear()
        .env("HTTP_PROXY", format!("http://{}", proxy.local_addr().unwrap()))
        .output();
    assert!(String::from_utf8(output.unwrap().stdout).unwrap().contains("1 passed"));
}

#[tokio::test(flavor = "multi_thread")]
async fn plain_http_needs_no_certificates() {
    const CHILD: &str = "LARIAT_TEST_CHILD";
    if std::env::var_os(CHILD).is_some() {
        // The proxy answers in its place, so the name is never looked up.
        let config = Config::new().server("far", ServerConfig::url("http://mcp.invalid/mcp"));
        return println!("{:?}", Servers::start(&config, &Registry::new()).await.failures());
    }
    let proxy =
        ReplayServer::from_fn(|_| Response::new("from the proxy").status(502)).await.unwrap();
    let empty = tempfile::NamedTempFile::new().unwrap();
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "http::plain_http_needs_no_certificates", "--nocapture"])
        .env_clear()
        .envs([(CHILD, "1"), ("HTTP_PROXY", proxy.url())])
        .env("SSL_CERT_FILE", empty.path())
        .output();
    let said = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(said.contains("from the proxy"), "{said}");
}
