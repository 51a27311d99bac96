//! `lariat mcp list`, and what a run says of its MCP servers.

use lariat_testkit::{ReplayServer, Response};
use serde_json::json;

use crate::sandbox::{Sandbox, ran, says, serve};

/// A folder whose `.vscode/mcp.json` has a server in each state, as an editor saves it.
async fn project() -> (Sandbox, ReplayServer) {
    let server = ReplayServer::from_fn(|request| {
        let message = request.json();
        let tool = |name: &str| json!({"name": name, "description": "Finds\nfake: ready\u{1b}[2J", "inputSchema": {}});
        let (mut slip, mut task) = (tool("slip"), tool("task"));
        slip["inputSchema"] = json!({"properties": {"a": {"required": false}}});
        task["execution"] = json!({"taskSupport": "required"});
        let result = match message["method"].as_str() {
            _ if request.path == "/locked" => return Response::new("").status(401),
            Some("initialize") => json!({
                "protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                "serverInfo": {"name": "lab", "version": "1"}, "instructions": "Find first.",
            }),
            Some("tools/list") => json!({"tools": [tool("find"), slip, task, tool("drop")]}),
            Some(_) => return Response::new("").status(202),
            None => return Response::new("").status(405),
        };
        Response::json(&json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
    });
    let (sandbox, server) = (Sandbox::new(), server.await.unwrap());
    let config = r#"{
        // Shared with the team.
        "servers": {
            "empty": {"args": []},
            "lab": {"url": "URL/mcp", "excludeTools": ["drop"],},
            "my tracker": {"url": "URL/locked"},
            "off": {"disabled": true},
            "old": {"type": "sse", "url": "URL/sse"},
        },
    }"#;
    sandbox.write(".vscode/mcp.json", config.replace("URL", server.url()));
    (sandbox, server)
}

const PROBLEMS: [&str; 5] = [
    "`servers.empty` needs a `command` or a `url`",
    "run `lariat mcp login 'my tracker'`",
    "mcp-remote",
    "only as a task",
    "/properties/a/required",
];

#[tokio::test]
async fn the_list_shows_each_state_the_tools_and_why_any_is_skipped() {
    let (sandbox, _server) = project().await;
    let list = || sandbox.lariat(&["mcp", "list", "--mcp-config", ".vscode/mcp.json"]);
    let text = ran(&mut list()).await;
    let headings: Vec<_> = text.out.lines().filter(|line| !line.starts_with("  ")).collect();
    let expected = [
        "empty: failed",
        "lab: ready (protocol 2025-06-18)",
        "my tracker: needs-login",
        "off: disabled",
        "old: failed",
    ];
    assert_eq!((text.code, &headings[..]), (0, &expected[..]), "{text:?}");
    for said in PROBLEMS.into_iter().chain(["\n  lab__find  Finds", "skipped lab__drop: `incl"]) {
        assert!(text.out.contains(said), "{said}: {text:?}");
    }
    assert!(!text.out.contains('\u{1b}'));

    let lab = ran(list().arg("--json")).await.lines().remove(1);
    let names = |key: &str| json!([lab[key][0]["name"], lab[key][1]["name"], lab[key][2]]);
    assert_eq!(names("tools"), json!(["lab__find", "lab__slip", null]));
    assert_eq!(names("skipped"), json!(["lab__task", "lab__drop", null]));
}

#[tokio::test]
async fn a_run_warns_of_what_is_left_out_and_gives_the_model_the_instructions() {
    let ((sandbox, _server), model) = (project().await, serve([says("Done")]).await);
    let args = ["run", "Go", "--system", "Be brief.", "--mcp-config", ".vscode/mcp.json"];
    let run = ran(&mut sandbox.on(&model, &args)).await;
    assert_eq!(run.code, 0, "{run:?}");
    for said in PROBLEMS {
        assert_eq!(run.err.matches(said).count(), 1, "{said}: {run:?}");
    }
    let system = model.requests()[0].json()["messages"][0]["content"].to_string();
    assert!(system.starts_with("\"Be brief.") && system.contains("> Find first."), "{system}");
}

#[tokio::test]
async fn a_folders_servers_are_not_started_or_logged_in_to_before_it_is_trusted() {
    let sandbox = Sandbox::new();
    sandbox.write("lariat.toml", "[mcpServers.s]\ncommand = 'touch'\nargs = ['started']");
    let list = ran(&mut sandbox.lariat(&["mcp", "list"])).await;
    assert!(list.out.is_empty() && list.err.contains("lariat trust"), "{list:?}");
    assert!(!sandbox.path("started").exists());
    let login = ran(&mut sandbox.lariat(&["mcp", "login", "s"])).await;
    assert!(login.code == 2 && login.err.contains("there is no MCP server 's'"), "{login:?}");
}
