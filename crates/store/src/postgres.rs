use std::time::Duration;
use std::{env, fmt, io};

use sqlx::postgres::{PgConnectOptions, PgPoolOptions, PgSslMode};
use sqlx::{ConnectOptions, Connection, PgConnection, PgPool};

use crate::sql::{self, failed};
use crate::{Error, LogInfo, Store, async_trait, invalid};

/// A released migration never changes: add another.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE lariat_logs (
        key BYTEA PRIMARY KEY,
        len BIGINT NOT NULL,
        updated_ms BIGINT NOT NULL
    );
    CREATE TABLE lariat_entries (
        key BYTEA NOT NULL REFERENCES lariat_logs ON DELETE CASCADE,
        position BIGINT NOT NULL,
        entry BYTEA NOT NULL,
        PRIMARY KEY (key, position)
    );
"];

/// The number is "lariat" in ASCII.
const LOCK: &str = "SELECT pg_advisory_xact_lock(119165787136372)";
const HAS_VERSIONS: &str = "SELECT to_regclass('lariat_migrations') IS NOT NULL";

// An append is one statement, so a replica that freezes holds no lock.
const CREATE: &str = "
    WITH log AS (
        INSERT INTO lariat_logs (key, len, updated_ms)
        SELECT $1, $2 + cardinality($3), $4 WHERE length($5) = 0
        ON CONFLICT DO NOTHING RETURNING key
    )
    INSERT INTO lariat_entries (key, position, entry)
    SELECT key, $2 + n - 1, entry FROM log, unnest($3) WITH ORDINALITY AS added (entry, n)";
const GROW: &str = "
    WITH log AS (
        UPDATE lariat_logs SET len = len + cardinality($3), updated_ms = $4
        WHERE key = $1 AND len = $2
        AND (length($5) = 0 OR $5 = (SELECT entry FROM lariat_entries WHERE key = $1 AND position = 0))
        RETURNING key
    )
    INSERT INTO lariat_entries (key, position, entry)
    SELECT key, $2 + n - 1, entry FROM log, unnest($3) WITH ORDINALITY AS added (entry, n)";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PING_TIMEOUT: Duration = Duration::from_secs(5);

/// A [`Store`] in Postgres, for replicas on several machines. Clones share up to ten connections.
#[derive(Clone)]
pub struct PostgresStore(PgPool);

impl PostgresStore {
    /// Connects to `postgres://USER:PASSWORD@HOST/DATABASE` and brings the tables up to date.
    /// What the URL leaves out comes from `PGPASSWORD` and the other usual variables.
    pub async fn open(url: &str) -> Result<Self, Error> {
        let options = options(url.trim())?;
        let place = format!("Postgres at {}:{}", options.get_host(), options.get_port());
        // A pool would retry a refusal, and then report only that it had timed out.
        let connection =
            tokio::time::timeout(CONNECT_TIMEOUT, PgConnection::connect_with(&options))
                .await
                .map_err(|_| sql::cannot_open(&place, "it did not answer within 10 seconds"))?
                .map_err(|cause| sql::cannot_open(&place, cause))?;
        tokio::time::timeout(sql::PATIENCE, migrate(connection))
            .await
            .map_err(|_| sql::cannot_open(&place, "another migration holds the lock; try again"))?
            .map_err(|cause| sql::cannot_open(&place, cause))?;
        let pool = PgPoolOptions::new().max_connections(10).acquire_timeout(sql::PATIENCE);
        let pool = pool.after_release(|connection, _| Box::pin(answers(connection)));
        Ok(Self(pool.connect_lazy_with(options)))
    }
}

/// After a dropped query, sqlx waits for the answer with no limit and keeps the pool's slot.
/// An error here closes the connection instead.
async fn answers(connection: &mut PgConnection) -> sqlx::Result<bool> {
    tokio::time::timeout(PING_TIMEOUT, connection.ping()).await.map_err(io::Error::from)??;
    Ok(true)
}

/// No error here quotes the URL, which may hold a password.
fn options(url: &str) -> Result<PgConnectOptions, Error> {
    let malformed = || {
        invalid(
            "the Postgres URL is malformed; write postgres://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode any / ? # or @ inside a part",
        )
    };
    let (_, rest) = url.split_once("://").ok_or_else(malformed)?;
    // Such a password would be read as a host, port or database, which errors do name.
    if rest.split_once(['/', '?', '#']).is_some_and(|(_, tail)| tail.contains('@')) {
        return Err(malformed());
    }
    let options = url.parse().map_err(|_| malformed())?;
    check_tls(&options)?;
    Ok(options)
}

