//! `lariat mcp login` and `logout`, against the official SDK's servers in `tests/mcp-peers`.

use std::process::Stdio;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::sandbox::{Sandbox, calls, ran, says, serve, told};

#[tokio::test]
#[ignore = "needs node"]
async fn a_login_lasts_from_one_command_to_the_next_until_the_logout() {
    let sandbox = Sandbox::new();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/mcp-peers/sdk.mjs");
    let mut node = sandbox.program("node");
    let mut peer = node.args([script, "oauth", "new"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(peer.stdout.take().unwrap()).lines();
    let url = said.next_line().await.unwrap().expect("run `npm ci` in tests/mcp-peers");
    sandbox.write("mine.toml", format!("allow = ['sdk']\n[mcpServers.sdk]\nurl = '{url}'"));
    let mcp = |args: &[&str]| sandbox.lariat(&[&["mcp", "--config", "mine.toml"], args].concat());
    let state = async || ran(&mut mcp(&["list", "--json"])).await.last()["state"].clone();
    assert_eq!(state().await, "needs-login");

    let mut login = mcp(&["login", "sdk"]).spawn().unwrap();
    let mut shown = BufReader::new(login.stderr.take().unwrap()).lines();
    shown.next_line().await.unwrap();
    let address = shown.next_line().await.unwrap().unwrap();
    let browser = reqwest::Client::builder().no_proxy().build().unwrap();
    assert_eq!(browser.get(address).send().await.unwrap().status(), 200);
    assert!(login.wait().await.unwrap().success());
    assert_eq!(state().await, "ready");

    let model = serve([calls("sdk__add", json!({"a": 40, "b": 2})), says("Done")]).await;
    let mut run = sandbox.on(&model, &["run", "Add", "--config", "mine.toml"]);
    let run = ran(run.env("RUST_LOG", "trace")).await;
    assert_eq!((run.code, &*told(&model, 1)), (0, "42"), "{run:?}");
    assert!(!run.err.contains("secret-"), "{}", run.err);

    assert!(ran(&mut mcp(&["logout", "sdk"])).await.err.contains("Logged out"));
    assert_eq!(state().await, "needs-login");
}
