//! Leases on the database's clock, failover with `SKIP LOCKED`, and mail between processes.
//!
//! Mail goes through a table, and `NOTIFY` only says that there is some. So it has no size limit,
//! and a lost notification delays it until the next poll and no longer.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use lariat_agent_loop::extension::{Coordinator, Orphan};
use sqlx::query;
use tokio::time::Instant;

use super::listener::MailListener;
use super::pool::{Pool, Query};
use crate::{Error, async_trait, sql};

const MIN_RENEWAL_DEADLINE: Duration = Duration::from_millis(400);
const MAIL_DEADLINE: Duration = Duration::from_secs(5);
const CLEANUP_INTERVAL: Duration = Duration::from_secs(60);

const RENEW: &str = "
    INSERT INTO lariat_leases (node, expires) VALUES ($1, now() + $2 * interval '1 millisecond')
    ON CONFLICT (node) DO UPDATE SET expires = excluded.expires";
const RELEASE: &str = "
    WITH released AS (DELETE FROM lariat_leases WHERE node = $1),
    sent AS (
        INSERT INTO lariat_mail (recipient, body)
        SELECT node, $2 FROM lariat_leases WHERE node <> $1 AND expires > now() RETURNING recipient
    )
    SELECT pg_notify('lariat_' || recipient, '') FROM sent";
// Fails over up to `$2` running runs whose owner has no valid lease, by making `$1` their owner.
// The live nodes are an array and not a join, so that Postgres checks them again for a row that
// another replica has just claimed.
const CLAIM: &str = "
    WITH orphans AS MATERIALIZED (
        SELECT key FROM lariat_logs WHERE status = 'running' AND owner <> $1
        AND owner <> ALL (ARRAY(SELECT node FROM lariat_leases WHERE expires > now()))
        LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED
    )
    UPDATE lariat_logs SET owner = $1 WHERE key = ANY (ARRAY(SELECT key FROM orphans))
    RETURNING key, driver";
const OWNED: &str = "SELECT key, driver FROM lariat_logs WHERE status = 'running' AND owner = $1";
const SEND: &str = "
    WITH sent AS (
        INSERT INTO lariat_mail (recipient, body) SELECT * FROM unnest($1::text[], $2::bytea[])
        RETURNING recipient
    )
    SELECT pg_notify('lariat_' || recipient, '') FROM sent";
const RECEIVE: &str = "
    WITH taken AS (DELETE FROM lariat_mail WHERE recipient = $1 RETURNING id, body)
    SELECT body FROM taken ORDER BY id";
const CLEAN_UP: &str = "
    WITH expired AS (DELETE FROM lariat_leases WHERE expires < now() - interval '5 minutes')
    DELETE FROM lariat_mail WHERE sent < now() - interval '5 minutes'";

/// Coordinates one node through Postgres. Renewals and mail have connections of their own, so that
/// neither queues behind the journals' queries.
pub(super) struct PostgresCoordinator {
    node: String,
    lease: Duration,
    journals: Arc<Pool>,
    renewals: Pool,
    mail: Arc<Pool>,
    listener: MailListener,
    last_cleanup: Mutex<Instant>,
}

impl PostgresCoordinator {
    pub(super) fn start(journals: Arc<Pool>, node: &str, lease: Duration) -> Self {
        let pool = |size, deadline| Pool::new(journals.settings.clone(), size, deadline);
        // Time a renewal out well within the lease, so that there is time for another attempt.
        let renewals = pool(1, (lease / 5 * 2).max(MIN_RENEWAL_DEADLINE));
        let mail = Arc::new(pool(2, MAIL_DEADLINE));
        let listener = MailListener::start(mail.clone(), format!("lariat_{node}"));
        let last_cleanup = Mutex::new(Instant::now());
        Self { node: node.to_owned(), lease, journals, renewals, mail, listener, last_cleanup }
    }

    async fn orphans(&self, query: impl Fn() -> Query) -> Result<Vec<Orphan>, Error> {
        let orphan = |(key, driver)| Ok(Orphan { key: sql::text(key)?, driver });
        self.journals.fetch(query).await?.into_iter().map(orphan).collect()
    }

    fn is_cleanup_due(&self) -> bool {
        let mut last_cleanup = self.last_cleanup.lock().unwrap_or_else(PoisonError::into_inner);
        let is_time = last_cleanup.elapsed() >= CLEANUP_INTERVAL;
        if is_time {
            *last_cleanup = Instant::now();
        }
        is_time
    }
}

#[async_trait]
impl Coordinator for PostgresCoordinator {
    async fn renew(&self) -> Result<(), Error> {
        let millis = sql::count(self.lease.as_millis());
        self.renewals.run(|| query(RENEW).bind(&self.node).bind(millis)).await.map(drop)
    }

    /// Checks by renewing the lease, which tests a write and does not wait for the journals' pool.
    async fn check(&self) -> Result<(), Error> {
        self.renew().await
    }

    async fn release(&self, body: &str) -> Result<(), Error> {
        let release = || query(RELEASE).bind(&self.node).bind(body.as_bytes());
        self.renewals.run(release).await.map(drop)
    }

    async fn claim(&self, limit: usize) -> Result<Vec<Orphan>, Error> {
        self.orphans(|| query(CLAIM).bind(&self.node).bind(sql::count(limit))).await
    }

    async fn owned(&self) -> Result<Vec<Orphan>, Error> {
        self.orphans(|| query(OWNED).bind(&self.node)).await
    }

    async fn send(&self, mail: &[(String, String)]) -> Result<(), Error> {
        let (recipients, bodies): (Vec<_>, Vec<_>) =
            mail.iter().map(|(recipient, body)| (recipient.as_str(), body.as_bytes())).unzip();
        self.mail.run(|| query(SEND).bind(&recipients).bind(&bodies)).await.map(drop)
    }

    async fn wait_for_mail(&self, is_busy: bool) {
        self.listener.wait(is_busy).await;
    }

    async fn receive(&self) -> Result<Vec<String>, Error> {
        // Every live node deletes the old leases and mail that crashed processes leave behind.
        if self.is_cleanup_due() {
            self.mail.run(|| query(CLEAN_UP)).await.ok();
        }
        let bodies = self.mail.fetch(|| query(RECEIVE).bind(&self.node)).await?;
        if !bodies.is_empty() {
            self.listener.found_mail();
        }
        bodies.into_iter().map(|(body,)| sql::text(body)).collect()
    }
}
