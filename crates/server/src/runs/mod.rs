//! Runs that outlive their connections and their replicas.
//!
//! Correctness depends only on the journal, where every change is a compare-and-append. The leases
//! and mail of `lariat-cluster` only tell a replica which journal to read.
//!
//! A request is applied to a journal in `changes`. Then `launcher` starts a `driver`, which runs
//! the agent and writes to a `feed`, and each connection reads that feed through a `reader`.
//! `failover` resumes the runs of replicas that have died.

mod capacity;
mod changes;
mod driver;
mod failover;
mod feed;
mod feeds;
mod health;
mod journals;
mod launcher;
mod lists;
mod locks;
mod reader;

use std::sync::Arc;
use std::time::Duration;

use capacity::Capacity;
use changes::Changes;
pub use changes::OnMessage;
pub(crate) use changes::{Action, Answers, Precondition, Question};
use failover::Failover;
pub(crate) use feed::Feed;
use feeds::Feeds;
use health::Health;
use journals::Journals;
use lariat_agent_loop::CancelToken;
use lariat_cluster::Node;
use launcher::Launcher;
use lists::Lists;
pub(crate) use lists::{ConversationCursor, MessageCursor, Page, Paging};
pub(crate) use reader::Reader;

use crate::problem::Problem;
use crate::ui::Presenter;
use crate::{Agents, Store};

/// How long a drain waits for drivers to notice that they were halted.
const HALT_DEADLINE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) agents: Agents,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) presenter: Presenter,
    pub(crate) on_message: OnMessage,
    pub(crate) lease: Duration,
    pub(crate) drain_timeout: Duration,
    pub(crate) max_runs: usize,
}

/// One server among those on a store.
pub(crate) struct Replica {
    pub(crate) settings: Settings,
    pub(crate) changes: Changes,
    pub(crate) lists: Lists,
    pub(crate) feeds: Arc<Feeds>,
    health: Health,
    node: Node,
    capacity: Capacity,
    /// Cancelled to stop failing over other replicas' runs.
    stop_failover: CancelToken,
    /// Cancelled at the end of a drain, to stop all drivers and streams.
    halted: CancelToken,
}

impl Replica {
    pub(crate) fn start(settings: Settings) -> Arc<Self> {
        let node = Node::start(settings.store.clone(), settings.lease);
        let journals = Journals::new(settings.store.clone());
        let capacity = Capacity::new(settings.max_runs);
        let (halted, stop_failover) = (CancelToken::new(), CancelToken::new());
        let feeds = Feeds::new(&node, &journals, &settings.presenter, &halted);
        let launcher = Launcher::new(&node, &feeds, &halted);

        let failover = Failover::new(&settings, &node, &journals, &capacity, &launcher);
        let stop = stop_failover.clone();
        tokio::spawn(async move { stop.until_cancelled(failover.run()).await });

        Arc::new(Self {
            changes: Changes::new(&settings, &node, &journals, &capacity, &launcher, &feeds),
            lists: Lists::new(&node, &journals, &settings.presenter),
            health: Health::new(&node),
            settings,
            feeds,
            node,
            capacity,
            stop_failover,
            halted,
        })
    }

    pub(crate) async fn check_health(&self) -> Result<(), Problem> {
        self.capacity.check_open()?;
        Ok(self.health.check().await?)
    }

    /// Takes no more runs, waits for those under way, and hands the rest to other replicas.
    pub(crate) async fn drain(&self) {
        self.capacity.close();
        self.stop_failover.cancel();
        if tokio::time::timeout(self.settings.drain_timeout, self.capacity.idle()).await.is_err() {
            tracing::warn!("runs are still under way; another replica will go on with them");
        }
        self.halted.cancel();
        tokio::time::timeout(HALT_DEADLINE, self.capacity.idle()).await.ok();
        self.node.close().await;
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        self.stop_failover.cancel();
    }
}
