//! Wakes a process when it may have mail: at once through `LISTEN`, and otherwise by polling.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use sqlx::error::BoxDynError;
use sqlx::postgres::{PgListener, PgPoolOptions};
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::pool::Pool;

/// The polling interval while notifications work. It only has to catch the few that are lost.
const SLOW_POLL: Duration = Duration::from_secs(2);
/// The polling intervals while notifications do not work, as behind a pooler in transaction mode.
/// The shorter one is for a node that expects mail.
const BUSY_POLL: Duration = Duration::from_millis(100);
const IDLE_POLL: Duration = Duration::from_millis(500);
const LISTEN_DEADLINE: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(300);

pub(super) struct MailListener {
    state: Arc<State>,
    task: AbortHandle,
}

#[derive(Default)]
struct State {
    wake: Notify,
    /// Whether notifications are known to arrive.
    notifications_arrive: AtomicBool,
    /// Whether the last wait ended by its timeout, and not by a notification.
    polled: AtomicBool,
}

impl MailListener {
    pub(super) fn start(pool: Arc<Pool>, channel: String) -> Self {
        let state = Arc::new(State::default());
        let task = tokio::spawn(keep_listening(state.clone(), pool, channel)).abort_handle();
        Self { state, task }
    }

    pub(super) async fn wait(&self, is_busy: bool) {
        let poll = match (self.state.notifications_arrive.load(Relaxed), is_busy) {
            (true, _) => SLOW_POLL,
            (false, true) => BUSY_POLL,
            (false, false) => IDLE_POLL,
        };
        let polled = timeout(poll, self.state.wake.notified()).await.is_err();
        self.state.polled.store(polled, Relaxed);
    }

    /// Reports that mail was found. If no notification announced it, notifications are being lost,
    /// so the faster polling begins.
    pub(super) fn found_mail(&self) {
        if self.state.polled.load(Relaxed) {
            self.state.notifications_arrive.store(false, Relaxed);
        }
    }
}

impl Drop for MailListener {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn keep_listening(state: Arc<State>, pool: Arc<Pool>, channel: String) {
    let mut retry = FIRST_RETRY;
    loop {
        match timeout(LISTEN_DEADLINE, listen(&pool, &channel)).await {
            Ok(Ok(listener)) => {
                forward_notifications(&state, listener).await;
                retry = FIRST_RETRY;
            }
            Ok(Err(error)) => tracing::debug!(%error, "LISTEN failed, so mail is polled for"),
            Err(_) => tracing::info!("notifications do not arrive, so mail is polled for"),
        }
        sleep(retry).await;
        retry = (retry * 2).min(LONGEST_RETRY);
    }
}

/// Listens, and proves with a notification from another connection that this works.
async fn listen(pool: &Pool, channel: &str) -> Result<PgListener, BoxDynError> {
    let own = PgPoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None);
    let own = own.connect_lazy_with(pool.settings.options.clone());
    let mut listener = PgListener::connect_with(&own).await?;
    listener.eager_reconnect(false);
    listener.listen(channel).await?;
    pool.run(|| sqlx::query("SELECT pg_notify($1, '')").bind(channel)).await?;
    listener.try_recv().await?.ok_or("the connection was closed")?;
    Ok(listener)
}

/// Wakes the waiter at each notification. Returns when the connection is closed, or has stayed
/// silent although mail was sent.
async fn forward_notifications(state: &State, mut listener: PgListener) {
    let mut was_notified = true;
    loop {
        if was_notified {
            state.notifications_arrive.store(true, Relaxed);
            state.wake.notify_one();
        }
        was_notified = match timeout(LISTEN_DEADLINE, listener.try_recv()).await {
            Ok(Ok(Some(_))) => true,
            Err(_) if state.notifications_arrive.load(Relaxed) => false,
            _ => break,
        };
    }
    state.notifications_arrive.store(false, Relaxed);
    state.wake.notify_one();
}
