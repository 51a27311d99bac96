//! Both eras of the protocol, and OAuth, against servers made with the official TypeScript SDK.

use std::process::Stdio;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use lariat_mcp::{Config, OAuth, Registry, ServerConfig, ServerState, Servers, TokenFile};
use lariat_tools::{Call, CallState, CancelToken, Ruling, Scheduler, Values};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/mcp-peers/sdk.mjs");

struct Peer {
    config: Config,
    oauth: OAuth,
    url: String,
    _program: Option<Child>,
    _folder: TempDir,
}

struct Client {
    servers: Servers,
    scheduler: Scheduler,
}

impl Peer {
    async fn start(transport: &str, revisions: &str) -> Self {
        let args = [SCRIPT, transport, revisions];
        let (mut server, mut url, mut program) =
            (ServerConfig::command("node").args(args), String::new(), None);
        if transport != "stdio" {
            let mut node = Command::new("node");
            node.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
            let child = program.insert(node.spawn().expect("node is not installed"));
            let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
            url = lines.next_line().await.unwrap().expect("run `npm ci` in tests/mcp-peers");
            server = ServerConfig::url(&url);
        }
        let folder = TempDir::new().unwrap();
        let oauth = OAuth::new(TokenFile::new(folder.path().join("tokens.json")));
        let config = Config::new().server("sdk", server);
        Self { config, oauth, url, _program: program, _folder: folder }
    }

    async fn connect(&self) -> Client {
        let registry = Registry::new();
        let servers = Servers::start_with_oauth(&self.config, &registry, &self.oauth).await;
        let scheduler = Scheduler::new().registry(registry).policy(|_, _| Ruling::Allow);
        Client { servers, scheduler }
    }

    /// The SDK's demonstration provider asks nothing, so a browser only has to follow redirects.
    async fn login(&self) {
        let browse = |address: &str| drop(tokio::spawn(browser().get(address).send()));
        self.oauth.login(&self.config, "sdk", browse).await.unwrap();
    }

    async fn expire_access_tokens(&self) {
        let answer = browser().post(self.url.replace("/mcp", "/expire")).send().await;
        assert_eq!(answer.unwrap().status(), 200);
    }

    async fn counts(&self) -> Value {
        let answer = browser().get(self.url.replace("/mcp", "/counts")).send().await;
        serde_json::from_str(&answer.unwrap().text().await.unwrap()).unwrap()
    }
}

impl Client {
    fn revision(&self) -> &str {
        assert_eq!((self.servers.failures(), self.servers.skipped()), (&[][..], &[][..]));
        self.servers.statuses()[0].revision.as_deref().unwrap()
    }

    async fn text(&self, tool: &str, input: Value) -> String {
        let reply = self.scheduler.call(&format!("sdk__{tool}"), input).await.unwrap();
        reply.output.to_text().into_owned()
    }

    async fn assert_adds(&self) {
        assert_eq!(self.text("add", json!({"a": 40, "b": 2})).await, "42");
    }
}

fn browser() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

async fn eventually(condition: impl AsyncFn() -> bool) {
    let wait = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect("it never came about");
}

#[tokio::test]
#[ignore = "needs node"]
async fn a_revision_is_agreed_with_each_kind_of_server() {
    for (transport, revisions, agreed) in [
        ("http", "new", "2026-07-28"),
        ("http", "both", "2026-07-28"),
        ("http", "old", "2025-11-25"),
        ("stdio", "new", "2026-07-28"),
        ("stdio", "both", "2025-11-25"),
    ] {
        let peer = Peer::start(transport, revisions).await;
        let client = peer.connect().await;
        assert_eq!(client.revision(), agreed, "{transport} {revisions}");
        client.assert_adds().await;
        client.servers.shutdown().await;
    }
}

#[tokio::test]
#[ignore = "needs node"]
async fn the_newest_revision_keeps_results_whole_and_reports_progress_and_changes() {
    for transport in ["http", "stdio"] {
        let peer = Peer::start(transport, "new").await;
        let client = peer.connect().await;
        let scheduler = &client.scheduler;
        assert!(client.servers.instructions().unwrap().ends_with("> Add with care."));
        assert_eq!(client.text("route", json!({"region": "Zürich\n"})).await, "Zürich\n");

        let cut = scheduler.call("sdk__cut", json!({})).await.unwrap();
        let [artifact] = &cut.artifacts[..] else { panic!("{cut:?}") };
        assert_eq!((&*cut.output.to_text(), &artifact.content), ("a\u{fffd}", &json!("kept")));

        let mut batch = scheduler.batch(scheduler.tools(), Values::default(), &CancelToken::new());
        batch.push(Call::new("1", "sdk__work", json!({})));
        batch.seal();
        while !matches!(batch.next().await.unwrap().state, CallState::Progress { .. }) {}
        batch.cancel();
        assert_eq!(batch.collect::<Vec<_>>().await.pop().unwrap().state.name(), "cancelled");
        eventually(async || client.text("cancelled", json!({})).await == "1").await;

        // This takes in the listing that the start of the subscription calls for.
        scheduler.fresh_tools().await;
        client.text("grow", json!({})).await;
        eventually(async || scheduler.fresh_tools().await.get("sdk__grown").is_some()).await;
        client.servers.shutdown().await;
    }
}

#[tokio::test]
#[ignore = "needs node"]
async fn a_login_is_made_refreshed_and_revoked() {
    for (revisions, agreed) in [("new", "2026-07-28"), ("old", "2025-11-25")] {
        let peer = Peer::start("oauth", revisions).await;
        assert_eq!(peer.connect().await.servers.statuses()[0].state, ServerState::NeedsLogin);
        peer.login().await;
        let client = peer.connect().await;
        assert_eq!(client.revision(), agreed);
        client.assert_adds().await;

        for refreshes in 1..=2 {
            peer.expire_access_tokens().await;
            join_all((0..4).map(|_| client.assert_adds())).await;
            assert_eq!(peer.counts().await, json!({"refreshes": refreshes, "tokens": 2}));
        }

        assert!(peer.oauth.logout(&peer.config, "sdk").await.unwrap());
        assert_eq!(peer.counts().await["tokens"], 0);
        let error = client.scheduler.call("sdk__add", json!({"a": 1, "b": 1})).await.unwrap_err();
        assert!(error.message().contains("needs a login"), "{error}");
    }
}
