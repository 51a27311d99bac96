//! A replica is this program again, in a process of its own.

use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use lariat_server::Server;
use lariat_test_postgres::Result;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tracing_subscriber::filter::LevelFilter;

use crate::model;

/// The argument that makes this program a replica.
pub(crate) const COMMAND: &str = "--replica";

/// Prints its address, and serves until its input is closed. All settings are the defaults, but
/// for a drain that waits for no run.
pub(crate) async fn serve(url: &str) -> Result {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(LevelFilter::WARN).init();
    let store = lariat_store::open(url).await?;
    let server = Server::builder(model::agent()?, store).drain_timeout(Duration::ZERO).build()?;
    let listener = server.bind(([127, 0, 0, 1], 0).into())?;
    println!("{}", listener.local_addr()?);
    let shutdown = async {
        tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await.ok();
    };
    Ok(server.serve(listener, shutdown).await?)
}

pub(crate) struct Replica {
    process: Child,
    address: String,
    http: reqwest::Client,
    model_calls: Arc<Mutex<Vec<Duration>>>,
}

impl Replica {
    pub(crate) async fn start(url: &str) -> Result<Self> {
        let mut process = Command::new(std::env::current_exe()?)
            .args([COMMAND, url])
            .env_remove("LARIAT_SERVER_TOKEN")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let mut lines = BufReader::new(process.stdout.take().ok_or("no output")?).lines();
        let address = lines.next_line().await?.ok_or("a replica did not start")?;
        let model_calls = Arc::<Mutex<Vec<_>>>::default();
        let calls = model_calls.clone();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                calls
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .extend(model::parse_time(&line));
            }
        });
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let http = http.timeout(Duration::from_secs(300)).build()?;
        Ok(Self { process, address, http, model_calls })
    }

    /// When its model was called.
    pub(crate) fn model_calls(&self) -> Vec<Duration> {
        self.model_calls.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn get(&self, path: &str) -> RequestBuilder {
        self.http.get(format!("http://{}/api/{path}", self.address))
    }

    pub(crate) async fn json(&self, path: &str) -> Result<Value> {
        let body = self.get(path).send().await?.error_for_status()?.bytes().await?;
        Ok(serde_json::from_slice(&body)?)
    }

    /// The request that begins the conversation `id`.
    pub(crate) fn begin(&self, id: impl ToString, text: &str) -> RequestBuilder {
        let message = json!({"id": "u", "role": "user", "parts": [{"type": "text", "text": text}]});
        let request = self.http.post(format!("http://{}/api/chat", self.address));
        let body = json!({"id": id.to_string(), "message": message});
        request.header("content-type", "application/json").body(body.to_string())
    }

    /// Shuts it down cleanly, and waits until it has exited.
    pub(crate) async fn shut_down(&mut self) -> Result {
        drop(self.process.stdin.take());
        let status = self.process.wait().await?;
        if status.success() { Ok(()) } else { Err(format!("a replica ended with {status}").into()) }
    }
}
