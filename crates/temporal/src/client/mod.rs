//! The caller's side. Each change goes to the store first, and then wakes the workflow.

mod agent;
mod conversation;
mod latest_run;
mod run;

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use agent::RemoteAgent;
pub use conversation::Conversation;
use lariat_agent_loop::{Error, Journal, Pending, Store};
use lariat_cluster::{Node, Status};
pub use run::{RemoteRun, Update, Updates};

use crate::assignment::Assignment;
use crate::errors::invalid;
use crate::temporal::{LONGEST_ID, Temporal};

/// The start of the keys of a client's conversations.
pub(crate) const KEY_PREFIX: &str = "temporal/";
const LEASES: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(3600);

/// A store, a connection to Temporal and a task queue. Cheap to clone.
#[derive(Clone)]
pub struct Client(Arc<Inner>);

struct Inner {
    store: Arc<dyn Store>,
    temporal: Temporal,
    task_queue: String,
    lease: Duration,
    /// It holds connections to the store, so it starts only when it is first needed.
    node: OnceLock<Node>,
}

/// The approvals that one conversation waits for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Approvals {
    /// The conversation's id.
    pub conversation: String,
    /// What it asks.
    pub pending: Vec<Pending>,
}

impl Client {
    /// Connects as Temporal's own tools do: from `TEMPORAL_ADDRESS`, `TEMPORAL_NAMESPACE`,
    /// `TEMPORAL_API_KEY`, the `TEMPORAL_TLS` variables and the profile in `temporal.toml`.
    pub async fn connect(
        store: impl Store + 'static,
        task_queue: impl Into<String>,
    ) -> Result<Self, Error> {
        Self::builder(store, task_queue).connect().await
    }

    /// Like [`connect`](Self::connect), with settings.
    pub fn builder(store: impl Store + 'static, task_queue: impl Into<String>) -> ClientBuilder {
        ClientBuilder {
            store: Arc::new(store),
            task_queue: task_queue.into(),
            address: None,
            namespace: None,
            lease: Duration::from_secs(10),
        }
    }

    /// The agent that the queue's workers have under `name`.
    pub fn agent(&self, name: impl Into<String>) -> RemoteAgent {
        RemoteAgent::new(self.clone(), name.into())
    }

    /// The conversation with this id, which need not exist yet. An id has 1 to 200 bytes and no
    /// control characters.
    pub fn conversation(&self, id: &str) -> Result<Conversation, Error> {
        check_name("a conversation's id", id, 200)?;
        Ok(Conversation::new(self.clone(), format!("{KEY_PREFIX}{id}")))
    }

    /// At most `limit` of the store's conversations that wait for approvals, in the order of their
    /// ids. To get the next page, give the last id as `after`.
    pub async fn approvals(
        &self,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Approvals>, Error> {
        let from = format!("{KEY_PREFIX}{}\0", after.unwrap_or_default());
        let rows = self.node().index().approvals(KEY_PREFIX, &from, limit).await?;
        let read = |row: lariat_cluster::Row| {
            Some(Approvals {
                conversation: row.key.strip_prefix(KEY_PREFIX)?.to_owned(),
                pending: serde_json::from_str(&row.summary.approvals?).ok()?,
            })
        };
        Ok(rows.into_iter().filter_map(read).collect())
    }

    /// Signals the journal's workflow to read it again. A workflow is started only if the journal
    /// has an open run.
    pub(crate) async fn wake(&self, key: &str, journal: &Journal) -> Result<(), Error> {
        match Assignment::of(journal).filter(|_| journal.status() != Status::Idle) {
            Some(to) => self.temporal().wake(key, &to.agent, &to.task_queue).await,
            None => self.temporal().wake_if_open(key).await,
        }
    }

    pub(crate) fn store(&self) -> &Arc<dyn Store> {
        &self.0.store
    }

    pub(crate) fn temporal(&self) -> &Temporal {
        &self.0.temporal
    }

    pub(crate) fn task_queue(&self) -> &str {
        &self.0.task_queue
    }

    pub(crate) fn lease(&self) -> Duration {
        self.0.lease
    }

    fn node(&self) -> &Node {
        self.0.node.get_or_init(|| Node::start(self.0.store.clone(), self.0.lease))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("namespace", &self.temporal().namespace())
            .field("task_queue", &self.task_queue())
            .finish_non_exhaustive()
    }
}

/// Builds a [`Client`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientBuilder {
    store: Arc<dyn Store>,
    task_queue: String,
    address: Option<String>,
    namespace: Option<String>,
    lease: Duration,
}

impl ClientBuilder {
    /// Sets Temporal's `HOST:PORT`, whatever the environment says.
    pub fn address(mut self, address: impl Into<String>) -> Self {
        self.address = Some(address.into());
        self
    }

    /// Sets the namespace, whatever the environment says.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.namespace = Some(namespace.into());
        self
    }

    /// How long a worker may be silent before it counts as dead, from a second to an hour. It is
    /// 10 seconds by default. A dead worker's runs go on after about two leases.
    pub fn lease(mut self, length: Duration) -> Self {
        self.lease = length;
        self
    }

    /// Connects. Fails if Temporal cannot be reached.
    pub async fn connect(self) -> Result<Client, Error> {
        let Self { store, task_queue, address, namespace, lease } = self;
        check_name("a task queue's name", &task_queue, LONGEST_ID)?;
        if !LEASES.contains(&lease) {
            return Err(invalid(format!(
                "the lease is {lease:?}; set it from a second to an hour"
            )));
        }
        let temporal = Temporal::connect(address, namespace).await?;
        Ok(Client(Arc::new(Inner { store, temporal, task_queue, lease, node: OnceLock::new() })))
    }
}

fn check_name(what: &str, name: &str, most_bytes: usize) -> Result<(), Error> {
    if name.is_empty() || name.len() > most_bytes || name.contains(char::is_control) {
        return Err(invalid(format!(
            "{what} must have 1 to {most_bytes} bytes and no control characters"
        )));
    }
    Ok(())
}
