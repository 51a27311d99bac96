//! The fake server, started and registered.

use std::path::{Path, PathBuf};
use std::time::Duration;

use lariat_mcp::{Config, Registry, ServerConfig, Servers, ToolError};
use lariat_testkit::{ReplayServer, Request, Response};
use lariat_tools::{Ruling, Scheduler, ToolReply};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fake;

pub(crate) struct Rig {
    pub(crate) servers: Servers,
    pub(crate) scheduler: Scheduler,
    pub(crate) http: Option<ReplayServer>,
    folder: TempDir,
}

fn log(folder: &TempDir) -> PathBuf {
    folder.path().join("log")
}

/// The fake, as the last command of a shell script.
pub(crate) fn program(script: &str, log: &Path) -> ServerConfig {
    let binary = std::env::current_exe().unwrap();
    let binary = binary.to_str().unwrap();
    let config = match script {
        "" => ServerConfig::command(binary),
        script => ServerConfig::command("sh").args(["-c", script, "sh", binary]),
    };
    config
        .args(["--exact", fake::TEST, "--nocapture"])
        .env(fake::LOG_VARIABLE, log.to_str().unwrap())
}

impl Rig {
    /// One for stdio, one for HTTP with JSON answers, and one for HTTP with event streams.
    pub(crate) async fn all(tune: fn(ServerConfig) -> ServerConfig) -> [Self; 3] {
        [
            Self::script("", tune).await,
            Self::web(false, tune, |_| None).await,
            Self::web(true, tune, |_| None).await,
        ]
    }

    pub(crate) async fn stdio() -> Self {
        Self::script("", |config| config).await
    }

    pub(crate) async fn script(script: &str, tune: impl Fn(ServerConfig) -> ServerConfig) -> Self {
        let folder = TempDir::new().unwrap();
        Self::start(tune(program(script, &log(&folder)).cwd(folder.path())), None, folder).await
    }

    /// `front` may answer in the fake's place.
    pub(crate) async fn web(
        sse: bool,
        tune: impl Fn(ServerConfig) -> ServerConfig,
        front: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        let folder = TempDir::new().unwrap();
        let log = log(&folder);
        let answer = move |request: &Request| {
            front(request).unwrap_or_else(|| fake::over_http(&log, request, sse))
        };
        let http = ReplayServer::from_fn(answer).await.unwrap();
        let url = format!("{}/mcp?key=query-secret", http.url());
        Self::start(tune(ServerConfig::url(url)), Some(http), folder).await
    }

    /// An HTTP server whose answer to `method` is the result that `answer` makes of the params.
    pub(crate) async fn answering(
        method: &'static str,
        answer: impl Fn(&Value) -> Value + Send + Sync + 'static,
    ) -> Self {
        let front = move |request: &Request| {
            let message = request.json();
            (message["method"] == method).then(|| result(&message, answer(&message["params"])))
        };
        Self::web(false, |config| config, front).await
    }

    /// The server's own names of the tools that are offered.
    pub(crate) fn names(&self) -> Vec<String> {
        let tools = self.scheduler.tools().in_namespace("fake");
        tools.iter().map(|tool| tool.name()["fake__".len()..].into()).collect()
    }

    async fn start(server: ServerConfig, http: Option<ReplayServer>, folder: TempDir) -> Self {
        let registry = Registry::new();
        let servers = Servers::start(&Config::new().server("fake", server), &registry).await;
        let scheduler = Scheduler::new().registry(registry).policy(|_, _| Ruling::Allow);
        Self { servers, scheduler, http, folder }
    }

    pub(crate) async fn call(&self, tool: &str, input: Value) -> Result<ToolReply, ToolError> {
        assert_eq!(self.servers.failures(), []);
        self.scheduler.call(&format!("fake__{tool}"), input).await
    }

    /// What becomes of this result.
    pub(crate) async fn give(&self, result: Value) -> Result<ToolReply, ToolError> {
        self.call("give", json!({"result": result})).await
    }

    pub(crate) async fn say(&self, text: &str) -> Result<String, ToolError> {
        let reply = self.give(json!({"content": [{"type": "text", "text": text}]})).await?;
        Ok(reply.output.to_text().into_owned())
    }

    /// The messages that the fake got with this method, or for this tool.
    pub(crate) fn got(&self, name: &str) -> Vec<Value> {
        let mut all = fake::received(&log(&self.folder));
        all.retain(|message| message["method"] == name || message["params"]["name"] == name);
        all
    }

    /// A file in the folder that the program runs in.
    pub(crate) fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }
}

pub(crate) fn result(request: &Value, result: Value) -> Response {
    Response::json(&json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))
}

pub(crate) async fn eventually(condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect("it never came about");
}