/// Refuses the settings under which sqlx checks less than they seem to ask for.
fn check_tls(options: &PgConnectOptions) -> Result<(), Error> {
    // sqlx would fall back to `prefer`.
    let mode = env::var_os("PGSSLMODE").map(|mode| mode.to_string_lossy().parse::<PgSslMode>());
    if let Some(Err(_)) = mode {
        return Err(invalid("PGSSLMODE names no known mode; set it to verify-full, or unset it"));
    }
    match options.get_ssl_mode() {
        PgSslMode::Allow | PgSslMode::Prefer | PgSslMode::Require
            if has_root_certificate(options) =>
        {
            Err(invalid(
                "this sslmode would ignore the root certificate (sslrootcert or PGSSLROOTCERT) and accept any server; use sslmode=verify-full",
            ))
        }
        PgSslMode::VerifyCa => Err(invalid(
            "sslmode=verify-ca would accept a public certificate for any host; use sslmode=verify-full",
        )),
        _ => Ok(()),
    }
}

/// Only the URL that sqlx writes tells. An odd user or host makes that panic, so both are replaced.
fn has_root_certificate(options: &PgConnectOptions) -> bool {
    let url = options.clone().username("user").socket("socket").to_url_lossy();
    url.query_pairs().any(|(key, _)| key == "sslrootcert")
}

async fn migrate(mut connection: PgConnection) -> Result<(), sqlx::error::BoxDynError> {
    let mut change = connection.begin().await?;
    sqlx::query(LOCK).execute(&mut *change).await?;
    // Asking first lets a role that may not create tables use those that are there.
    if !sqlx::query_scalar::<_, bool>(HAS_VERSIONS).fetch_one(&mut *change).await? {
        sqlx::query(sql::CREATE_VERSIONS).execute(&mut *change).await?;
    }
    let version = sqlx::query_scalar(sql::VERSION).fetch_one(&mut *change).await?;
    for (version, migration) in sql::missing(MIGRATIONS, version)? {
        sqlx::raw_sql(migration).execute(&mut *change).await?;
        sqlx::query(sql::SET_VERSION).bind(version).execute(&mut *change).await?;
    }
    change.commit().await?;
    Ok(connection.close().await?)
}

#[async_trait]
impl Store for PostgresStore {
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
                .fetch_optional(&self.0)
                .await;
            return sql::appended(key, len.map_err(failed)?.unwrap_or(0i64) == expected);
        }
        let append = sqlx::query(if expected == 0 { CREATE } else { GROW })
            .bind(bytes)
            .bind(expected)
            .bind(entries.iter().map(String::as_bytes).collect::<Vec<_>>())
            .bind(sql::now_ms())
            .bind(first.as_bytes());
        sql::appended(key, append.execute(&self.0).await.map_err(failed)?.rows_affected() > 0)
    }

    async fn read(&self, key: &str, from: u64) -> Result<Vec<String>, Error> {
        let query = sqlx::query_scalar(sql::READ).bind(key.as_bytes()).bind(sql::count(from));
        query.fetch_all(&self.0).await.map_err(failed)?.into_iter().map(sql::text).collect()
    }

    async fn first_entry(&self, key: &str) -> Result<Option<String>, Error> {
        let query = sqlx::query_scalar(sql::FIRST).bind(key.as_bytes());
        query.fetch_optional(&self.0).await.map_err(failed)?.map(sql::text).transpose()
    }

    async fn find_last(&self, key: &str, prefix: &str) -> Result<Option<u64>, Error> {
        let query = sqlx::query_scalar(sql::FIND_LAST)
            .bind(key.as_bytes())
            .bind(prefix.as_bytes())
            .bind(sql::prefix_len(prefix));
        Ok(query.fetch_optional(&self.0).await.map_err(failed)?.map(i64::unsigned_abs))
    }

    async fn list(&self, prefix: &str) -> Result<Vec<LogInfo>, Error> {
        let query = sqlx::query_as(sql::LIST).bind(prefix.as_bytes()).bind(sql::after(prefix));
        query.fetch_all(&self.0).await.map_err(failed)?.into_iter().map(sql::log_info).collect()
    }

    async fn delete(&self, key: &str) -> Result<bool, Error> {
        let deleted = sqlx::query(sql::DELETE).bind(key.as_bytes()).execute(&self.0).await;
        Ok(deleted.map_err(failed)?.rows_affected() > 0)
    }
}

// The pool's own `Debug` prints the password.
impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore").finish_non_exhaustive()
    }
}
