//! Says when a process may have mail: at once through `LISTEN`, and otherwise by a poll.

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

/// The poll while notifications arrive. It only catches those that are lost.
const SLOW_POLL: Duration = Duration::from_secs(2);
/// The polls while they do not, as behind a pooler in transaction mode.
const BUSY_POLL: Duration = Duration::from_millis(100);
const IDLE_POLL: Duration = Duration::from_millis(500);
const LISTEN_DEADLINE: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(300);

pub(super) struct Doorbell {
    bell: Arc<Bell>,
    listener: AbortHandle,
}

#[derive(Default)]
struct Bell {
    rung: Notify,
    /// Whether notifications are known to arrive.
    works: AtomicBool,
    /// Whether the last wait ended without one.
    polled: AtomicBool,
}

impl Doorbell {
    pub(super) fn start(pool: Arc<Pool>, channel: String) -> Self {
        let bell = Arc::new(Bell::default());
        let listener = tokio::spawn(keep_listening(bell.clone(), pool, channel)).abort_handle();
        Self { bell, listener }
    }

    pub(super) async fn wait(&self, is_busy: bool) {
        let poll = match (self.bell.works.load(Relaxed), is_busy) {
            (true, _) => SLOW_POLL,
            (false, true) => BUSY_POLL,
            (false, false) => IDLE_POLL,
        };
        let polled = timeout(poll, self.bell.rung.notified()).await.is_err();
        self.bell.polled.store(polled, Relaxed);
    }

    /// Mail that only a poll found means that notifications are being lost.
    pub(super) fn found_mail(&self) {
        if self.bell.polled.load(Relaxed) {
            self.bell.works.store(false, Relaxed);
        }
    }
}

impl Drop for Doorbell {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

async fn keep_listening(bell: Arc<Bell>, pool: Arc<Pool>, channel: String) {
    let mut retry = FIRST_RETRY;
    loop {
        match timeout(LISTEN_DEADLINE, listen(&pool, &channel)).await {
            Ok(Ok(listener)) => {
                ring_while_heard(&bell, listener).await;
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

/// Returns when the connection is closed, or has stayed silent although mail was sent.
async fn ring_while_heard(bell: &Bell, mut listener: PgListener) {
    let mut is_heard = true;
    loop {
        if is_heard {
            bell.works.store(true, Relaxed);
            bell.rung.notify_one();
        }
        is_heard = match timeout(LISTEN_DEADLINE, listener.try_recv()).await {
            Ok(Ok(Some(_))) => true,
            Err(_) if bell.works.load(Relaxed) => false,
            _ => break,
        };
    }
    bell.works.store(false, Relaxed);
    bell.rung.notify_one();
}
