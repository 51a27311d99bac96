//! The published MCP servers, from `npm ci` in `tests/mcp-peers`.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use futures::StreamExt;
use lariat_agent_loop::Agent;
use lariat_artifacts::Collector;
use lariat_mcp::{Config, Registry, ServerConfig, Servers, Skipped, ToolError};
use lariat_ollama::Ollama;
use lariat_testkit::{Script, ScriptedModel};
use lariat_tools::{Batch, Call, CallState, CancelToken, Effect, Ruling, Scheduler, Values};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

const LONG: &str = "peer__trigger-long-running-operation";

fn peers() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("mcp-peers")
}

fn script(package: &str) -> String {
    let path = peers().join(format!("node_modules/@modelcontextprotocol/{package}/dist/index.js"));
    assert!(path.exists(), "run `npm ci` in tests/mcp-peers");
    path.to_str().unwrap().to_owned()
}

fn files(folder: &Path) -> ServerConfig {
    let folder = folder.to_str().unwrap().to_owned();
    ServerConfig::command("node").args([script("server-filesystem"), folder])
}

struct Peer {
    servers: Servers,
    scheduler: Scheduler,
    /// In HTTP mode, the program and its port.
    http: Option<(Child, u16)>,
}

impl Peer {
    async fn start(server: ServerConfig) -> Self {
        // One gives out the environment, and the other reaches for the internet.
        let server = server.exclude_tools(["get-env", "gzip-file-as-resource"]);
        let registry = Registry::new();
        let servers = Servers::start(&Config::new().server("peer", server), &registry).await;
        assert_eq!(servers.failures(), []);
        let is_task = |skipped: &Skipped| skipped.reason.contains("only as a task");
        assert!(servers.skipped().iter().all(is_task), "{:?}", servers.skipped());
        let scheduler = Scheduler::new().registry(registry).policy(|_, _| Ruling::Allow);
        Self { servers, scheduler, http: None }
    }

    /// `server-everything` over stdio and over HTTP.
    async fn everything() -> [Self; 2] {
        let stdio = ServerConfig::command("node").args([&script("server-everything"), "stdio"]);
        let (child, port) = listen(0).await;
        let http = Self::start(ServerConfig::url(format!("http://127.0.0.1:{port}/mcp"))).await;
        [Self::start(stdio).await, Self { http: Some((child, port)), ..http }]
    }

