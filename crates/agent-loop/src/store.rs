use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use crate::{Error, ErrorKind, async_trait};

/// Append-only logs of opaque entries, by key. Journals are kept in one.
#[async_trait]
pub trait Store: Send + Sync {
    /// Appends all of `entries` or none, durably, and only if the log holds exactly `expected`
    /// entries; one that does not exist holds 0. Otherwise it fails with [`ErrorKind::Conflict`].
    async fn append(&self, key: &str, expected: u64, entries: &[String]) -> Result<(), Error>;

    /// The entries from position `from` on. A log that does not exist has none.
    async fn read(&self, key: &str, from: u64) -> Result<Vec<String>, Error>;

    /// The logs whose keys start with `prefix`, in the order of their keys.
    async fn list(&self, prefix: &str) -> Result<Vec<LogInfo>, Error>;

    /// Deletes a log. Returns whether it existed. A log is known by its key and length alone, so
    /// a journal that is still open must not meet a new log under its old key.
    async fn delete(&self, key: &str) -> Result<bool, Error>;
}

#[async_trait]
impl<S: Store + ?Sized> Store for Arc<S> {
    async fn append(&self, key: &str, expected: u64, entries: &[String]) -> Result<(), Error> {
        (**self).append(key, expected, entries).await
    }

    async fn read(&self, key: &str, from: u64) -> Result<Vec<String>, Error> {
        (**self).read(key, from).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<LogInfo>, Error> {
        (**self).list(prefix).await
    }

    async fn delete(&self, key: &str) -> Result<bool, Error> {
        (**self).delete(key).await
    }
}

impl fmt::Debug for dyn Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Store")
    }
}

/// One log in a [`Store`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogInfo {
    /// Its key.
    pub key: String,
    /// How many entries it holds.
    pub len: u64,
    /// When it was last appended to.
    pub updated: SystemTime,
}

impl LogInfo {
    /// Describes a log.
    pub fn new(key: impl Into<String>, len: u64, updated: SystemTime) -> Self {
        Self { key: key.into(), len, updated }
    }
}

type Logs = BTreeMap<String, (Vec<String>, SystemTime)>;

/// A [`Store`] in this process's memory. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore(Arc<Mutex<Logs>>);

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    fn logs(&self) -> MutexGuard<'_, Logs> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn append(&self, key: &str, expected: u64, entries: &[String]) -> Result<(), Error> {
        let mut logs = self.logs();
        if logs.get(key).map_or(0, |(log, _)| log.len() as u64) != expected {
            return Err(Error::new(
                ErrorKind::Conflict,
                format!("'{key}' was changed by someone else; open it again"),
            ));
        }
        if !entries.is_empty() {
            let (log, updated) =
                logs.entry(key.to_owned()).or_insert((Vec::new(), SystemTime::UNIX_EPOCH));
            log.extend_from_slice(entries);
            *updated = SystemTime::now();
        }
        Ok(())
    }

    async fn read(&self, key: &str, from: u64) -> Result<Vec<String>, Error> {
        let logs = self.logs();
        let tail = logs.get(key).and_then(|(log, _)| log.get(usize::try_from(from).ok()?..));
        Ok(tail.unwrap_or_default().to_vec())
    }

    async fn list(&self, prefix: &str) -> Result<Vec<LogInfo>, Error> {
        let logs = self.logs();
        let found = logs.range(prefix.to_owned()..).take_while(|(key, _)| key.starts_with(prefix));
        Ok(found
            .map(|(key, (log, updated))| LogInfo::new(key, log.len() as u64, *updated))
            .collect())
    }

    async fn delete(&self, key: &str) -> Result<bool, Error> {
        Ok(self.logs().remove(key).is_some())
    }
}
