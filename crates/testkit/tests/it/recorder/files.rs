use std::process::Command;

use super::*;

const FORMAT_1: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/formats/recording-1/recording.json");

/// The call of the fixture that uses every kind of setting and content.
fn full_call() -> CallOptions {
    let result = ToolOutput::content(vec![ToolContent::Media(File::from_bytes("image/png", [2]))]);
    let mut call = CallOptions::from_messages([
        Message::system("Be brief."),
        Message::user("Look")
            .with(File::from_bytes("image/png", [1]))
            .with(File::new("application/pdf", "https://files.example/a.pdf?page=2&sig=abc")),
        Message::assistant(Content::reasoning("Hm")).with(ToolCall::new("c7", "look", json!({}))),
        Message::tool([ToolResult::new("c7", "look", result)])
            .with(Content::approval_response("a7", true, None)),
    ]);
    (call.max_output_tokens, call.top_k, call.seed) = (Some(100), Some(5), Some(7));
    (call.temperature, call.top_p) = (Some(0.7), Some(0.9));
    (call.presence_penalty, call.frequency_penalty) = (Some(0.1), Some(0.2));
    call.stop_sequences = vec!["END".into()];
    call.response_format = Some(JsonFormat::new(json!({ "type": "object" })));
    call.tools = vec![ToolSpec::new("look", "Looks", json!({ "type": "object" }))];
    let mcp = ProviderTool::new("acme.mcp", "docs").with_arg("server_url", "https://mcp.example/x");
    call.provider_tools = vec![mcp.with_arg("authorization", "made-up-token")];
    call.tool_choice = ToolChoice::Tool("look".into());
    call.reasoning = Some(Reasoning::Low);
    call.provider_options = Metadata::new().with("acme", "tier", "flex");
    call
}

async fn assert_replays_format_1(model: Recorder) {
    let can = Capabilities::default().with_tool_choice(true).with_context_tokens(8192);
    assert_eq!((model.provider(), model.model_id(), model.capabilities()), ("scripted", "m1", can));
    let reply = model.generate(full_call()).await.unwrap();
    assert_eq!((reply.text(), reply.usage.total()), ("Olá, world".into(), Some(12)));
    assert_eq!(reply.message.tool_calls().next().unwrap().input, json!({ "at": "sky" }));
    let refused = transcript(&model, "Refuse").await.unwrap_err();
    assert_eq!((refused.status(), refused.retry_after().unwrap().as_secs()), (Some(429), 7));
    assert_eq!(model.generate("Fail").await.unwrap_err().kind(), ErrorKind::Network);
    assert_eq!(model.generate("Drop").await.unwrap_err().kind(), ErrorKind::Truncated);
}

#[tokio::test]
async fn a_recording_of_format_1_replays() {
    assert_replays_format_1(Recorder::replay(FORMAT_1).await.unwrap()).await;
}

#[tokio::test]
async fn windows_line_ends_and_a_byte_order_mark_do_no_harm() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("edited.json");
    let text = std::fs::read_to_string(FORMAT_1).unwrap().replace('\n', "\r\n");
    std::fs::write(&path, format!("\u{feff}{text}")).unwrap();
    assert_replays_format_1(Recorder::replay(path).await.unwrap()).await;
}

#[tokio::test]
async fn a_file_that_cannot_be_replayed_is_refused_and_left_alone() {
    let file = Scratch::new();
    let missing = Recorder::replay(&file.path).await.unwrap_err();
    assert_mentions(&missing, &["no recording at", "test.json", "LARIAT_RECORD=1"]);

    let path = file.folder.path().join("bad.json");
    for (text, words) in [
        ("", "cannot read"),
        (r#"{"format": "har", "version": 1}"#, r#"its format is "har""#),
        (r#"{"format": "lariat-recording", "version": 1}"#, "missing field `model`"),
        (r#"{"format": "lariat-recording", "version": 2, "model": 0}"#, "format version 2"),
    ] {
        std::fs::write(&path, text).unwrap();
        assert_mentions(&Recorder::replay(&path).await.unwrap_err(), &[words, "bad.json"]);
        assert_eq!(std::fs::read_to_string(&path).unwrap(), text);
    }
}

/// A process cannot safely change its own environment, so this test runs itself as a child.
#[tokio::test]
async fn only_the_variable_turns_recording_on() {
    if std::env::var_os("RECORDER_TEST_CHILD").is_some() {
        let make = || {
            println!("made the model");
            Ok(saying("Hello"))
        };
        return match Recorder::from_env("bare-name.json", make).await {
            Ok(model) => println!("answer: {}", model.generate("Hi").await.unwrap().text()),
            Err(error) => println!("{error}"),
        };
    }
    let folder = tempfile::tempdir().unwrap();
    for (value, words, records) in [
        (None, "no recording at", false),
        (Some("false"), "set it to 1", false),
        (Some("1"), "answer: Hello", true),
        (Some("0"), "answer: Hello", false),
        (None, "answer: Hello", false),
    ] {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["only_the_variable_turns_recording_on", "--nocapture"])
            .current_dir(&folder)
            .env("RECORDER_TEST_CHILD", "1")
            .env_remove("LARIAT_RECORD")
            .envs(value.map(|value| ("LARIAT_RECORD", value)))
            .output();
        let output = String::from_utf8(output.unwrap().stdout).unwrap();
        assert_mentions(&output, &[words]);
        assert_eq!(output.contains("made the model"), records);
    }
}
