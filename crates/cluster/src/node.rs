//! A process's membership of the cluster: its lease, its mail and its turns.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use lariat_agent_loop::extension::{Coordinator, Orphan};
use lariat_agent_loop::{CancelToken, Error, Journal, Store};
use tokio::sync::Notify;

use crate::address::Address;
use crate::follow::Follower;
use crate::index::Index;
use crate::lease::{Lease, RENEWALS_PER_LEASE};
use crate::log_coordinator::LogCoordinator;
use crate::mail::{Inboxes, Mail, Mailbox, Outbox};
use crate::stop;
use crate::turn::{Turn, Turns};

/// A longer lease would overflow the clock's arithmetic, and means the same as this one.
const LONGEST_LEASE: Duration = Duration::from_secs(365 * 24 * 3600);
const CLOSE_DEADLINE: Duration = Duration::from_millis(1500);

/// One process among those on a store: a replica, a worker or a client. Clones share it, and its
/// background work ends with the last of them.
#[derive(Clone)]
pub struct Node {
    inner: Arc<Inner>,
    closed: Arc<CancelOnDrop>,
}

struct Inner {
    mailbox: Mailbox,
    coordinator: Arc<dyn Coordinator>,
    lease: Lease,
    index: Index,
    turns: Arc<Turns>,
    handover: Notify,
}

struct CancelOnDrop(CancelToken);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Node {
    /// Starts the tasks that renew the lease and exchange mail. It needs a Tokio runtime.
    pub fn start(store: Arc<dyn Store>, lease: Duration) -> Self {
        let (id, lease) = (uuid::Uuid::new_v4().simple().to_string(), lease.min(LONGEST_LEASE));
        let native = store.extension().and_then(|store| store.coordinator(&id, lease));
        let coordinator =
            native.unwrap_or_else(|| Arc::new(LogCoordinator::new(store.clone(), &id, lease)));
        let inner = Arc::new(Inner {
            mailbox: Mailbox {
                node: id,
                outbox: Arc::<Outbox>::default(),
                inboxes: Arc::<Inboxes>::default(),
                became_busy: Arc::default(),
            },
            lease: Lease::new(coordinator.clone(), lease),
            coordinator,
            index: Index::new(store),
            turns: Arc::default(),
            handover: Notify::new(),
        });
        let closed = CancelToken::new();
        let (node, token) = (inner.clone(), closed.clone());
        tokio::spawn(async move { token.until_cancelled(node.keep_lease()).await });
        let (node, token) = (inner.clone(), closed.clone());
        tokio::spawn(async move {
            token
                .until_cancelled(futures::future::join(node.send_mail(), node.receive_mail()))
                .await
        });
        Self { inner, closed: Arc::new(CancelOnDrop(closed)) }
    }

    /// Sends the last mail and gives the lease up, so that other replicas take this one's runs.
    pub async fn close(&self) {
        self.closed.0.cancel();
        let handover = Mail::Handover.to_line();
        let closing =
            futures::future::join(self.inner.flush(), self.inner.coordinator.release(&handover));
        if !matches!(tokio::time::timeout(CLOSE_DEADLINE, closing).await, Ok(((), Ok(())))) {
            tracing::warn!("the lease was not released, so others will wait until it expires");
        }
    }

    /// The lists of the store's journals.
    pub fn index(&self) -> &Index {
        &self.inner.index
    }

    /// Fails if the store cannot be used.
    pub async fn check(&self) -> Result<(), Error> {
        self.inner.coordinator.check().await
    }

    /// Begins a turn at driving one run.
    pub fn turn(&self) -> Turn {
        let mailbox = &self.inner.mailbox;
        let turn = self.inner.turns.begin(&mailbox.node, mailbox.outbox.clone());
        mailbox.became_busy.notify_one();
        turn
    }

    /// Follows the journal's last run, wherever it is driven.
    pub fn follow(&self, journal: Journal) -> Follower {
        Follower::new(self.inner.mailbox.clone(), journal, self.inner.lease.length)
    }

