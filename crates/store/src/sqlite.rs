use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use lariat_agent_loop::extension::{Append, Extension, Listing, Row, Summary};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{Connection, SqliteConnection, SqlitePool};
use tokio::time::Instant;

use crate::rows::{self, Columns, Queries, bind_columns};
use crate::sql::{self, failed};
use crate::{Error, LogInfo, Store, async_trait, invalid};

/// A released migration never changes: add another.
const MIGRATIONS: &[&str] = &[
    "
    CREATE TABLE lariat_logs (
        key BLOB PRIMARY KEY,
        len INTEGER NOT NULL,
        updated_ms INTEGER NOT NULL
    ) WITHOUT ROWID;
    CREATE TABLE lariat_entries (
        key BLOB NOT NULL REFERENCES lariat_logs ON DELETE CASCADE,
        position INTEGER NOT NULL,
        entry BLOB NOT NULL,
        PRIMARY KEY (key, position)
    );
",
    concat!(
        "
    ALTER TABLE lariat_logs ADD summarized INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE lariat_logs ADD status TEXT;
    ALTER TABLE lariat_logs ADD folder BLOB;
    ALTER TABLE lariat_logs ADD title BLOB;
    ALTER TABLE lariat_logs ADD approvals BLOB;
    ALTER TABLE lariat_logs ADD driver TEXT;
",
        rows::indexes!()
    ),
];

const BEGIN: &str = "BEGIN IMMEDIATE";
/// Creates a log's row. This and `GROW` take the key, the expected length, the number of new
/// entries, the time, the expected first entry and then the summary's columns.
const CREATE: &str = "
    INSERT INTO lariat_logs (key, len, updated_ms, summarized, status, folder, title, approvals, driver)
    SELECT $1, $2 + $3, $4, CASE WHEN $6 IS NULL THEN 0 ELSE $3 END, $6, $7, $8, $9, $10
    WHERE length($5) = 0 ON CONFLICT DO NOTHING";
const GROW: &str = "
    UPDATE lariat_logs SET len = $2 + $3, updated_ms = $4,
        summarized = CASE WHEN $6 IS NULL THEN 0 ELSE $2 + $3 END,
        status = $6, folder = $7, title = COALESCE($8, title), approvals = $9, driver = $10
    WHERE key = $1 AND len = $2
    AND (length($5) = 0 OR $5 = (SELECT entry FROM lariat_entries WHERE key = $1 AND position = 0))";
const SET_SUMMARY: &str = "
    UPDATE lariat_logs SET summarized = len, status = $3, folder = $4, title = COALESCE($5, title),
        approvals = $6, driver = $7
    WHERE key = $1 AND len = $2 AND summarized <> len";
/// A test write of `$1` bytes for the health check. Its key is not UTF-8, so no log can have it.
const PROBE: &str = "
    INSERT INTO lariat_logs (key, len, updated_ms, title) VALUES (x'ff', 0, 0, randomblob($1))
    ON CONFLICT DO UPDATE SET title = excluded.title";
const END_PROBE: &str = "DELETE FROM lariat_logs WHERE key = x'ff'";
const MAX_PROBE: usize = 1 << 20;
const INSERT: &str = "INSERT INTO lariat_entries (key, position, entry) VALUES ($1, $2, $3)";

// With no statistics, SQLite would scan the primary key rather than use a partial index.
macro_rules! table {
    ($index:literal) => {
        concat!("lariat_logs INDEXED BY ", $index)
    };
}
const QUERIES: Queries = rows::queries!(table);

/// A [`Store`] in one SQLite file, which the processes of one machine can share. Clones share
/// the connections.
#[derive(Clone, Debug)]
pub struct SqliteStore {
    /// A single connection. SQLite allows one writer at a time, and a queue is fairer than its busy
    /// retries.
    writer: SqlitePool,
    readers: SqlitePool,
    /// The size of the largest write that failed since writes were last checked, or 0.
    refused_bytes: Arc<AtomicUsize>,
}

