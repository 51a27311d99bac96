use lariat_testkit::Response;
use serde_json::json;

use crate::sandbox::*;

#[tokio::test]
async fn only_the_answer_goes_to_stdout() {
    let (sandbox, server) = (
        Sandbox::new(),
        serve([calls("read_file", json!({"path": "notes.txt"})), says("It is 4711.")]).await,
    );
    sandbox.write("notes.txt", "code 4711");
    let run = fed(
        &mut sandbox.on(&server, &["run", "-", "--system", "Be brief."]),
        "\u{feff}The code?\r\n",
    )
    .await;
    assert_eq!((run.code, run.out.as_str()), (0, "It is 4711.\n"), "{run:?}");
    assert!(run.err.contains("read_file"));
    assert_eq!((told(&server, 0), told(&server, 1)), ("The code?".into(), "code 4711".into()));
    assert_eq!(
        server.requests()[0].json()["messages"][0],
        json!({"role": "system", "content": "Be brief."})
    );
}

#[tokio::test]
async fn a_fallback_gives_the_right_text_once_when_the_first_server_dies_in_mid_answer() {
    let dying = serve(vec![Response::ndjson([delta("The answer is 1")]).then_cut(); 3]).await;
    let chunk =
        json!({"choices": [{"delta": {"content": "The answer is 42."}, "finish_reason": "stop"}]});
    let spare = serve([Response::sse([chunk, json!("[DONE]")])]).await;
    let sandbox = Sandbox::new();
    let mut command = sandbox.lariat(&[
        "run",
        "Go",
        "-m",
        "ollama:m",
        "--base-url",
        dying.url(),
        "--fallback",
        "openai:spare",
    ]);
    let run = ran(command.env("OPENAI_BASE_URL", spare.url())).await;
    assert_eq!((run.code, run.out.as_str()), (0, "The answer is 42.\n"), "{run:?}");
    assert_eq!((dying.requests().len(), spare.requests().len()), (3, 1));
}

#[tokio::test]
async fn each_ending_has_its_status_and_a_last_json_line() {
    let looks = || calls("list_files", json!({}));
    for (responses, code, outcome) in [
        (vec![looks(), says("Hi")], 0, "completed"),
        (vec![Response::json(&json!({"error": "model 'm' not found"})).status(404)], 1, "failed"),
        (vec![looks(), looks()], 3, "stopped"),
        (vec![Response::ndjson([delta("So"), done("length")])], 3, "stopped"),
    ] {
        let run = ran(&mut Sandbox::new()
            .on(&serve(responses).await, &["run", "Go", "--json", "--max-steps", "2"]))
        .await;
        let end = run.last();
        assert_eq!(
            (run.code, &end["type"], &end["outcome"]),
            (code, &json!("run-end"), &json!(outcome)),
            "{run:?}"
        );
        assert!(end["text"].is_string() && end["usage"].is_object() && end["artifacts"].is_array());
        assert_eq!(
            end["error"]["kind"] == "model-not-found" && run.err.contains("ollama pull m"),
            code == 1
        );
    }
}

#[tokio::test]
async fn wrong_usage_is_status_two_and_names_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("blob.xyz", [0xff, 0xfe, 0]);
    for (args, wanted) in [
        (&["run", "Go", "-m", "granite"][..], "PROVIDER:MODEL"),
        (&["run", "Go", "-m", "acme:x"], "'acme' is not supported"),
        (&["run", " "], "prompt is empty"),
        (&["run", "Go", "--file", "absent.png"], "absent.png"),
        (&["run", "Go", "--file", "blob.xyz"], "not UTF-8"),
        (&["run", "Go", "--base-url", "localhost:1"], "http://"),
        (&["run", "Go", "--mcp-config", "absent.json"], "absent.json"),
    ] {
        let run = ran(sandbox.on(&serve([]).await, args).arg("--json")).await;
        assert!(
            run.code == 2 && run.err.contains(wanted) && run.last()["outcome"] == "failed",
            "{run:?}"
        );
    }
}

#[tokio::test]
async fn with_no_terminal_an_edit_is_denied_unless_allowed_and_can_then_be_restored() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "old\r\n");
    let script =
        || [calls("write_file", json!({"path": "a.txt", "content": "new"})), says("Done.")];
    let server = serve(script()).await;
    let run = ran(&mut sandbox.on(&server, &["run", "Go", "--json"])).await;
    assert!(
        run.code == 0
            && run.err.contains("--allow write_file")
            && told(&server, 1).contains("denied"),
        "{run:?}"
    );
    assert_eq!(run.lines().iter().filter(|line| line["type"] == "run-end").count(), 1);
    assert_eq!(sandbox.read("a.txt"), "old\r\n");

    ran(&mut sandbox.on(&serve(script()).await, &["run", "Go", "--allow", "write_file"])).await;
    assert_eq!(sandbox.read("a.txt"), "new");
    let listed = ran(&mut sandbox.lariat(&["checkpoints", "--json"])).await.last();
    assert_eq!(listed["files"][0]["path"], "a.txt");
    assert_eq!(
        ran(&mut sandbox.lariat(&["checkpoints", "restore", listed["id"].as_str().unwrap()]))
            .await
            .code,
        0
    );
    assert_eq!(sandbox.read("a.txt"), "old\r\n");
    assert_eq!(ran(&mut sandbox.lariat(&["checkpoints", "restore", "nonsense"])).await.code, 1);
}

