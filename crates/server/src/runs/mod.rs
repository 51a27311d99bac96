//! Runs that outlive their connections and their replicas.
//!
//! Safety rests on the journal alone: every change is a compare-and-append. The other logs only
//! tell replicas where to look, so losing one costs time and never runs a tool twice.

mod change;
mod conversation;
mod drive;
mod feed;
mod follow;
mod keys;
mod query;
mod relay;
mod upkeep;

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

pub(crate) use change::{Action, Question};
pub(crate) use feed::Feed;
pub(crate) use follow::Reader;
pub(crate) use keys::Chat;
use keys::Ticket;
use lariat_agent_loop::CancelToken;
use tokio::sync::{OwnedMutexGuard, watch};

use crate::ui::Presenter;
use crate::{Agents, Error, ErrorKind, Store};

/// How often one replica looks for what another has written for it.
const POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) agents: Agents,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) presenter: Presenter,
    pub(crate) lease: Duration,
    pub(crate) drain_timeout: Duration,
    pub(crate) max_runs: usize,
}

/// One replica.
pub(crate) struct Runs {
    pub(crate) settings: Settings,
    replica: String,
    last_ticket: AtomicU64,
    /// The runs that it drives, by ticket number.
    active: watch::Sender<HashMap<u64, Signals>>,
    slots: Mutex<HashMap<Chat, Arc<tokio::sync::Mutex<Weak<Feed>>>>>,
    draining: CancelToken,
    halted: CancelToken,
}

/// What can be asked of a run's driver.
#[derive(Clone, Default)]
struct Signals {
    stop: CancelToken,
    relay: CancelToken,
}

/// This replica's turn with a conversation, and the feed that its readers here share.
type Slot = OwnedMutexGuard<Weak<Feed>>;

impl Runs {
    pub(crate) fn start(settings: Settings) -> Arc<Self> {
        let runs = Arc::new(Self {
            settings,
            replica: uuid::Uuid::new_v4().simple().to_string(),
            last_ticket: AtomicU64::new(0),
            active: watch::Sender::default(),
            slots: Mutex::default(),
            draining: CancelToken::new(),
            halted: CancelToken::new(),
        });
        upkeep::spawn(&runs);
        runs
    }

    /// Takes no more runs, waits for those under way, and leaves the rest to other replicas.
    pub(crate) async fn drain(&self) {
        self.draining.cancel();
        let mut active = self.active.subscribe();
        let idle = async { active.wait_for(HashMap::is_empty).await.is_ok() };
        if tokio::time::timeout(self.settings.drain_timeout, idle).await.is_err() {
            tracing::warn!("runs are still under way; another replica will take them up");
        }
        self.halted.cancel();
        active.wait_for(HashMap::is_empty).await.ok();
        self.forget(&keys::heartbeat(&self.replica)).await;
    }

    async fn slot(&self, chat: &Chat) -> Slot {
        let slot = {
            let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
            slots.entry(chat.clone()).or_default().clone()
        };
        slot.lock_owned().await
    }

    fn drop_unused_slots(&self) {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner).retain(|_, slot| {
            Arc::strong_count(slot) > 1 || slot.try_lock().is_ok_and(|feed| feed.strong_count() > 0)
        });
    }

    fn signals(&self, ticket: &Ticket) -> Option<Signals> {
        self.active.borrow().get(&ticket.number).filter(|_| ticket.replica == self.replica).cloned()
    }

    fn store(&self) -> &dyn Store {
        &*self.settings.store
    }

    /// Makes a log that names `chat`, unless it is there.
    async fn mark(&self, key: &str, chat: &Chat) -> Result<(), Error> {
        match self.store().append(key, 0, &[serde_json::json!(chat).to_string()]).await {
            Err(error) if error.kind() != ErrorKind::Conflict => Err(error),
            _ => Ok(()),
        }
    }

    /// Deletes a log that does no harm if it stays: whoever next finds it stale deletes it.
    async fn forget(&self, key: &str) {
        match tokio::time::timeout(self.settings.lease, self.store().delete(key)).await {
            Ok(Ok(_)) => {}
            failure => tracing::warn!(?failure, key, "a spent log was not deleted"),
        }
    }
}