impl SqliteStore {
    /// Opens the file, making it and its folder if need be, and brings its tables up to date.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        if path.as_os_str().is_empty() || path == Path::new(":memory:") {
            return Err(invalid("SQLite needs a file here; write sqlite://PATH"));
        }
        let place = format!("the SQLite database {}", path.display());
        // SQLite would read a relative path that starts with `file:` as a URI.
        let path = std::path::absolute(path).map_err(|cause| sql::cannot_open(&place, cause))?;
        create(&path).await.map_err(|cause| sql::cannot_open(&place, cause))?;
        let options = SqliteConnectOptions::new()
            .filename(path)
            .synchronous(SqliteSynchronous::Full)
            .foreign_keys(true)
            .busy_timeout(sql::BUSY_TIMEOUT);
        migrate(&options).await.map_err(|cause| sql::cannot_open(&place, cause))?;
        let pool = |size| {
            SqlitePoolOptions::new()
                .max_connections(size)
                .acquire_timeout(sql::BUSY_TIMEOUT)
                .test_before_acquire(false)
                .connect_lazy_with(options.clone())
        };
        Ok(Self { writer: pool(1), readers: pool(4), refused_bytes: Arc::default() })
    }
}

/// Creates the file so that only its owner can read it. SQLite's own default would let every user
/// of the machine read the conversations.
async fn create(path: &Path) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        tokio::fs::create_dir_all(folder).await?;
    }
    let mut file = tokio::fs::OpenOptions::new();
    #[cfg(unix)]
    file.mode(0o600);
    match file.write(true).create_new(true).open(path).await {
        Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => Err(cause),
        _ => Ok(()),
    }
}

