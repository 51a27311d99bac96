//! A store whose failure does not end the work.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lariat_agent_loop::extension::{Append, Extension, Listing, Row, Summary};
use lariat_agent_loop::{Error, LogInfo, Store, async_trait};
use lariat_store::SqliteStore;

use crate::terminal;

/// Stores one conversation until a write fails, as on a full disk. It then warns and drops all
/// later writes, so that what is stored is a whole beginning of the conversation.
#[derive(Clone)]
pub(super) struct BestEffort {
    store: SqliteStore,
    has_stopped: Arc<AtomicBool>,
}

impl BestEffort {
    pub(super) fn new(store: SqliteStore) -> Self {
        Self { store, has_stopped: Arc::default() }
    }

    pub(super) fn has_stopped(&self) -> bool {
        self.has_stopped.load(Ordering::Relaxed)
    }
}

#[async_trait]
impl Store for BestEffort {
    async fn append(&self, key: &str, expected: u64, entries: &[String]) -> Result<(), Error> {
        self.write(Append { key, first: None, expected, entries, summary: None }).await
    }

    async fn read(&self, key: &str, from: u64) -> Result<Vec<String>, Error> {
        self.store.read(key, from).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<LogInfo>, Error> {
        self.store.list(prefix).await
    }

    async fn delete(&self, key: &str) -> Result<bool, Error> {
        self.store.delete(key).await
    }

    fn extension(&self) -> Option<&dyn Extension> {
        Some(self)
    }
}

#[async_trait]
impl Extension for BestEffort {
    async fn write(&self, append: Append<'_>) -> Result<(), Error> {
        if self.has_stopped() {
            return Ok(());
        }
        if let Err(error) = self.store.write(append).await {
            self.has_stopped.store(true, Ordering::Relaxed);
            terminal::warn(format!(
                "the rest of this conversation is not stored, so --continue may do it again: {error}"
            ));
        }
        Ok(())
    }

    async fn stale(&self, prefix: &str, limit: usize) -> Result<Vec<String>, Error> {
        self.store.stale(prefix, limit).await
    }

    async fn set_summary(&self, key: &str, len: u64, summary: &Summary) -> Result<(), Error> {
        self.store.set_summary(key, len, summary).await
    }

    async fn rows(&self, listing: Listing<'_>, limit: usize) -> Result<Vec<Row>, Error> {
        self.store.rows(listing, limit).await
    }
}
