//! A running server, and tools and stores that a test can steer.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lariat_agent_loop::{CancelToken, LogInfo, Retry, Tool, async_trait};
use lariat_server::{Agent, Error, ErrorKind, MemoryStore, Server, ServerBuilder, Store};
use lariat_testkit::{Script, ScriptedModel};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::client::Reply;

pub(crate) const RESETS: &str = "x-lariat-reset-step";

pub(crate) fn agent(model: &ScriptedModel, tools: impl IntoIterator<Item = Tool>) -> Agent {
    let retry = Retry::times(1).first_wait(Duration::ZERO);
    Agent::builder(model.clone()).tools(tools).retry(retry).build().unwrap()
}

pub(crate) fn says(text: &str) -> Script {
    Script::new().text(text)
}

pub(crate) fn calls(tool: &str) -> Script {
    Script::new().call(tool, json!({}))
}

pub(crate) fn user(id: &str, text: &str) -> Value {
    json!({"id": id, "role": "user", "parts": [{"type": "text", "text": text}]})
}

/// A tool that counts its runs, and ends only once its gate is open.
#[derive(Clone, Default)]
pub(crate) struct Counter {
    runs: Arc<AtomicUsize>,
    pub(crate) gate: CancelToken,
}

impl Counter {
    pub(crate) fn open() -> Self {
        let counter = Self::default();
        counter.gate.cancel();
        counter
    }

    pub(crate) fn tool(&self, name: &str) -> Tool {
        let counter = self.clone();
        Tool::new(name, "Counts", move |input: serde_json::Map<String, Value>| {
            counter.runs.fetch_add(1, Ordering::SeqCst);
            let gate = counter.gate.clone();
            async move {
                gate.cancelled().await;
                Ok(input)
            }
        })
    }

    pub(crate) fn runs(&self) -> usize {
        self.runs.load(Ordering::SeqCst)
    }
}

pub(crate) async fn until(mut is_so: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.expect("it never came to pass");
}

/// One replica's way to a store. It can be cut, and counts the entries read through it.
#[derive(Default)]
pub(crate) struct Link {
    pub(crate) store: MemoryStore,
    pub(crate) cut: AtomicBool,
    /// It lists nothing, so its replica hears no request from another.
    pub(crate) deaf: AtomicBool,
    /// Appends to journals that exist wait while this is set, and are counted in `writers_held`.
    pub(crate) holds_writers: AtomicBool,
    pub(crate) writers_held: AtomicUsize,
    /// The next new journal times out, and its entries are left in `delayed`.
    pub(crate) times_out: AtomicBool,
    pub(crate) delayed: Mutex<Vec<String>>,
    pub(crate) journal_entries_read: AtomicUsize,
    pub(crate) mail_sent: AtomicUsize,
}

impl Link {
    pub(crate) fn to(store: &MemoryStore) -> Arc<Self> {
        Arc::new(Self { store: store.clone(), ..Self::default() })
    }

    fn store(&self) -> Result<&MemoryStore, Error> {
        let is_up = !self.cut.load(Ordering::SeqCst);
        is_up.then_some(&self.store).ok_or(Error::new(ErrorKind::Storage, "the link is cut"))
    }
}

#[async_trait]
impl Store for Link {
    async fn append(&self, key: &str, expected: u64, entries: &[String]) -> Result<(), Error> {
        // Lets others in between a read and a write, as a database would.
        tokio::task::yield_now().await;
        self.mail_sent.fetch_add(key.contains("/mail/").into(), Ordering::SeqCst);
        if key.starts_with("chat/") && self.times_out.swap(false, Ordering::SeqCst) {
            *self.delayed.lock().unwrap() = entries.to_vec();
            return Err(Error::new(ErrorKind::Storage, "the append timed out"));
        }
        self.store()?.append(key, expected, entries).await
    }

    async fn read(&self, key: &str, from: u64) -> Result<Vec<String>, Error> {
        let entries = self.store()?.read(key, from).await?;
        if key.starts_with("chat/") {
            self.journal_entries_read.fetch_add(entries.len(), Ordering::SeqCst);
        }
        Ok(entries)
    }

    async fn list(&self, prefix: &str) -> Result<Vec<LogInfo>, Error> {
        if self.deaf.load(Ordering::SeqCst) {
            return Ok(Vec::new());
        }
        self.store()?.list(prefix).await
    }