    async fn kill(&mut self) {
        match &mut self.http {
            Some((child, port)) => {
                child.kill().await.unwrap();
                *child = listen(*port).await.0;
            }
            None => {
                let pid = self.servers.pid("peer").unwrap().to_string();
                let kill = Command::new("sh").args(["-c", "kill -9 $0", &pid]).status();
                assert!(kill.await.unwrap().success());
                while self.servers.pid("peer").is_some() {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
            }
        }
    }

    /// A call that would take ten minutes, once it has reported progress.
    async fn long_call(&self) -> Batch {
        let tools = self.scheduler.tools();
        let mut batch = self.scheduler.batch(tools, Values::default(), &CancelToken::new());
        batch.push(Call::new("1", LONG, json!({"duration": 600, "steps": 3000})));
        batch.seal();
        loop {
            if let CallState::Progress { progress, .. } = batch.next().await.unwrap().state {
                assert_eq!(progress.total, Some(3000.0));
                return batch;
            }
        }
    }

    async fn assert_answers(&self) {
        let reply = self.scheduler.call("peer__get-sum", json!({"a": 40, "b": 2})).await.unwrap();
        assert!(reply.output.to_text().contains("42"));
    }
}

async fn listen(port: u16) -> (Child, u16) {
    let mut command = Command::new("node");
    command.arg("--require").arg(peers().join("loopback.cjs"));
    command.args([&script("server-everything"), "streamableHttp"]);
    command.env_clear().env("PATH", std::env::var("PATH").unwrap()).env("PORT", port.to_string());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    loop {
        let line = lines.next_line().await.unwrap().expect("server-everything did not listen");
        if let Some(address) = line.strip_prefix("url=http://") {
            let port = address.strip_prefix("127.0.0.1:").unwrap().trim_end_matches("/mcp");
            tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
            return (child, port.parse().unwrap());
        }
    }
}

async fn ending(batch: Batch) -> CallState {
    batch.collect::<Vec<_>>().await.pop().unwrap().state
}

#[tokio::test]
#[ignore = "needs node and Ollama"]
async fn a_real_model_calls_a_tool_and_uses_its_result() {
    let folder = tempfile::tempdir().unwrap();
    let code = fastrand::u32(10_000..100_000).to_string();
    std::fs::write(folder.path().join("door.txt"), format!("The door code is {code}.")).unwrap();
    let peer = Peer::start(files(folder.path()).include_tools(["read_text_file"])).await;
    let agent = Agent::builder(Ollama::from_env().unwrap().model("granite4:350m"))
        .scheduler(peer.scheduler.clone())
        .options(|call| (call.temperature, call.max_output_tokens) = (Some(0.0), Some(100)))
        .max_steps(3);
    let run = agent.build().unwrap().run("Read the file door.txt. What is the door code?").await;
    let run = run.unwrap();
    assert!(run.text().contains(&code), "{:?}", run.messages());
    peer.servers.shutdown().await;
}

#[tokio::test]
#[ignore = "needs node"]
async fn an_image_comes_out_as_an_artifact() {
    for peer in Peer::everything().await {
        let call = Script::new().call("peer__get-tiny-image", json!({}));
        let model = ScriptedModel::new([call, Script::new().text("Here.")]);
        let agent = Agent::builder(model).scheduler(peer.scheduler.clone()).build().unwrap();
        let collection = Collector::new().collect(agent.run("Draw").await.unwrap().artifacts());
        let [image] = &collection.artifacts[..] else { panic!("{collection:?}") };
        assert_eq!(image.media_type, "image/png");
        assert!(image.to_bytes().unwrap().starts_with(b"\x89PNG"));
        peer.servers.shutdown().await;
    }
}

#[tokio::test]
#[ignore = "needs node"]
async fn a_media_file_is_an_artifact_and_never_base64_text() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.wav"), "binary bytes").unwrap();
    let peer = Peer::start(files(folder.path()).trust(true)).await;
    let effect = |name| peer.scheduler.tools().get_in("peer", name).unwrap().effect();
    assert_eq!(
        ["read_media_file", "write_file"].map(effect),
        [Effect::ReadOnly, Effect::Destructive]
    );
    let reply =
        peer.scheduler.call("peer__read_media_file", json!({"path": "a.wav"})).await.unwrap();
    let [sound] = &reply.artifacts[..] else { panic!("{reply:?}") };
    assert_eq!(
        (&*sound.media_type, &*sound.to_bytes().unwrap()),
        ("audio/wav", &b"binary bytes"[..])
    );
    assert!(!json!(reply.output).to_string().contains(sound.content.as_str().unwrap()));
    peer.servers.shutdown().await;
}

#[tokio::test]
#[ignore = "needs node"]
async fn progress_arrives_and_a_cancel_stops_the_call() {
    for peer in Peer::everything().await {
        let mut batch = peer.long_call().await;
        batch.cancel();
        assert_eq!(ending(batch).await.name(), "cancelled");
        peer.assert_answers().await;
        peer.servers.shutdown().await;
    }
}

#[tokio::test]
#[ignore = "needs node"]
async fn a_killed_server_comes_back() {
    for mut peer in Peer::everything().await {
        peer.kill().await;
        peer.assert_answers().await;

        let batch = peer.long_call().await;
        peer.kill().await;
        let CallState::Error { error, .. } = ending(batch).await else { panic!("it did not fail") };
        assert_eq!(error.code(), ToolError::OUTCOME_UNKNOWN, "{error}");
        peer.assert_answers().await;
        peer.servers.shutdown().await;
    }
}
