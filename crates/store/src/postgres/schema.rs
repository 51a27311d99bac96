use sqlx::{Connection, PgConnection};

use crate::{rows, sql};

/// A released migration never changes: add another.
const MIGRATIONS: &[&str] = &[
    "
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
",
    // Mail matters only for seconds, so it is kept out of the write-ahead log.
    concat!(
        "
    ALTER TABLE lariat_logs
        ADD summarized BIGINT NOT NULL DEFAULT 0,
        ADD status TEXT,
        ADD folder BYTEA,
        ADD title BYTEA,
        ADD approvals BYTEA,
        ADD driver TEXT,
        ADD owner TEXT;
    CREATE TABLE lariat_leases (node TEXT PRIMARY KEY, expires TIMESTAMPTZ NOT NULL);
    CREATE UNLOGGED TABLE lariat_mail (
        recipient TEXT NOT NULL,
        id BIGINT GENERATED ALWAYS AS IDENTITY,
        sent TIMESTAMPTZ NOT NULL DEFAULT now(),
        body BYTEA NOT NULL,
        PRIMARY KEY (recipient, id)
    );
",
        rows::indexes!()
    ),
];

/// Lets one process migrate at a time. The lock's number is "lariat" in ASCII.
const LOCK: &str = "SELECT pg_advisory_xact_lock(119165787136372)";
const HAS_VERSIONS: &str = "SELECT to_regclass('lariat_migrations') IS NOT NULL";

pub(super) async fn migrate(mut connection: PgConnection) -> Result<(), sqlx::error::BoxDynError> {
    let mut change = connection.begin().await?;
    sqlx::query(LOCK).execute(&mut *change).await?;
    // Check before creating the table, so that a role that may not create tables can use those that
    // exist.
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
