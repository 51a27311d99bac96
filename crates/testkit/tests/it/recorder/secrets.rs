use lariat_anthropic::{Anthropic, Settings};
use lariat_testkit::{ReplayServer, Response};
use serde_json::Value;

use super::*;

/// Every made-up secret here holds this mark.
const MARK: &str = "S3CRET";

#[track_caller]
fn assert_no_secret(file: &Scratch) {
    assert!(!file.text().contains(MARK), "{}", file.text());
}

fn claude_says(block: Value, delta: Value, reason: &str) -> Response {
    Response::sse([
        json!({ "type": "message_start", "message": { "id": "m1", "usage": { "input_tokens": 5 } } }),
        json!({ "type": "ping", "trace": "raw-S3CRET" }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": { "output_tokens": 7 } }),
        json!({ "type": "message_stop" }),
    ])
    .header("set-cookie", "session=cookie-S3CRET")
}

#[tokio::test]
async fn a_run_over_a_real_backend_replays_with_no_server_and_stores_no_key() {
    let key = "made-up-key-S3CRET";
    let refusal = json!({ "type": "error", "error": { "type": "authentication_error", "message": format!("bad key {key}") } });
    let server = ReplayServer::start([
        claude_says(
            json!({ "type": "tool_use", "id": "toolu_01", "name": "weather", "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": "{}" }),
            "tool_use",
        ),
        claude_says(
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": "It is sunny." }),
            "end_turn",
        ),
        Response::json(&refusal).status(401),
    ])
    .await
    .unwrap();
    let agent = |model| {
        let builder = weather_agent(model, "sunny").to_builder();
        let everything = |call: &mut CallOptions| {
            (call.include_raw_chunks, call.include_request_body) = (true, true)
        };
        builder.options(everything).build().unwrap()
    };
    let anthropic = Anthropic::new(Settings::new().base_url(server.url()).api_key(key)).unwrap();
    let file = Scratch::new();
    let model = file.record(anthropic.model("claude-sonnet-4-6")).await;
    let recorded = agent(model.clone()).run("Oslo").await.unwrap();
    let error = model.generate("Hi").await.unwrap_err();
    assert_eq!(server.requests()[0].header("x-api-key"), Some(key));
    drop(server);
    assert_no_secret(&file);

    let model = file.replay().await;
    let replayed = agent(model.clone()).run("Oslo").await.unwrap();
    assert_eq!(replayed.text(), "It is sunny.");
    assert_eq!((replayed.history(), replayed.usage()), (recorded.history(), recorded.usage()));
    assert_eq!(model.generate("Hi").await.unwrap_err(), error);
}

fn call_with_credentials(secret: &str) -> CallOptions {
    let url = format!("https://me:{secret}@files.example/a.png?X-Amz-Signature={secret}&v=2");
    let mut call = CallOptions::from(Message::user(File::new("image/png", url)));
    call.headers = vec![
        ("Authorization".into(), format!("Bearer header-{secret}")),
        ("x-odd-name".into(), format!("odd-{secret}")),
    ];
    call.provider_options =
        Metadata::new().with("acme", "apiKey", format!("option-{secret}")).with(
            "acme",
            "mcp_servers",
            json!([{ "authorization_token": format!("nested-{secret}") }]),
        );
    let mcp = ProviderTool::new("acme.mcp", "docs")
        .with_arg("server_url", format!("https://mcp.example/s/{secret}/mcp"))
        .with_arg("headers", json!({ "x-team-key": format!("tool-{secret}") }));
    call.provider_tools.push(mcp);
    call
}

#[tokio::test]
async fn the_credentials_of_a_call_are_not_stored_and_need_not_be_the_same_in_a_replay() {
    let words = "header-S3CRET odd-S3CRET (https://mcp.example/s/S3CRET/mcp) key=sk-S3CRET1 Bearer other-S3CRET";
    let metadata = Metadata::new().with("acme", "accessToken", MARK);
    let echo = Script::new()
        .text("It is option-S3")
        .text("CRET, nested-S3CRET or tool-S3CRET.")
        .write(move |out| out.end_text(metadata.clone()));
    let error = Error::new(ErrorKind::Auth, words).with_provider_message(words);
    let file = Scratch::new();
    let model = file.record(ScriptedModel::new([echo, Script::new().fail(error)])).await;
    model.generate(call_with_credentials(MARK)).await.unwrap();
    model.generate(call_with_credentials(MARK)).await.unwrap_err();
    assert_no_secret(&file);
    assert!(!format!("{model:?}").contains(MARK));

    let reply = file.replay().await.generate(call_with_credentials("another")).await.unwrap();
    assert_eq!(reply.text(), "It is [redacted], [redacted] or [redacted].");
}

#[tokio::test]
async fn a_redacted_text_may_differ_between_runs() {
    let (first, second) = (r"C:\tmp\S3CRET", "/tmp/other");
    let real = ScriptedModel::new([Script::new().call("list", json!({ "path": first }))]);
    let file = Scratch::new();
    file.record(real)
        .await
        .redact(first)
        .redact("")
        .generate(format!("List {first}"))
        .await
        .unwrap();
    assert_no_secret(&file);
    let reply =
        file.replay().await.redact(second).generate(format!("List {second}")).await.unwrap();
    assert_eq!(reply.message.tool_calls().next().unwrap().input, json!({ "path": "[redacted]" }));
}

#[tokio::test]
async fn raw_chunks_pass_through_a_recording_and_are_a_warning_in_a_replay() {
    let mut call = CallOptions::new("Hi");
    call.include_raw_chunks = true;
    let file = Scratch::new();
    let real = ScriptedModel::new([Script::new().write(|out| out.raw(MARK.into()))]);
    let parts = transcript(&file.record(real).await, &call).await.unwrap();
    assert!(parts.iter().any(|part| matches!(part, Ok(StreamPart::Raw { .. }))));
    assert_no_secret(&file);
    let reply = file.replay().await.generate(call).await.unwrap();
    assert_mentions(&reply.warnings[0], &["includeRawChunks"]);
}
