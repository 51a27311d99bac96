//! Keeps run journals in SQLite or Postgres, so that another process can resume a run.
//!
//! ```
//! use lariat_agent_loop::{Journal, Message};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let url = format!("sqlite://{}/runs.db", folder.path().display());
//! let store = lariat_store::open(&url).await?;
//!
//! let mut journal = Journal::open(store.clone(), "chats/1").await?;
//! journal.begin([Message::user("Hello")])?;
//! journal.save().await?;
//!
//! assert_eq!(store.list("chats/").await?.len(), 1);
//! assert!(store.delete("chats/1").await?);
//! # Ok(()) }
//! ```
//!
//! Opening a database migrates it, and any number of processes may do so at once. One that a
//! newer release has migrated is refused and left as it is. The features `sqlite` and `postgres`
//! are both on by default.

#[cfg(feature = "postgres")]
mod postgres;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod rows;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::sync::Arc;

pub use lariat_agent_loop::{Error, ErrorKind, LogInfo, Store, async_trait};
#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;

/// Opens `sqlite://PATH` or `postgres://…`. No error quotes a password.
pub async fn open(url: &str) -> Result<Arc<dyn Store>, Error> {
    let (scheme, rest) = url.trim().split_once(':').unwrap_or_default();
    match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//").unwrap_or(rest)) {
        ("sqlite", path) if path.contains('?') => {
            Err(invalid("a SQLite URL takes no options; write sqlite://PATH"))
        }
        #[cfg(feature = "sqlite")]
        ("sqlite", path) => Ok(Arc::new(SqliteStore::open(path).await?)),
        #[cfg(feature = "postgres")]
        ("postgres" | "postgresql", _) => Ok(Arc::new(PostgresStore::open(url).await?)),
        (known, _) if matches!(known, "sqlite" | "postgres" | "postgresql") => {
            Err(invalid(format!("this build cannot open {known}; turn on lariat-store's feature")))
        }
        _ => Err(invalid("a store's URL must start with sqlite:// or postgres://")),
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidRequest, message)
}
