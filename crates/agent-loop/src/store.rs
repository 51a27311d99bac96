use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use crate::extension::Extension;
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

    /// Deletes a log. Returns whether it existed.
    async fn delete(&self, key: &str) -> Result<bool, Error>;

    /// Like [`append`](Self::append), and only if the log's first entry is `first`. That entry has
    /// a random id, so this keeps a stale writer out of a new log under a deleted key. The default
    /// does not check it: with such a store, never use a key again.
    async fn append_to(
        &self,
        key: &str,
        first: &str,
        expected: u64,
        entries: &[String],
    ) -> Result<(), Error> {
        let _ = first;
        self.append(key, expected, entries).await
    }

    /// The log's first entry. The default gives `None`, which means that it is not known.
    async fn first_entry(&self, key: &str) -> Result<Option<String>, Error> {
        let _ = key;
        Ok(None)
    }

    /// The position of the last entry that starts with `prefix`. With this and
    /// [`first_entry`](Self::first_entry), a long conversation can be
    /// [opened from its last compaction](crate::Journal::open_recent). The default finds none.
    async fn find_last(&self, key: &str, prefix: &str) -> Result<Option<u64>, Error> {
        let _ = (key, prefix);
        Ok(None)
    }

    #[doc(hidden)]
    fn extension(&self) -> Option<&dyn Extension> {
        None
    }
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

    async fn append_to(
        &self,
        key: &str,
        first: &str,
        expected: u64,
        entries: &[String],
    ) -> Result<(), Error> {
        (**self).append_to(key, first, expected, entries).await
    }

    async fn first_entry(&self, key: &str) -> Result<Option<String>, Error> {
        (**self).first_entry(key).await
    }

    async fn find_last(&self, key: &str, prefix: &str) -> Result<Option<u64>, Error> {
        (**self).find_last(key, prefix).await
    }

    fn extension(&self) -> Option<&dyn Extension> {
        (**self).extension()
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

type Logs = BTreeMap<String, MemoryLog>;

#[derive(Debug)]
struct MemoryLog {
    entries: Vec<String>,
    updated: SystemTime,
}

/// A [`Store`] in this process's memory. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore(Arc<Mutex<Logs>>);

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    fn grow(
        &self,
        key: &str,
        first: Option<&str>,
        expected: u64,
        entries: &[String],
    ) -> Result<(), Error> {
        let mut logs = self.logs();
        let log = logs.get(key).map_or(&[][..], |log| &log.entries);
        let is_another = first.is_some_and(|first| log.first().is_none_or(|now| now != first));
        if log.len() as u64 != expected || is_another {
            return Err(Error::new(
                ErrorKind::Conflict,
                format!("'{key}' was changed by someone else; open it again"),
            ));
        }
        if !entries.is_empty() {
            let updated = SystemTime::now();
            let log =
                logs.entry(key.to_owned()).or_insert(MemoryLog { entries: Vec::new(), updated });
            log.entries.extend_from_slice(entries);
            log.updated = updated;
        }
        Ok(())
    }

    fn logs(&self) -> MutexGuard<'_, Logs> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn append(&self, key: &str, expected: u64, entries: &[String]) -> Result<(), Error> {
        self.grow(key, None, expected, entries)
    }

    async fn read(&self, key: &str, from: u64) -> Result<Vec<String>, Error> {
        let logs = self.logs();
        let tail = logs.get(key).and_then(|log| log.entries.get(usize::try_from(from).ok()?..));
        Ok(tail.unwrap_or_default().to_vec())
    }

    async fn list(&self, prefix: &str) -> Result<Vec<LogInfo>, Error> {
        let logs = self.logs();
        let found = logs.range(prefix.to_owned()..).take_while(|(key, _)| key.starts_with(prefix));
        Ok(found
            .map(|(key, log)| LogInfo::new(key, log.entries.len() as u64, log.updated))
            .collect())
    }

    async fn delete(&self, key: &str) -> Result<bool, Error> {
        Ok(self.logs().remove(key).is_some())
    }

    async fn append_to(
        &self,
        key: &str,
        first: &str,
        expected: u64,
        entries: &[String],
    ) -> Result<(), Error> {
        self.grow(key, Some(first), expected, entries)
    }

    async fn first_entry(&self, key: &str) -> Result<Option<String>, Error> {
        Ok(self.logs().get(key).and_then(|log| log.entries.first().cloned()))
    }

    async fn find_last(&self, key: &str, prefix: &str) -> Result<Option<u64>, Error> {
        let logs = self.logs();
        let found = logs
            .get(key)
            .and_then(|log| log.entries.iter().rposition(|entry| entry.starts_with(prefix)));
        Ok(found.map(|position| position as u64))
    }
}
