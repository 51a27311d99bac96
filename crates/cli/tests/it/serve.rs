#![cfg(unix)]

use lariat_testkit::Response;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, calls, ran, says, serve, told};
use crate::served::{Replica, Site, text_of, until};

#[tokio::test]
async fn an_approval_suspends_and_outlives_the_process() {
    let site = Site::new().await;
    let mut first = site.start(&[]).await;
    let stream = text_of(first.begin("pay-1")).await;
    assert!(stream.contains("tool-approval-request") && stream.contains(r#""kind":"exec""#));
    first.process.kill().await.unwrap();
    assert_eq!(site.count("start", "pay-1"), 0);

    let second = site.start(&[]).await;
    text_of(second.approval("pay-1").await).await;
    assert!(second.settled("pay-1").await.unwrap().to_string().contains("All done."));
    assert_eq!(site.count("end", "pay-1"), 1);

    site.sandbox.write("elsewhere/tools.toml", "");
    let mut elsewhere = site.command(&["--listen", "localhost:0"]);
    let elsewhere = Replica::start(elsewhere.current_dir(site.sandbox.path("elsewhere"))).await;
    assert_eq!(elsewhere.json("chat/pay-1").await, None);
}

#[tokio::test]
async fn sigterm_lets_the_run_under_way_finish() {
    let site = Site::new().await;
    let mut server = site.start(&["--store", "sqlite://../chats.db"]).await;
    let stream = server.begin("count-1").send().await.unwrap();
    until(async || site.count("start", "count-1") == 1).await;
    server.signal(rustix::process::Signal::TERM);
    assert!(stream.text().await.unwrap().contains(r#""finishReason":"stop""#));
    assert_eq!(server.process.wait().await.unwrap().code(), Some(0));
    assert!(site.sandbox.path("../chats.db").exists());
}

#[tokio::test]
async fn the_token_comes_from_the_environment() {
    let site = Site::new().await;
    let mut command = site.command(&["--listen", "127.0.0.1:0"]);
    let server = Replica::start(command.env("LARIAT_SERVER_TOKEN", "s3cret")).await;
    assert_eq!(server.get("chat").send().await.unwrap().status(), 401);
    text_of(server.get("chat").bearer_auth("s3cret")).await;
}

#[tokio::test]
async fn a_wrong_setting_is_wrong_usage() {
    let site = Site::new().await;
    for (args, cause) in [
        (["--listen", "0.0.0.0:0"], "LARIAT_SERVER_TOKEN"),
        (["--listen", "8787"], "HOST:PORT"),
        (["--store", "mysql://me:hunter2@localhost/db"], "sqlite:// or postgres://"),
        (["--allow-origin", "example.com"], "not an origin"),
        (["--lease", "soon"], "number of seconds"),
        (["--on-message", "queue"], "interrupt, steer, reject"),
    ] {
        let ran = ran(&mut site.command(&args)).await;
        assert!(
            ran.code == 2 && ran.err.contains(cause) && !ran.err.contains("hunter2"),
            "{ran:?}"
        );
    }
}

const SERVE: [&str; 3] = ["serve", "--listen", "127.0.0.1:0"];

#[tokio::test]
async fn the_flag_decides_what_a_message_does_to_a_waiting_run() {
    let site = Site::new().await;
    for (policy, status, roles) in [
        ("interrupt", 200, &["user", "assistant", "user", "assistant"][..]),
        ("steer", 200, &["user", "user", "assistant"]),
        ("reject", 409, &["user", "assistant"]),
    ] {
        let (server, chat) = (site.start(&["--on-message", policy]).await, format!("pay-{policy}"));
        text_of(server.begin(&chat)).await;
        let message = json!({"role": "user", "parts": [{"type": "text", "text": "pay-more"}]});
        let second = server.post("chat", json!({"id": chat, "message": message})).send().await;
        assert_eq!(second.unwrap().status(), status);
        let stored = server.settled(&chat).await.unwrap();
        let stored: Vec<_> =
            stored["messages"].as_array().unwrap().iter().map(|it| &it["role"]).collect();
        assert_eq!(stored, roles);
    }
}

/// Posts `output` as the result of the call that the conversation `c` waits for.
async fn run_client_tool(server: &Replica, tool: &str, output: Value) -> String {
    let mut message = server.json("chat/c").await.unwrap()["messages"][1].take();
    let mut parts = message["parts"].as_array_mut().unwrap().iter_mut();
    let part = parts.find(|part| part["type"] == format!("tool-{tool}")).unwrap();
    assert_eq!(part["state"], "input-available");
    (part["state"], part["output"]) = ("output-available".into(), output);
    text_of(server.post("chat", json!({"id": "c", "message": message}))).await
}

#[tokio::test]
async fn a_client_tool_of_the_config_is_offered_only_when_serving() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "lariat.toml",
        "\u{feff}[[clientTools]]\r\nName = ' locate '\r\ndescription = 'Where the user is'\r\n\
         schema = { type = 'object', properties = { exact = { type = 'boolean' } } }\r\n",
    );
    let model = serve([calls("locate", json!({"exact": true})), says("Lisbon"), says("Hi")]).await;
    let server = Replica::start(&mut sandbox.on(&model, &SERVE)).await;
    text_of(server.begin("c")).await;
    assert!(run_client_tool(&server, "locate", json!({"city": "Lisbon"})).await.contains("Lisbon"));
    assert_eq!(told(&model, 1), r#"{"city":"Lisbon"}"#);

    assert_eq!(ran(&mut sandbox.on(&model, &["run", "Hi"])).await.code, 0);
    let offers = |request: usize| model.requests()[request].json()["tools"].to_string();
    assert!(offers(0).contains("exact") && !offers(2).contains("locate"));
}

#[tokio::test]
async fn a_browser_answers_a_form_tool_of_giselle() {
    let sandbox = Sandbox::new();
    sandbox.write("lariat.toml", "client_tools = [{ name = 'getFormSnapshot' }]");
    let asks = json!({"type": "snapshot_request", "requestId": "r1", "instruction": "Read it"});
    let answer = json!({"type": "message", "role": "assistant", "content": "An empty form"});
    let turns = [vec![asks], vec![answer, json!({"type": "snapshot"})]];
    let giselle = serve(turns.map(Response::ndjson)).await;
    let mut command = sandbox.lariat(&SERVE);
    command.env("LARIAT_MODEL", "giselle:giselle-agent").env("GISELLE_SNAPSHOT_ID", "s");
    let server = Replica::start(command.env("GISELLE_AGENT_BASE_URL", giselle.url())).await;
    text_of(server.begin("c")).await;
    let stream = run_client_tool(&server, "getFormSnapshot", json!({"fields": []})).await;
    assert!(stream.contains("An empty form"), "{stream}");
    let results = &giselle.requests()[1].json()["tool_results"];
    assert_eq!(results[0]["output"], json!({"fields": []}), "{results}");
}

#[tokio::test]
async fn a_wrong_client_tool_is_named() {
    for (tools, cause) in [
        ("{ name = 'a' }", "needs a `description`"),
        ("{ description = 'A' }", "missing field `name`"),
        ("{ name = 'a', description = 'A', schema = { type = 'string' } }", "must be a table"),
        ("{ name = 'a', description = 'A', schema = { required = 1 } }", "in `schema`"),
        ("{ name = 'a', description = 'A' }, { name = 'a', description = 'B' }", "twice"),
        ("{ name = 'shell', description = 'A' }", "shell"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("lariat.toml", format!("client_tools = [{tools}]"));
        let ran = ran(&mut sandbox.lariat(&SERVE)).await;
        let is_named = ran.err.contains("client_tools") && ran.err.contains(cause);
        assert!(ran.code == 2 && is_named, "{ran:?}");
    }
}

/// The words after `label` in one of a process's files under `/proc`.
#[cfg(target_os = "linux")]
fn reported(server: &Replica, file: &str, label: &str) -> Vec<String> {
    let text = std::fs::read_to_string(format!("/proc/{}/{file}", server.process.id().unwrap()));
    let line = text.unwrap().lines().find_map(|it| Some(it.strip_prefix(label)?.to_owned()));
    line.unwrap().split_whitespace().map(str::to_owned).collect()
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_soft_limit_on_open_files_is_raised() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.program("sh");
    let limited = r#"ulimit -S -n 256 && ulimit -H -n 1000 && exec "$@""#;
    command.args(["-c", limited, "sh", env!("CARGO_BIN_EXE_lariat")]).args(SERVE);
    let server = Replica::start(&mut command).await;
    assert_eq!(reported(&server, "limits", "Max open files")[..2], ["1000", "1000"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_data_part_of_small_rows_takes_a_small_multiple_of_its_size() {
    let (sandbox, model) = (Sandbox::new(), serve([says("Got it"), says("Again")]).await);
    let server = Replica::start(&mut sandbox.on(&model, &SERVE)).await;
    let peak = || reported(&server, "status", "VmHWM:")[0].parse::<usize>().unwrap() * 1024;
    let before = peak();
    let rows = format!("[{}0]", r#"{"a":1},"#.repeat(500_000));
    let message = json!({"role": "user", "parts": [
        {"type": "text", "text": "Rows"}, {"type": "data-rows", "data": "ROWS"},
    ]});
    let body = json!({"id": "c", "message": message}).to_string().replace("\"ROWS\"", &rows);
    assert!(text_of(server.post("chat", Value::Null).body(body)).await.contains("Got it"));
    assert!(text_of(server.get("chat/c")).await.contains(&rows));
    assert!(text_of(server.begin("c")).await.contains("Again"));
    // Parsed into values, these rows took 150 times their size.
    let grown = peak() - before;
    assert!(grown < 25 * rows.len(), "{grown} bytes for {}", rows.len());
}
