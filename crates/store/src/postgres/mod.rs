mod coordinator;
mod listener;
mod pool;
mod schema;
mod settings;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use coordinator::PostgresCoordinator;
use lariat_agent_loop::extension::{Append, Coordinator, Extension, Listing, Row, Summary};
use pool::{Pool, Query};
use settings::Settings;
use sqlx::query;

use crate::rows::{self, Columns, Queries, bind_columns};
use crate::{Error, LogInfo, Store, async_trait, sql};

const QUERY_DEADLINE: Duration = Duration::from_secs(30);

// An append is one statement, so a replica that freezes holds no lock. `CREATE` and `GROW` take the
// key, the expected length, the entries, the time, the expected first entry and then the summary's
// columns.
//
// `owner` is the node that is responsible for a running run. That is the node in `driver`, except
// during a failover, when it is the node that has claimed the run and not yet appended to it.
const CREATE: &str = "
    WITH log AS (
        INSERT INTO lariat_logs
            (key, len, updated_ms, summarized, status, folder, title, approvals, driver, owner)
        SELECT $1, $2 + cardinality($3), $4, CASE WHEN $6 IS NULL THEN 0 ELSE cardinality($3) END,
            $6, $7, $8, $9, $10, split_part($10, '/', 1)
        WHERE length($5) = 0
        ON CONFLICT DO NOTHING RETURNING key
    ), entries AS (
        INSERT INTO lariat_entries (key, position, entry)
        SELECT key, $2 + n - 1, entry FROM log, unnest($3) WITH ORDINALITY AS added (entry, n)
    )
    SELECT FROM log";
const GROW: &str = "
    WITH log AS (
        UPDATE lariat_logs SET len = len + cardinality($3), updated_ms = $4,
            summarized = CASE WHEN $6 IS NULL THEN 0 ELSE len + cardinality($3) END,
            status = $6, folder = $7, title = COALESCE($8, title), approvals = $9, driver = $10,
            owner = CASE WHEN driver = $10 THEN owner ELSE split_part($10, '/', 1) END
        WHERE key = $1 AND len = $2
        AND (length($5) = 0 OR $5 = (SELECT entry FROM lariat_entries WHERE key = $1 AND position = 0))
        RETURNING key
    ), entries AS (
        INSERT INTO lariat_entries (key, position, entry)
        SELECT key, $2 + n - 1, entry FROM log, unnest($3) WITH ORDINALITY AS added (entry, n)
    )
    SELECT FROM log";
const SET_SUMMARY: &str = "
    UPDATE lariat_logs SET summarized = len, status = $3, folder = $4, title = COALESCE($5, title),
        approvals = $6, driver = $7, owner = split_part($7, '/', 1)
    WHERE key = $1 AND len = $2 AND summarized <> len";

macro_rules! table {
    ($index:literal) => {
        "lariat_logs"
    };
}
const QUERIES: Queries = rows::queries!(table);

/// A [`Store`] in Postgres, for replicas on several machines. Clones share its connections.
#[derive(Clone)]
pub struct PostgresStore(Arc<Pool>);

impl PostgresStore {
    /// Connects to `postgres://USER:PASSWORD@HOST/DATABASE` and brings the tables up to date.
    /// What the URL leaves out comes from `PGPASSWORD` and the other usual variables.
    ///
    /// The URL's parameter `pool_size` sets the most connections for queries, 10 by default.
    /// Behind a pooler in transaction mode that does not keep prepared statements, add
    /// `statement-cache-capacity=0`.
    ///
    /// Only `sslmode=verify-full` checks who the server is. It trusts the system's root
    /// certificates as well as `sslrootcert`. These settings are refused by name, because they
    /// would check less than they seem to:
    ///
    /// - `sslmode=verify-ca`.
    /// - A root certificate under `sslmode=allow`, `prefer` or `require`.
    /// - A `PGSSLMODE` that names no mode.
    /// - Restrictions that this client cannot enforce, such as `channel_binding=require` and
    ///   `require_auth`.
    ///
    /// `target_session_attrs` may be `any`, `read-write` or `primary`.
    pub async fn open(url: &str) -> Result<Self, Error> {
        let settings = Settings::parse(url.trim())?;
        let place = settings.place();
        let connection = settings.connect(QUERY_DEADLINE).await;
        let connection = connection.map_err(|cause| sql::cannot_open(&place, cause))?;
        tokio::time::timeout(sql::BUSY_TIMEOUT, schema::migrate(connection))
            .await
            .map_err(|_| sql::cannot_open(&place, "another migration holds the lock; try again"))?
            .map_err(|cause| match cause.downcast_ref() {
                Some(cause) => sql::cannot_open(&place, pool::explain(cause)),
                None => sql::cannot_open(&place, cause),
            })?;
        let size = settings.pool_size;
        let pool = Pool::new(settings, size, QUERY_DEADLINE);
        // Run a query on a second connection, so that a pooler that mixes up its clients' prepared
        // statements fails at startup and not in the middle of a conversation.
        pool.run(|| query(sql::VERSION)).await.map_err(|cause| sql::cannot_open(&place, cause))?;
        Ok(Self(Arc::new(pool)))
    }

