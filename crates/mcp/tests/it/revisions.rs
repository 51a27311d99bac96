//! Choosing a revision of the protocol, and what is new in 2026-07-28.

use lariat_testkit::{Request, Response};
use serde_json::{Value, json};

use crate::rig::{Rig, result};

const NEWEST: &str = "2026-07-28";

fn revision(rig: &Rig) -> &str {
    assert_eq!(rig.servers.failures(), []);
    rig.servers.statuses()[0].revision.as_deref().unwrap()
}

fn unsupported(request: &Value, supported: &str) -> Value {
    let data = json!({"supported": [supported], "requested": "?"});
    let error = json!({"code": -32022, "message": "Unsupported protocol version", "data": data});
    json!({"jsonrpc": "2.0", "id": request["id"], "error": error})
}

fn discovered() -> Value {
    json!({
        "resultType": "complete", "supportedVersions": [NEWEST], "capabilities": {"tools": {}},
        "ttlMs": 0, "cacheScope": "private", "instructions": "Be brief.",
    })
}

/// A server of the newest revision alone. `call` makes the result of a call from its params.
async fn newest(call: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Rig {
    let front = move |request: &Request| {
        let message = request.json();
        let asked = &message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"];
        if asked != NEWEST || request.header("mcp-protocol-version") != Some(NEWEST) {
            return Some(Response::json(&unsupported(&message, NEWEST)).status(400));
        }
        assert_eq!(request.header("mcp-method"), message["method"].as_str());
        let tool = json!({"name": "give", "inputSchema": {"type": "object"}});
        let answer = match message["method"].as_str().unwrap() {
            "server/discover" => discovered(),
            "tools/list" => json!({"resultType": "complete", "tools": [tool]}),
            _ => call(&message["params"]),
        };
        Some(result(&message, answer))
    };
    Rig::web(false, |config| config, front).await
}

fn complete(text: &str) -> Value {
    let meta = json!({"io.modelcontextprotocol/serverInfo": {"name": "new", "version": "1"}});
    json!({"resultType": "complete", "content": [{"type": "text", "text": text}], "_meta": meta})
}

#[tokio::test]
async fn a_server_that_takes_only_the_newest_revision_works() {
    let rig = newest(|_| complete("done")).await;
    assert_eq!(revision(&rig), NEWEST);
    assert!(rig.servers.instructions().unwrap().ends_with("> Be brief."));
    let reply = rig.give(json!({})).await.unwrap();
    assert_eq!((&*reply.output.to_text(), &reply.artifacts[..]), ("done", &[][..]));
}

#[cfg(unix)]
#[tokio::test]
async fn a_program_that_takes_only_the_newest_revision_works() {
    let answer = |result: Value| json!({"jsonrpc": "2.0", "id": "ID", "result": result});
    let answers = [
        ("initialize", unsupported(&json!({"id": "ID"}), NEWEST)),
        ("server/discover", answer(discovered())),
        ("tools/list", answer(json!({"tools": [{"name": "give", "inputSchema": {}}]}))),
        ("tools/call", answer(complete("done"))),
    ];
    let cases = answers.map(|(method, answer)| {
        format!("*'\"{method}\"'*) echo '{}';;", answer.to_string().replace(r#""ID""#, "'$id'"))
    });
    let id = r#"id=${line#*\"id\":}; id=${id%%,*}"#;
    let script =
        format!("while read -r line; do {id}; case $line in {} esac; done", cases.concat());
    let rig = Rig::script(&script, |config| config).await;
    assert_eq!(revision(&rig), NEWEST);
    assert_eq!(rig.say("").await.unwrap(), "done");
}

#[tokio::test]
async fn an_older_server_works_however_it_refuses_the_probe() {
    let no_session =
        json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32000, "message": "No"}});
    for refusal in [
        Response::json(&no_session).status(400),
        Response::new("Missing session ID").status(400),
        Response::new("").status(202),
        Response::new("").status(500),
        Response::new("<html>"),
    ] {
        let front = move |request: &Request| {
            (request.json()["method"] == "server/discover").then(|| refusal.clone())
        };
        let rig = Rig::web(true, |config| config, front).await;
        assert_eq!(revision(&rig), "2025-06-18");
        assert_eq!(rig.say("hi").await.unwrap(), "hi");
    }
}

#[tokio::test]
async fn an_older_program_is_started_once_and_never_probed() {
    let rig = Rig::stdio().await;
    assert_eq!(revision(&rig), "2025-06-18");
    assert_eq!([rig.got("server/discover").len(), rig.got("initialize").len()], [0, 1]);
}

#[tokio::test]
async fn a_server_with_no_revision_in_common_says_so() {
    let front = |request: &Request| {
        Some(Response::json(&unsupported(&request.json(), "2099-01-01")).status(400))
    };
    let rig = Rig::web(false, |config| config, front).await;
    let failure = &rig.servers.failures()[0];
    assert!(failure.message.contains("2099-01-01"), "{failure}");
}

#[tokio::test]
async fn a_call_goes_on_for_as_many_rounds_as_the_server_asks() {
    let again = |state| json!({"resultType": "input_required", "requestState": state});
    let rig = newest(move |params| match params["requestState"].as_str() {
        None => again("one"),
        Some("one") => again("two"),
        Some(last) => complete(last),
    });
    assert_eq!(rig.await.say("").await.unwrap(), "two");
}

#[tokio::test]
async fn a_call_that_asks_for_input_fails_and_is_no_empty_success() {
    let asks = json!({"name": {"method": "elicitation/create", "params": {}}});
    let rig = newest(move |_| json!({"resultType": "input_required", "inputRequests": asks})).await;
    let error = rig.say("").await.unwrap_err();
    assert!(error.message().contains("asked the client for input"), "{error}");
}