    /// Cancels the journal's open run, if it has one, and stores the cancellation. The driver is
    /// asked first, since only it can save the partial text and wait for an uninterruptible tool.
    /// If another run begins meanwhile, that run is left alone and this fails with a conflict.
    pub async fn stop_run(&self, journal: &mut Journal) -> Result<(), Error> {
        stop::stop_run(&self.inner.mailbox, journal, self.inner.lease.length).await
    }

    /// Waits until no live driver has the journal's run, and reads the journal's new entries.
    /// Returns `true` if the run is orphaned: the journal still names a driver that has died or
    /// dropped it.
    pub async fn wait_for_driver(&self, journal: &mut Journal) -> Result<bool, Error> {
        stop::wait_for_driver(&self.inner.mailbox, journal, self.inner.lease.length).await
    }

    /// Makes sure that the run under `key` will be found if this replica dies. Call it before the
    /// append that [names](Turn::sign_as_replica) the turn.
    pub async fn track(&self, turn: &Turn, key: &str) -> Result<(), Error> {
        self.inner.lease.ensure().await?;
        self.inner.coordinator.track(&turn.address(), key).await
    }

    /// Undoes [`track`](Self::track). Call it once no running run names `driver`.
    pub async fn untrack(&self, driver: &str) -> Result<(), Error> {
        self.inner.coordinator.untrack(driver).await
    }

    /// Waits until it is time to look for orphans again.
    pub async fn next_sweep(&self) {
        let period = self.inner.lease.length / RENEWALS_PER_LEASE;
        tokio::time::timeout(period, self.inner.handover.notified()).await.ok();
    }

    /// Claims about `limit` orphans, which are the runs of replicas whose lease has expired.
    pub async fn claim(&self, limit: usize) -> Result<Vec<Orphan>, Error> {
        self.inner.lease.ensure().await?;
        self.inner.coordinator.claim(limit).await
    }

    /// The runs that the store assigns to this replica, but that it is not driving.
    pub async fn dropped_runs(&self) -> Result<Vec<Orphan>, Error> {
        let mut owned = self.inner.coordinator.owned().await?;
        owned.retain(|run| {
            Address::parse(&run.driver).is_none_or(|driver| {
                driver.node != self.inner.mailbox.node || !self.inner.turns.holds(driver.turn)
            })
        });
        Ok(owned)
    }

    /// Tells a driver, in case it was only paused, that its run has been failed over.
    pub fn revoke(&self, driver: &str) {
        if let Some(Address { node, turn }) = Address::parse(driver) {
            self.inner.mailbox.outbox.send(&node, Mail::Revoke { turn });
        }
    }
}

impl Inner {
    async fn keep_lease(&self) {
        self.lease.keep(|| self.turns.revoke_all()).await;
    }

    async fn send_mail(&self) {
        loop {
            self.mailbox.outbox.filled().await;
            self.flush().await;
        }
    }

    async fn flush(&self) {
        let Mailbox { outbox, node, .. } = &self.mailbox;
        outbox.flush(&*self.coordinator, node, |mail| self.deliver(mail)).await;
    }

    async fn receive_mail(&self) {
        loop {
            let is_busy = !self.turns.is_empty() || !self.mailbox.inboxes.is_empty();
            tokio::select! {
                () = self.coordinator.wait_for_mail(is_busy) => {}
                () = self.mailbox.became_busy.notified(), if !is_busy => continue,
            }
            match self.coordinator.receive().await {
                Ok(bodies) => {
                    bodies.iter().flat_map(|it| Mail::all_in(it)).for_each(|it| self.deliver(it));
                }
                // An outage is already logged as a warning when the lease cannot be renewed.
                Err(error) => tracing::debug!(%error, "mail could not be read"),
            }
        }
    }

    fn deliver(&self, mail: Mail) {
        match mail {
            Mail::Request { turn, sender, request } => {
                self.turns.answer(turn, sender, request, &self.mailbox.outbox);
            }
            Mail::Reply { inbox, reply } => self.mailbox.inboxes.deliver(inbox, reply),
            Mail::Revoke { turn } => self.turns.revoke(turn),
            Mail::Handover => self.handover.notify_one(),
        }
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Node({})", self.inner.mailbox.node)
    }
}