    async fn texts(&self, query: impl Fn() -> Query) -> Result<Vec<String>, Error> {
        self.0.fetch(query).await?.into_iter().map(|(bytes,)| sql::text(bytes)).collect()
    }

    async fn number(&self, query: impl Fn() -> Query) -> Result<Option<u64>, Error> {
        Ok(self.0.fetch::<(i64,)>(query).await?.pop().map(|(number,)| number.unsigned_abs()))
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn append(&self, key: &str, expected: u64, entries: &[String]) -> Result<(), Error> {
        self.write(Append { key, first: None, expected, entries, summary: None }).await
    }

    async fn append_to(
        &self,
        key: &str,
        first: &str,
        expected: u64,
        entries: &[String],
    ) -> Result<(), Error> {
        self.write(Append { key, first: Some(first), expected, entries, summary: None }).await
    }

    async fn read(&self, key: &str, from: u64) -> Result<Vec<String>, Error> {
        self.texts(|| query(sql::READ).bind(key.as_bytes()).bind(sql::count(from))).await
    }

    async fn first_entry(&self, key: &str) -> Result<Option<String>, Error> {
        Ok(self.texts(|| query(sql::FIRST).bind(key.as_bytes())).await?.pop())
    }

    async fn find_last(&self, key: &str, prefix: &str) -> Result<Option<u64>, Error> {
        let (key, len) = (key.as_bytes(), sql::prefix_len(prefix));
        self.number(|| query(sql::FIND_LAST).bind(key).bind(prefix.as_bytes()).bind(len)).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<LogInfo>, Error> {
        let list = || query(sql::LIST).bind(prefix.as_bytes()).bind(sql::after(prefix));
        self.0.fetch(list).await?.into_iter().map(sql::log_info).collect()
    }

    async fn delete(&self, key: &str) -> Result<bool, Error> {
        let delete = || query(sql::DELETE).bind(key.as_bytes());
        Ok(!self.0.run(delete).await?.rows.is_empty())
    }

    fn extension(&self) -> Option<&dyn Extension> {
        Some(self)
    }
}

#[doc(hidden)]
#[async_trait]
impl Extension for PostgresStore {
    async fn write(&self, append: Append<'_>) -> Result<(), Error> {
        let Append { key, first, expected, entries, summary } = append;
        let (bytes, first) = (sql::new_key(key)?, first.unwrap_or_default().as_bytes());
        if entries.is_empty() {
            let len = self.number(|| query(sql::LEN).bind(bytes).bind(first)).await?;
            return sql::appended(key, len.unwrap_or(0) == expected);
        }
        let columns = summary.map(|summary| Columns::of(key, summary)).unwrap_or_default();
        let append = || {
            let append = query(if expected == 0 { CREATE } else { GROW })
                .bind(bytes)
                .bind(sql::count(expected))
                .bind(entries.iter().map(String::as_bytes).collect::<Vec<_>>())
                .bind(sql::now_ms())
                .bind(first);
            bind_columns!(append, columns)
        };
        let answer = self.0.run(append).await?;
        // A conflict promises that nothing was written. After a resend we cannot promise that,
        // because the append may have conflicted with its own first attempt.
        if answer.rows.is_empty() && answer.was_resent {
            return Err(sql::failed("the connection broke during a write"));
        }
        sql::appended(key, !answer.rows.is_empty())
    }

    async fn stale(&self, prefix: &str, limit: usize) -> Result<Vec<String>, Error> {
        let (from, limit) = (prefix.as_bytes(), sql::count(limit));
        self.texts(|| query(QUERIES.stale).bind(from).bind(sql::after(prefix)).bind(limit)).await
    }

    async fn set_summary(&self, key: &str, len: u64, summary: &Summary) -> Result<(), Error> {
        let (columns, len) = (Columns::of(key, summary), sql::count(len));
        let update = || bind_columns!(query(SET_SUMMARY).bind(key.as_bytes()).bind(len), columns);
        self.0.run(update).await.map(drop)
    }

    async fn rows(&self, listing: Listing<'_>, limit: usize) -> Result<Vec<Row>, Error> {
        let rows::Selection { sql, start, end, time } = QUERIES.select(listing);
        let select = || {
            let select = query(sql).bind(&start).bind(&end).bind(sql::count(limit));
            if let Some(time) = time { select.bind(time) } else { select }
        };
        self.0.fetch(select).await?.into_iter().map(rows::row).collect()
    }

    fn coordinator(&self, node: &str, lease: Duration) -> Option<Arc<dyn Coordinator>> {
        Some(Arc::new(PostgresCoordinator::start(self.0.clone(), node, lease)))
    }
}

// Written by hand, because the settings hold the password.
impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore").finish_non_exhaustive()
    }
}
