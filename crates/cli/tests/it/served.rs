//! Real `lariat serve` processes, on a scripted model and tools that count their runs in a file.

use std::time::Duration;

use lariat_testkit::{ReplayServer, Response};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::sandbox::{Sandbox, calls, delta, done};

const TOOLS: &str = r#"
[[tools]]
name = "count"
description = "Has an effect"
command = ["sh", "-c", 'read -r it; echo "start $it" >> runs; sleep 0.25; echo "end $it" >> runs']
effect = "independent"
approval = false

[[tools]]
name = "pay"
description = "Has an effect, and asks first"
command = ["sh", "-c", 'read -r it; echo "start $it" >> runs; sleep 0.25; echo "end $it" >> runs']
effect = "independent"
"#;

/// What the replicas share. A conversation's id is `TOOL-ANYTHING`, and so is its one message.
pub(crate) struct Site {
    pub(crate) sandbox: Sandbox,
    model: ReplayServer,
}

impl Site {
    pub(crate) async fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("tools.toml", TOOLS);
        sandbox.write("runs", "");
        let model = ReplayServer::from_fn(|request| {
            let body = request.json();
            let last = body["messages"].as_array().unwrap().last().unwrap();
            let text = last["content"].as_str().unwrap();
            let response = match last["role"] == "user" {
                true => calls(text.split('-').next().unwrap(), json!({"chat": text})),
                false => Response::ndjson([delta("All "), delta("done."), done("stop")]),
            };
            response.split(48).pace(Duration::from_millis(60))
        });
        Self { sandbox, model: model.await.unwrap() }
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.on(&self.model, &["serve", "--config", "tools.toml"]);
        command.args(args);
        command
    }

    pub(crate) async fn start(&self, args: &[&str]) -> Replica {
        Replica::start(self.command(args).args(["--listen", "127.0.0.1:0"])).await
    }

    /// How often the tool of `chat` has reached its `start` or its `end`.
    pub(crate) fn count(&self, edge: &str, chat: &str) -> usize {
        let line = format!("{edge} {}", json!({"chat": chat}));
        self.sandbox.read("runs").lines().filter(|it| *it == line).count()
    }
}

pub(crate) struct Replica {
    pub(crate) process: Child,
    url: String,
    http: reqwest::Client,
}

impl Replica {
    pub(crate) async fn start(command: &mut Command) -> Self {
        let mut process = command.spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let Some(line) = lines.next_line().await.unwrap() else {
            panic!("{:?}", process.wait_with_output().await);
        };
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
        tokio::spawn(async move {
            while let Ok(Some(line)) = log.next_line().await {
                println!("{line}");
            }
        });
        let url = line.strip_prefix("Listening on ").unwrap().to_owned();
        let http = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(60));
        Self { process, url, http: http.build().unwrap() }
    }

    #[cfg(unix)]
    pub(crate) fn pid(&self) -> rustix::process::Pid {
        rustix::process::Pid::from_raw(self.process.id().unwrap().try_into().unwrap()).unwrap()
    }

    #[cfg(unix)]
    pub(crate) fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(self.pid(), signal).unwrap();
    }

    pub(crate) fn get(&self, path: &str) -> reqwest::RequestBuilder {
        self.http.get(format!("{}/api/{path}", self.url))
    }

    pub(crate) fn post(&self, path: &str, body: Value) -> reqwest::RequestBuilder {
        let request = self.http.post(format!("{}/api/{path}", self.url));
        request.header("content-type", "application/json").body(body.to_string())
    }

    pub(crate) fn begin(&self, chat: &str) -> reqwest::RequestBuilder {
        let message = json!({"id": "u", "role": "user", "parts": [{"type": "text", "text": chat}]});
        self.post("chat", json!({"id": chat, "messages": [message]}))
    }

    /// The request that approves what `chat` waits for.
    pub(crate) async fn approval(&self, chat: &str) -> reqwest::RequestBuilder {
        let waiting = self.json(&format!("chat/{chat}/approvals")).await.unwrap();
        let id = waiting["approvals"][0]["approvalId"].as_str().unwrap();
        self.post(&format!("chat/{chat}/approvals/{id}"), json!({"approved": true}))
    }

    /// `None` for a 404.
    pub(crate) async fn json(&self, path: &str) -> Option<Value> {
        let response = self.get(path).send().await.unwrap();
        let found = response.status() != 404;
        let text = response.text().await.unwrap();
        found.then(|| serde_json::from_str(&text).expect(&text))
    }

    /// The conversation, once no run is under way in it.
    pub(crate) async fn settled(&self, chat: &str) -> Option<Value> {
        let path = format!("chat/{chat}");
        until(async || self.json(&path).await.is_none_or(|it| it["status"] != "running")).await;
        self.json(&path).await
    }
}

pub(crate) async fn text_of(request: reqwest::RequestBuilder) -> String {
    request.send().await.unwrap().error_for_status().unwrap().text().await.unwrap()
}

pub(crate) async fn until(mut is_so: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.expect("it never came to pass");
}
