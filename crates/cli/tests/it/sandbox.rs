//! A folder and a home of their own for each test, and Ollama's wire format to script a model in.

use std::path::PathBuf;
use std::process::Stdio;

use lariat_testkit::{ReplayServer, Response};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

pub(crate) struct Sandbox {
    root: tempfile::TempDir,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        let sandbox = Self { root: tempfile::tempdir().unwrap() };
        std::fs::create_dir(sandbox.path("")).unwrap();
        sandbox
    }

    /// A path in the folder that `lariat` runs in.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// `program`, with none of the developer's keys or settings.
    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path(""))
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.home());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command
    }

    pub(crate) fn lariat(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_lariat"));
        command.args(args);
        command
    }

    /// `lariat`, whose model is an Ollama one at `server`.
    pub(crate) fn on(&self, server: &ReplayServer, args: &[&str]) -> Command {
        let mut command = self.lariat(args);
        command.env("LARIAT_MODEL", "ollama:m").env("OLLAMA_HOST", server.url());
        command
    }
}

impl Ran {
    pub(crate) fn lines(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(crate) fn last(&self) -> Value {
        self.lines().pop().unwrap()
    }
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }
}

pub(crate) async fn ran(command: &mut Command) -> Ran {
    command.output().await.unwrap().into()
}

pub(crate) async fn fed(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_ref()).await.unwrap();
    child.wait_with_output().await.unwrap().into()
}

pub(crate) async fn serve(responses: impl IntoIterator<Item = Response>) -> ReplayServer {
    ReplayServer::start(responses).await.unwrap()
}

pub(crate) fn delta(text: &str) -> Value {
    json!({"message": {"content": text}, "done": false})
}

pub(crate) fn done(reason: &str) -> Value {
    json!({"done": true, "done_reason": reason, "prompt_eval_count": 7, "eval_count": 3})
}

pub(crate) fn says(text: &str) -> Response {
    Response::ndjson([delta(text), done("stop")])
}

pub(crate) fn calls(name: &str, arguments: Value) -> Response {
    let call =
        json!({"message": {"tool_calls": [{"function": {"name": name, "arguments": arguments}}]}});
    Response::ndjson([delta("On it."), call, done("stop")])
}

/// Waits until `condition` holds, for a minute at most.
pub(crate) async fn wait_until(what: &str, condition: impl Fn() -> bool) {
    for _ in 0..3000 {
        if condition() {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    panic!("it never came about that {what}");
}

/// The content of the last message in the server's request number `request`.
pub(crate) fn told(server: &ReplayServer, request: usize) -> String {
    let body = server.requests()[request].json();
    body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap().to_owned()
}

/// What the user has said, in the server's request number `request`.
pub(crate) fn said(server: &ReplayServer, request: usize) -> Vec<String> {
    let body = server.requests()[request].json();
    let users = body["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "user");
    users.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
}
