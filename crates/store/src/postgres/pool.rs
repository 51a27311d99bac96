//! A pool in which a query costs one round trip and has a deadline.
//!
//! sqlx's pool pings a connection whenever it is returned, and waits without limit for the answer
//! to a query that was dropped. Here a connection is used again only if its query was answered.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sqlx::postgres::{PgArguments, PgRow};
use sqlx::{Connection, FromRow, PgConnection, Postgres};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use super::settings::Settings;
use crate::Error;
use crate::sql::{self, failed};

/// Firewalls forget quiet connections without telling either end, so older ones are not used.
const MAX_IDLE: Duration = Duration::from_secs(120);
/// Connecting takes several round trips, so it gets this long even where a query gets less.
const MIN_CONNECT_DEADLINE: Duration = Duration::from_secs(2);

/// Begins a transaction with a timeout, so that a frozen process cannot keep a row locked.
const BEGIN: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5s'";

pub(super) type Query = sqlx::query::Query<'static, Postgres, PgArguments>;

pub(super) struct Pool {
    pub(super) settings: Settings,
    slots: Semaphore,
    /// The idle connections, each with the time of its last use. The most recent is last.
    idle: Mutex<Vec<(PgConnection, Instant)>>,
    deadline: Duration,
}

pub(super) struct Answer {
    pub(super) rows: Vec<PgRow>,
    /// Whether the query was sent again after a disconnection. The first attempt may have taken
    /// effect too.
    pub(super) was_resent: bool,
}

impl Pool {
    pub(super) fn new(settings: Settings, size: usize, deadline: Duration) -> Self {
        Self { settings, slots: Semaphore::new(size), idle: Mutex::default(), deadline }
    }

    /// Runs a query that is safe to repeat, and decodes its rows.
    pub(super) async fn fetch<T>(&self, query: impl Fn() -> Query) -> Result<Vec<T>, Error>
    where
        T: for<'r> FromRow<'r, PgRow>,
    {
        let rows = self.run(query).await?.rows;
        rows.into_iter().map(|row| T::from_row(&row).map_err(failed)).collect()
    }

    /// Runs a query. If the server had closed the connection, it is sent again on a new one.
    pub(super) async fn run(&self, query: impl Fn() -> Query) -> Result<Answer, Error> {
        let busy = |_| failed("all connections stayed busy; check its load, or raise pool_size");
        let _slot = timeout(sql::BUSY_TIMEOUT, self.slots.acquire()).await.map_err(busy)?;
        let mut was_resent = false;
        if let Some(connection) = self.take_idle() {
            match self.send(connection, query()).await? {
                Err(cause) if is_disconnection(&cause) => was_resent = true,
                answered => return Ok(Answer { rows: answered.map_err(refused)?, was_resent }),
            }
        }
        let connection = self.settings.connect(self.deadline.max(MIN_CONNECT_DEADLINE)).await;
        let rows = self.send(connection.map_err(failed)?, query()).await?;
        Ok(Answer { rows: rows.map_err(refused)?, was_resent })
    }

    /// Runs the query, and returns the connection to the pool if it succeeds. The outer error is a
    /// timeout, and the inner one is the database's.
    async fn send(
        &self,
        mut connection: PgConnection,
        query: Query,
    ) -> Result<sqlx::Result<Vec<PgRow>>, Error> {
        let answer = timeout(self.deadline, self.exchange(&mut connection, query)).await;
        match &answer {
            Ok(Ok(_)) => self.idle().push((connection, Instant::now())),
            Ok(Err(cause)) if !is_disconnection(cause) => {}
            // What broke one connection, such as a restart, has most likely broken them all.
            _ => self.idle().clear(),
        }
        answer.map_err(|_| failed(format_args!("it did not answer within {:?}", self.deadline)))
    }

    async fn exchange(
        &self,
        connection: &mut PgConnection,
        query: Query,
    ) -> sqlx::Result<Vec<PgRow>> {
        if self.settings.keeps_statements {
            return query.fetch_all(connection).await;
        }
        // Use a transaction to pin the pooler to one server connection. sqlx prepares a statement
        // in one round trip and runs it in the next, and the pooler could switch connections in
        // between.
        let mut transaction = connection.begin_with(BEGIN).await?;
        let rows = query.fetch_all(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(rows)
    }

    fn take_idle(&self) -> Option<PgConnection> {
        let mut idle = self.idle();
        idle.retain(|(_, used)| used.elapsed() < MAX_IDLE);
        idle.pop().map(|(connection, _)| connection)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(PgConnection, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn refused(error: sqlx::Error) -> Error {
    failed(explain(&error))
}

/// The error, and what to do about it if a prepared statement is missing or is there twice.
pub(super) fn explain(error: &sqlx::Error) -> String {
    match error.as_database_error().and_then(|error| error.code()).as_deref() {
        Some("26000" | "42P05") => format!(
            "{error}; behind a pooler in transaction mode, add statement-cache-capacity=0 to the URL"
        ),
        _ => error.to_string(),
    }
}

/// SQLSTATE class 08 is a broken connection, and 57P is the server ending the session.
fn is_disconnection(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Database(error) => {
            error.code().is_some_and(|code| code.starts_with("08") || code.starts_with("57P"))
        }
        other => matches!(other, sqlx::Error::Io(_)),
    }
}
