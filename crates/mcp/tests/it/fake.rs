//! A small MCP server. Its state is a file of the messages that it got, which outlives it.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

use lariat_testkit::{Request, Response};
use serde_json::{Value, json};

pub(crate) const LOG_VARIABLE: &str = "LARIAT_FAKE_MCP_LOG";
/// The test whose process becomes the server.
pub(crate) const TEST: &str = "fake::lines_that_are_not_messages_are_skipped";

#[derive(PartialEq)]
enum Then {
    GoOn,
    Hang,
    Die,
}

#[tokio::test]
async fn lines_that_are_not_messages_are_skipped() {
    let Some(log) = std::env::var_os(LOG_VARIABLE).map(PathBuf::from) else {
        let rig = crate::rig::Rig::stdio().await;
        return assert_eq!(rig.say("hi").await.unwrap(), "hi");
    };
    // After the test runner's own lines.
    println!("\n[1, 2]\n{{\"id\": 0, \"log\": \"ready\"}}");
    for line in std::io::stdin().lines() {
        let (messages, then) = answer(&log, &serde_json::from_str(&line.unwrap()).unwrap());
        messages.iter().for_each(|message| println!("{message}"));
        if then == Then::Die {
            eprintln!("out of cheese");
            std::process::exit(3);
        }
    }
    std::process::exit(0);
}

pub(crate) fn received(log: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(log).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

pub(crate) fn over_http(log: &Path, request: &Request, sse: bool) -> Response {
    if request.method != "POST" {
        return Response::new("").status(405);
    }
    let (messages, then) = answer(log, &request.json());
    let response = match (&messages[..], then) {
        ([], Then::GoOn) => Response::new("").status(202),
        ([one], Then::GoOn) if !sse => {
            Response::new(&**one).header("content-type", "application/json")
        }
        (_, then) => {
            let events = Response::sse(messages.into_iter().map(Value::from));
            match then {
                Then::GoOn => events,
                Then::Hang => events.then_stall(),
                Then::Die => events.then_cut(),
            }
        }
    };
    response.header("mcp-session-id", "s1")
}

fn answer(log: &Path, message: &Value) -> (Vec<String>, Then) {
    let mut file = OpenOptions::new().create(true).append(true).open(log).unwrap();
    file.write_all(format!("{message}\n").as_bytes()).unwrap();
    let (id, params) = (&message["id"], &message["params"]);
    let reply =
        |key: &str, value: Value| json!({"jsonrpc": "2.0", "id": id, key: value}).to_string();
    let result = |value| reply("result", value);
    let notice = |method: &str, params: Value| {
        json!({"jsonrpc": "2.0", "method": format!("notifications/{method}"), "params": params})
            .to_string()
    };
    let progress = || {
        let token = &params["_meta"]["progressToken"];
        notice(
            "progress",
            json!({"progressToken": token, "progress": 1, "total": 4, "message": "busy"}),
        )
    };
    let arguments = &params["arguments"];
    let messages = match (message["method"].as_str().unwrap_or_default(), params["name"].as_str()) {
        ("initialize", _) => {
            let info = json!({"name": "fake", "version": "1"});
            vec![result(
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}),
            )]
        }
        ("server/discover", _) => {
            vec![reply("error", json!({"code": -32601, "message": "Method not found"}))]
        }
        ("tools/list", _) => vec![result(page(log, &params["cursor"]))],
        (_, Some("give")) => vec![result(arguments["result"].clone())],
        (_, Some("docs.create")) => vec![reply("error", arguments["error"].clone())],
        // This writes the text of `json` as the result, which need not be JSON that Rust can hold.
        (_, Some("garble")) => {
            vec![result(json!("RAW")).replace(r#""RAW""#, arguments["json"].as_str().unwrap())]
        }
        (_, Some("grow")) => vec![notice("tools/list_changed", json!({})), result(json!({}))],
        (_, Some("work")) => return (vec![progress()], Then::Hang),
        (_, Some("die")) => return (vec![progress()], Then::Die),
        _ => Vec::new(),
    };
    (messages, Then::GoOn)
}

fn page(log: &Path, cursor: &Value) -> Value {
    let tool = |name: &str, hints: Value| json!({"name": name, "description": name, "inputSchema": {"type": "object"}, "annotations": hints});
    if cursor.is_null() {
        let give = tool("give", json!({"readOnlyHint": true}));
        let create = tool("docs.create", json!({"destructiveHint": false}));
        return json!({"tools": [give, {"name": "schemaless"}, create], "nextCursor": "2"});
    }
    let grown = received(log).iter().any(|message| message["params"]["name"] == "grow");
    let names = ["garble", "work", "die", if grown { "grown" } else { "grow" }];
    let mut tools = names.map(|name| tool(name, json!(null))).to_vec();
    let choices = json!([{"required": ["a"]}, {"required": ["b"]}]);
    tools.push(json!({"name": "either", "inputSchema": {"anyOf": choices}}));
    json!({"tools": tools})
}