    async fn append_to(
        &self,
        key: &str,
        first: &str,
        expected: u64,
        entries: &[String],
    ) -> Result<(), Error> {
        tokio::task::yield_now().await;
        if self.holds_writers.load(Ordering::SeqCst) {
            self.writers_held.fetch_add(1, Ordering::SeqCst);
            while self.holds_writers.load(Ordering::SeqCst) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        }
        self.store()?.append_to(key, first, expected, entries).await
    }

    async fn first_entry(&self, key: &str) -> Result<Option<String>, Error> {
        self.store()?.first_entry(key).await
    }

    async fn find_last(&self, key: &str, prefix: &str) -> Result<Option<u64>, Error> {
        self.store()?.find_last(key, prefix).await
    }

    async fn delete(&self, key: &str) -> Result<bool, Error> {
        self.store()?.delete(key).await
    }
}

/// Its helpers all use the conversation `c`.
pub(crate) struct Replica {
    pub(crate) address: String,
    pub(crate) shutdown: CancelToken,
    pub(crate) served: JoinHandle<Result<(), Error>>,
    http: reqwest::Client,
}

impl Replica {
    pub(crate) fn alone(agent: Agent) -> Self {
        Self::start(Server::builder(agent, Arc::new(MemoryStore::new())))
    }

    pub(crate) fn start(server: ServerBuilder) -> Self {
        Self::serving(server.build().unwrap())
    }

    pub(crate) fn serving(server: Server) -> Self {
        let listener = server.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let (address, shutdown) = (listener.local_addr().unwrap().to_string(), CancelToken::new());
        let signal = shutdown.clone();
        let served = tokio::spawn(server.serve(listener, async move { signal.cancelled().await }));
        Self { address, shutdown, served, http: http() }
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("http://{}/api/{path}", self.address))
    }

    pub(crate) fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub(crate) fn post(&self, path: &str, body: impl ToString) -> RequestBuilder {
        let request = self.request(Method::POST, path);
        request.header("content-type", "application/json").body(body.to_string())
    }

    pub(crate) fn submit(&self, message: Value) -> RequestBuilder {
        self.post("chat", json!({"id": "c", "messages": [message], "trigger": "submit-message"}))
    }

    pub(crate) async fn say(&self, text: &str) -> Reply {
        Stream::open(self.submit(user(text, text))).await.reply().await
    }

    /// Sends the assistant's message back, with the answers that the test has put in it.
    pub(crate) async fn go_on(&self, reply: Reply) -> Reply {
        let body = Stream::open(self.submit(reply.message())).await.rest().await;
        reply.extended_by(&body)
    }

    pub(crate) async fn conversation(&self) -> Value {
        json_of(self.get("chat/c")).await
    }

    /// The last message, once no run is under way.
    pub(crate) async fn last_message(&self) -> Reply {
        until(async || self.conversation().await["status"] != "running").await;
        Reply::of_message(self.conversation().await["messages"].as_array().unwrap().last().unwrap())
    }
}

pub(crate) fn http() -> reqwest::Client {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    client.timeout(Duration::from_secs(120)).build().unwrap()
}

pub(crate) async fn answer_to(request: RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

#[track_caller]
pub(crate) fn assert_refused((status, text): (u16, String), wanted: u16, cause: &str) {
    assert!(status == wanted && text.contains(cause), "{status} {text}; wanted {wanted} {cause}");
}

pub(crate) async fn json_of(request: RequestBuilder) -> Value {
    let (status, text) = answer_to(request).await;
    assert_eq!(status, 200, "{text}");
    serde_json::from_str(&text).unwrap()
}

pub(crate) struct Stream {
    pub(crate) response: Response,
    body: Vec<u8>,
}

impl Stream {
    pub(crate) async fn open(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), 200, "{:?}", response.text().await);
        Self { response, body: Vec::new() }
    }

    pub(crate) async fn seen(mut self, text: &str) -> Self {
        while !String::from_utf8_lossy(&self.body).contains(text) {
            self.body.extend(self.response.chunk().await.unwrap().expect(text));
        }
        self
    }

    pub(crate) async fn rest(mut self) -> String {
        self.body.extend(self.response.bytes().await.unwrap());
        String::from_utf8(self.body).unwrap()
    }

    pub(crate) async fn reply(self) -> Reply {
        Reply::default().extended_by(&self.rest().await)
    }
}