async fn migrate(options: &SqliteConnectOptions) -> Result<(), sqlx::error::BoxDynError> {
    let mut connection = SqliteConnection::connect_with(options).await?;
    let mut change = connection.begin_with(BEGIN).await?;
    sqlx::query(sql::CREATE_VERSIONS).execute(&mut *change).await?;
    let version = sqlx::query_scalar(sql::VERSION).fetch_one(&mut *change).await?;
    for (version, migration) in sql::missing(MIGRATIONS, version)? {
        sqlx::raw_sql(migration).execute(&mut *change).await?;
        sqlx::query(sql::SET_VERSION).bind(version).execute(&mut *change).await?;
    }
    change.commit().await?;
    // Switch to WAL last, so that a database in a newer format is left untouched. This pragma
    // ignores the busy timeout, so it is retried here on SQLITE_BUSY (code 5).
    let began = Instant::now();
    while let Err(error) = sqlx::query("PRAGMA journal_mode = WAL").execute(&mut connection).await {
        let is_busy = error.as_database_error().and_then(|e| e.code()).is_some_and(|c| c == "5");
        if !is_busy || began.elapsed() > sql::BUSY_TIMEOUT {
            return Err(error.into());
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(connection.close().await?)
}

async fn append(
    writer: SqlitePool,
    key: Vec<u8>,
    first: Vec<u8>,
    expected: i64,
    entries: Vec<String>,
    columns: Columns,
) -> sqlx::Result<bool> {
    let mut change = writer.begin_with(BEGIN).await?;
    let log = sqlx::query(if expected == 0 { CREATE } else { GROW })
        .bind(&key)
        .bind(expected)
        .bind(sql::count(entries.len()))
        .bind(sql::now_ms())
        .bind(first);
    if bind_columns!(log, columns).execute(&mut *change).await?.rows_affected() == 0 {
        return change.rollback().await.map(|()| false);
    }
    for (position, entry) in (expected..).zip(entries) {
        let insert = sqlx::query(INSERT).bind(&key).bind(position).bind(entry.into_bytes());
        insert.execute(&mut *change).await?;
    }
    change.commit().await.map(|()| true)
}

#[async_trait]
impl Store for SqliteStore {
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
        let query = sqlx::query_scalar(sql::READ).bind(key.as_bytes()).bind(sql::count(from));
        query.fetch_all(&self.readers).await.map_err(failed)?.into_iter().map(sql::text).collect()
    }

    async fn first_entry(&self, key: &str) -> Result<Option<String>, Error> {
        let query = sqlx::query_scalar(sql::FIRST).bind(key.as_bytes());
        query.fetch_optional(&self.readers).await.map_err(failed)?.map(sql::text).transpose()
    }

    async fn find_last(&self, key: &str, prefix: &str) -> Result<Option<u64>, Error> {
        let query = sqlx::query_scalar(sql::FIND_LAST)
            .bind(key.as_bytes())
            .bind(prefix.as_bytes())
            .bind(sql::prefix_len(prefix));
        Ok(query.fetch_optional(&self.readers).await.map_err(failed)?.map(i64::unsigned_abs))
    }

    async fn list(&self, prefix: &str) -> Result<Vec<LogInfo>, Error> {
        let query = sqlx::query_as(sql::LIST).bind(prefix.as_bytes()).bind(sql::after(prefix));
        let rows = query.fetch_all(&self.readers).await.map_err(failed)?;
        rows.into_iter().map(sql::log_info).collect()
    }

    async fn delete(&self, key: &str) -> Result<bool, Error> {
        let deleted = sqlx::query(sql::DELETE).bind(key.as_bytes()).fetch_all(&self.writer).await;
        Ok(!deleted.map_err(failed)?.is_empty())
    }

    fn extension(&self) -> Option<&dyn Extension> {
        Some(self)
    }
}

#[doc(hidden)]
#[async_trait]
impl Extension for SqliteStore {
    async fn write(&self, write: Append<'_>) -> Result<(), Error> {
        let Append { key, first, expected, entries, summary } = write;
        let (bytes, expected) = (sql::new_key(key)?, sql::count(expected));
        let first = first.unwrap_or_default().as_bytes();
        if entries.is_empty() {
            let len = sqlx::query_scalar(sql::LEN).bind(bytes).bind(first);
            let len = len.fetch_optional(&self.readers).await.map_err(failed)?;
            return sql::appended(key, len.unwrap_or(0i64) == expected);
        }
        let columns = summary.map(|summary| Columns::of(key, summary)).unwrap_or_default();
        let writer = self.writer.clone();
        // Write in a task, so that a caller who stops polling cannot hold the file's write lock.
        let write = append(writer, bytes.into(), first.into(), expected, entries.to_vec(), columns);
        let written = tokio::spawn(write).await.map_err(failed)?.inspect_err(|_| {
            let bytes = key.len() + entries.iter().map(String::len).sum::<usize>();
            self.refused_bytes.fetch_max(bytes.clamp(1, MAX_PROBE), Ordering::Relaxed);
        });
        sql::appended(key, written.map_err(failed)?)
    }

    async fn stale(&self, prefix: &str, limit: usize) -> Result<Vec<String>, Error> {
        let query = sqlx::query_scalar(QUERIES.stale).bind(prefix.as_bytes());
        let query = query.bind(sql::after(prefix)).bind(sql::count(limit));
        query.fetch_all(&self.readers).await.map_err(failed)?.into_iter().map(sql::text).collect()
    }

    async fn set_summary(&self, key: &str, len: u64, summary: &Summary) -> Result<(), Error> {
        let update = sqlx::query(SET_SUMMARY).bind(key.as_bytes()).bind(sql::count(len));
        let columns = Columns::of(key, summary);
        bind_columns!(update, columns).execute(&self.writer).await.map(drop).map_err(failed)
    }

    async fn rows(&self, listing: Listing<'_>, limit: usize) -> Result<Vec<Row>, Error> {
        let rows::Selection { sql, start, end, time } = QUERIES.select(listing);
        let mut query = sqlx::query_as(sql).bind(start).bind(end).bind(sql::count(limit));
        if let Some(time) = time {
            query = query.bind(time);
        }
        query.fetch_all(&self.readers).await.map_err(failed)?.into_iter().map(rows::row).collect()
    }

    /// After a failed write, tests whether writes work again. A full disk still accepts some small
    /// writes, so the probe is as large as the write that failed.
    async fn check_writes(&self) -> Result<(), Error> {
        let bytes = self.refused_bytes.load(Ordering::Relaxed);
        if bytes > 0 {
            let probe = sqlx::query(PROBE).bind(sql::count(bytes));
            probe.execute(&self.writer).await.map_err(failed)?;
            sqlx::query(END_PROBE).execute(&self.writer).await.map_err(failed)?;
            self.refused_bytes.store(0, Ordering::Relaxed);
        }
        Ok(())
    }
}
