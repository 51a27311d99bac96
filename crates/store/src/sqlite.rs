use std::io;
use std::path::Path;
use std::time::Duration;

use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{Connection, SqliteConnection, SqlitePool};
use tokio::time::Instant;

use crate::sql::{self, failed};
use crate::{Error, LogInfo, Store, async_trait, invalid};

/// A released migration never changes: add another.
const MIGRATIONS: &[&str] = &["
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
"];

const BEGIN: &str = "BEGIN IMMEDIATE";
const CREATE: &str = "
    INSERT INTO lariat_logs (key, len, updated_ms) SELECT $1, $2 + $3, $4 WHERE length($5) = 0
    ON CONFLICT DO NOTHING";
const GROW: &str = "
    UPDATE lariat_logs SET len = $2 + $3, updated_ms = $4 WHERE key = $1 AND len = $2
    AND (length($5) = 0 OR $5 = (SELECT entry FROM lariat_entries WHERE key = $1 AND position = 0))";
const INSERT: &str = "INSERT INTO lariat_entries (key, position, entry) VALUES ($1, $2, $3)";

/// A [`Store`] in one SQLite file, which the processes of one machine can share. Clones share
/// the connections.
#[derive(Clone, Debug)]
pub struct SqliteStore {
    /// One connection: SQLite takes one writer at a time, and a queue is fairer than its retries.
    writer: SqlitePool,
    readers: SqlitePool,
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
            .busy_timeout(sql::PATIENCE);
        migrate(&options).await.map_err(|cause| sql::cannot_open(&place, cause))?;
        let pool = |size| {
            SqlitePoolOptions::new()
                .max_connections(size)
                .acquire_timeout(sql::PATIENCE)
                .test_before_acquire(false)
                .connect_lazy_with(options.clone())
        };
        Ok(Self { writer: pool(1), readers: pool(4) })
    }
}

/// Conversations are private, and SQLite would let every user of the machine read them.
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
    // Last, so that a newer database stays untouched. This one statement ignores the busy timeout.
    let began = Instant::now();
    while let Err(error) = sqlx::query("PRAGMA journal_mode = WAL").execute(&mut connection).await {
        let is_busy = error.as_database_error().and_then(|e| e.code()).is_some_and(|c| c == "5");
        if !is_busy || began.elapsed() > sql::PATIENCE {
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
) -> sqlx::Result<bool> {
    let mut change = writer.begin_with(BEGIN).await?;
    let log = sqlx::query(if expected == 0 { CREATE } else { GROW })
        .bind(&key)
        .bind(expected)
        .bind(sql::count(entries.len()))
        .bind(sql::now_ms())
        .bind(first);
    if log.execute(&mut *change).await?.rows_affected() == 0 {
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
        self.append_to(key, "", expected, entries).await
    }

    async fn append_to(
        &self,
        key: &str,
        first: &str,
        expected: u64,
        entries: &[String],
    ) -> Result<(), Error> {
        let (bytes, expected) = (sql::new_key(key)?, sql::count(expected));
        if entries.is_empty() {
            let len = sqlx::query_scalar(sql::LEN)
                .bind(bytes)
                .bind(first.as_bytes())
                .fetch_optional(&self.readers)
                .await;
            return sql::appended(key, len.map_err(failed)?.unwrap_or(0i64) == expected);
        }
        // In a task, so that a caller who stops polling cannot hold the file's write lock.
        let write =
            append(self.writer.clone(), bytes.to_vec(), first.into(), expected, entries.to_vec());
        sql::appended(key, tokio::spawn(write).await.map_err(failed)?.map_err(failed)?)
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
        let deleted = sqlx::query(sql::DELETE).bind(key.as_bytes()).execute(&self.writer).await;
        Ok(deleted.map_err(failed)?.rows_affected() > 0)
    }
}
