use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

/// Starts the example with its data in `data`, and runs one of `page/test`'s scripts against it.
async fn browse(script: &str, data: &Path) {
    let mut server = Command::new(env!("CARGO_BIN_EXE_web-chat"))
        .arg("127.0.0.1:0")
        .env("WEB_CHAT_DATA", data)
        .env_remove("LARIAT_SERVER_TOKEN")
        .env_remove("OLLAMA_MODEL")
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let url = lines.next_line().await.unwrap().expect("the example did not start");

    node(script, &url, data).await;
}

async fn node(script: &str, argument: &str, data: &Path) {
    let browser = Command::new("node")
        .args([script, argument])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/page/test"))
        .env("WEB_CHAT_DATA", data)
        .kill_on_drop(true)
        .status();
    let status = tokio::time::timeout(Duration::from_secs(900), browser).await.unwrap();
    assert!(status.expect("node is not on PATH").success(), "{script} failed");
}

#[tokio::test]
#[ignore = "needs Ollama, Node, Chromium and the built page"]
async fn a_real_conversation_goes_through_an_approval_and_a_reload() {
    let data = tempfile::tempdir().unwrap();
    browse("conversation.mjs", data.path()).await;
    let notes = std::fs::read_to_string(data.path().join("notes.md")).unwrap();
    assert_eq!(notes.matches("Arc").count(), 1, "{notes}");
}

#[tokio::test]
#[ignore = "needs Node, Chromium and the built page"]
async fn markup_from_a_model_or_a_tool_stays_text() {
    browse("markup.mjs", tempfile::tempdir().unwrap().path()).await;
}

#[tokio::test]
#[ignore = "needs Node, Chromium and the built page"]
async fn the_page_copes_with_double_clicks_outages_and_phones() {
    let data = tempfile::tempdir().unwrap();
    node("mishaps.mjs", env!("CARGO_BIN_EXE_web-chat"), data.path()).await;
}
