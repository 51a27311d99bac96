//! On Postgres, and on a Temporal dev server for each test.

mod client;
mod outages;
mod server;
mod time;
#[path = "../../../../../tests/src/live/use_chat.rs"]
mod use_chat;
mod worker;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use lariat_agent_loop::{Agent, AgentBuilder, CancelToken, Error, Message, RunResult, Tool};
use lariat_server::{Server, ServerBuilder};
use lariat_temporal::{Client, RemoteAgent, RemoteRun, Worker};
use lariat_testkit::{Script, ScriptedModel};
use serde_json::json;
use temporal_trials::Rig;
use tokio::task::JoinHandle;

const LEASE: Duration = Duration::from_secs(2);
const AI_CLIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/ai-client");

/// A worker in this process.
struct Running {
    stop: CancelToken,
    task: JoinHandle<Result<(), Error>>,
}

impl Running {
    fn start(worker: Worker) -> Self {
        let stop = CancelToken::new();
        let token = stop.clone();
        Self { stop, task: tokio::spawn(worker.run_until(async move { token.cancelled().await })) }
    }

    async fn stop(mut self) {
        self.stop.cancel();
        soon(&mut self.task).await.unwrap().unwrap();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A rig and a client, whose agent is called `agent`.
struct Scene {
    rig: Rig,
    client: Client,
    agent: RemoteAgent,
    /// The id of the test's conversation.
    id: String,
    key: String,
}

impl Scene {
    async fn new() -> Self {
        let rig = Rig::start().await.unwrap();
        let (client, id) = (rig.client().lease(LEASE).connect().await.unwrap(), rig.id("c"));
        Self { agent: client.agent("agent"), key: format!("temporal/{id}"), rig, client, id }
    }

    async fn with(agent: AgentBuilder) -> (Self, Running) {
        let scene = Self::new().await;
        let worker = Running::start(scene.worker(agent).await);
        (scene, worker)
    }

    async fn worker(&self, agent: AgentBuilder) -> Worker {
        let client = self.rig.client().lease(LEASE).connect().await.unwrap();
        Worker::new(client).agent("agent", agent.build().unwrap())
    }

    /// Its one caller is named `id`, so that no other test has its chats.
    fn server(&self) -> ServerBuilder {
        let caller = self.id.clone();
        Server::builder(self.agent.clone(), self.rig.store.clone())
            .caller(move |_| std::future::ready(Some(caller.clone())))
    }

    /// The text is also the message's id.
    async fn send(&self, text: &str) -> RemoteRun {
        self.agent.send(&self.id, text, Message::user(text)).await.unwrap()
    }

    async fn shows(&self, status: &str) -> Vec<String> {
        self.rig.shows(&self.key, status).await.unwrap()
    }
}

/// A tool, `work`, that returns once it is released.
#[derive(Clone, Default)]
struct Work {
    calls: Arc<AtomicUsize>,
    began: CancelToken,
    released: CancelToken,
}

impl Work {
    fn released() -> Self {
        let work = Self::default();
        work.released.cancel();
        work
    }

    fn tool(&self) -> Tool {
        let work = self.clone();
        Tool::new("work", "Works", move |(): ()| {
            let work = work.clone();
            async move {
                work.calls.fetch_add(1, Ordering::SeqCst);
                work.began.cancel();
                work.released.cancelled().await;
                Ok("worked")
            }
        })
    }

    fn calls(&self) -> usize {
        self.calls.load(Ordering::SeqCst)
    }
}

fn says(text: &str) -> Script {
    Script::new().text(text)
}

fn calls(tool: &str) -> Script {
    Script::new().call(tool, json!({}))
}

/// An agent that calls `tool`, and then says "Done".
fn calling(tool: Tool) -> AgentBuilder {
    Agent::builder(ScriptedModel::new([calls(tool.name()), says("Done")])).tool(tool)
}

fn results(run: &RunResult) -> Vec<String> {
    let results = run.messages().iter().flat_map(Message::tool_results);
    results.map(|result| result.output.to_text().into_owned()).collect()
}

/// Turns a hang into a failure.
async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(90), work).await.expect("it hangs")
}

async fn waited(run: &RemoteRun) -> RunResult {
    soon(run.wait()).await.unwrap()
}

/// The server that the npm client is tested against, and what must live as long as it does.
async fn chat_server(agent: impl Into<Agent>) -> (ServerBuilder, impl Sized) {
    let (scene, worker) = Scene::with(agent.into().to_builder()).await;
    (scene.server(), (worker, scene))
}