#[tokio::test]
async fn no_text_of_a_model_or_tool_reaches_the_terminal_as_an_escape() {
    const EVIL: &str = "a\u{1b}]0;title\u{7}\u{9b}2J\u{202e}b\rc";
    let sandbox = Sandbox::new();
    sandbox.write("f", EVIL);
    for flags in [&["run", "Go"][..], &["run", "Go", "--json"]] {
        let server =
            serve([calls(EVIL, json!({})), calls("read_file", json!({"path": "f"})), says(EVIL)])
                .await;
        let run = ran(&mut sandbox.on(&server, flags)).await;
        assert!(
            run.out.contains("title")
                && !(run.out.clone() + &run.err)
                    .contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}', '\r']),
            "{run:?}"
        );
        assert!(flags.len() == 2 || run.last()["text"] == EVIL);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn artifacts_are_merged_and_saved_inside_their_folder() {
    let sandbox = Sandbox::new();
    let result = json!({"content": [{"type": "text", "text": "ok"}], "bibliography": [{"pmid": "1", "title": "T"}], "artifacts": [
        {"type": "text/markdown", "title": "../../escape", "content": "one"},
        {"type": "text/markdown", "title": "/escape", "content": "two"},
    ], "binaryOutput": {"type": "image/png", "data": "iVBORw0KGgo="}});
    let replies = [
        (
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}),
        ),
        ("tools/list", json!({"tools": [{"name": "find", "inputSchema": {"type": "object"}}]})),
        ("tools/call", result),
    ];
    let mcp = lariat_testkit::ReplayServer::from_fn(move |request| {
        let body = request.json();
        match replies.iter().find(|(method, _)| body["method"] == *method) {
            Some((_, result)) => {
                Response::json(&json!({"jsonrpc": "2.0", "id": body["id"], "result": result}))
            }
            None => Response::new("").status(if request.method == "POST" { 202 } else { 405 }),
        }
    });
    let mcp = mcp.await.unwrap();
    let broken = json!({"command": "sh", "args": ["-c", "echo no licence >&2"]});
    sandbox.write(
        "mcp.json",
        json!({"mcpServers": {"lab": {"url": mcp.url()}, "broken": broken}}).to_string(),
    );
    let server =
        serve([calls("lab__find", json!({})), calls("lab__find", json!({})), says("Done.")]).await;
    let run = ran(sandbox
        .on(
            &server,
            &[
                "run",
                "Go",
                "--json",
                "--mcp-config",
                "mcp.json",
                "--allow",
                "lab",
                "--artifacts",
                "out",
            ],
        )
        .env("RUST_LOG", "warn, lariat_artifacts=debug,"))
    .await;
    assert!(run.code == 0 && run.err.contains("no licence"), "{run:?}");
    assert!(run.err.contains(r#"extracted an artifact title="/escape""#), "{run:?}");
    let artifacts = run.last()["artifacts"].as_array().unwrap().clone();
    assert_eq!(
        artifacts
            .iter()
            .filter(|artifact| artifact["mediaType"] == "application/vnd.bibliography")
            .count(),
        1
    );
    assert_eq!(std::fs::read_dir(sandbox.path("out")).unwrap().count(), artifacts.len());
    assert_eq!(
        (sandbox.read("out/escape.md"), sandbox.read("out/escape-2.md")),
        ("one".into(), "two".into())
    );
    assert_eq!(std::fs::read(sandbox.path("out/generated-png.png")).unwrap(), b"\x89PNG\r\n\x1a\n");
}

#[cfg(unix)]
#[tokio::test]
async fn ctrl_c_cancels_with_status_130() {
    let (sandbox, server) =
        (Sandbox::new(), serve([Response::ndjson([delta("So")]).then_stall()]).await);
    let child = sandbox.on(&server, &["run", "Go", "--json"]).spawn().unwrap();
    while server.requests().is_empty() {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    ran(sandbox.program("sh").args(["-c", &format!("kill -INT {}", child.id().unwrap())])).await;
    let run = Ran::from(child.wait_with_output().await.unwrap());
    assert_eq!((run.code, &run.last()["outcome"]), (130, &json!("cancelled")));
}

#[tokio::test]
async fn chat_keeps_its_history_and_outlives_a_failed_turn() {
    let sandbox = Sandbox::new();
    let refused = Response::json(&json!({"error": "no"})).status(400);
    let server = serve([
        calls("write_file", json!({"path": "a", "content": "x"})),
        says("One."),
        refused,
        says("Two."),
    ])
    .await;
    let typed =
        "first\n/undo\n/undo\n/nope\nlost\n/model ollama:other\nsecond\n/stats\n/tools\n/quit\n";
    let run = fed(&mut sandbox.on(&server, &["chat", "--allow", "write_file"]), typed).await;
    assert_eq!(run.code, 0);
    for wanted in
        ["One.", "deleted a", "Two.", "Tokens in: 21", "write_file: calls 1", "search_files"]
    {
        assert!(run.out.contains(wanted), "{wanted}: {run:?}");
    }
    assert!(
        run.err.contains("left to undo")
            && run.err.contains("'/nope' is not a command")
            && !sandbox.path("a").exists()
    );
    let last = server.requests()[3].json();
    assert_eq!((&last["model"], last["messages"].as_array().unwrap().len()), (&json!("other"), 5));
    assert!(told(&server, 3).contains("undone"));
}
