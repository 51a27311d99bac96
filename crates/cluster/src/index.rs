//! Lists of journals, from the store's summaries where it keeps them.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use futures::{StreamExt, TryStreamExt, stream};
use lariat_agent_loop::extension::{Listing, Row, Status, Summary};
use lariat_agent_loop::{Error, Journal, LogInfo, Store};

use crate::lock;

const STALE_BATCH: usize = 200;
const CONCURRENT_READS: usize = 4;
const MAX_CACHED: usize = 100_000;

/// Lists a store's journals. Give it only prefixes under which all logs are journals.
pub struct Index {
    store: Arc<dyn Store>,
    /// The summaries computed here for a store that keeps none, by key. The `LogInfo` shows whether
    /// the log has changed since.
    cache: Mutex<HashMap<String, (LogInfo, Summary)>>,
}

impl Index {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        Self { store, cache: Mutex::default() }
    }

    /// The journals directly in `folder`, most recently changed first. `before` is the time and key
    /// of the previous page's last row.
    pub async fn recent(
        &self,
        folder: &str,
        before: Option<(u64, &str)>,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        self.rows(folder, Listing::Recent { folder, before }, limit).await
    }

    /// The journals with pending approvals, in the order of their keys, from the key `from` on.
    pub async fn approvals(
        &self,
        prefix: &str,
        from: &str,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        self.rows(prefix, Listing::Approvals { prefix, from }, limit).await
    }

    /// The journals whose run needs a driver, in the order of their keys, after the key `after`.
    pub async fn running(
        &self,
        prefix: &str,
        after: &str,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        let from = &format!("{after}\0");
        self.rows(prefix, Listing::Running { prefix, from }, limit).await
    }

    /// Writes the missing or outdated summaries under `prefix`, such as those of format 1 journals.
    /// Usually there are none, and this is one cheap query.
    pub async fn refresh(&self, prefix: &str) -> Result<(), Error> {
        let Some(extension) = self.store.extension() else {
            return Ok(());
        };
        let summarize = |key: String| async move {
            let (len, summary) = Journal::summarize(self.store.clone(), &key).await?;
            extension.set_summary(&key, len, &summary).await
        };
        let mut last_batch = Vec::new();
        loop {
            let keys = extension.stale(prefix, STALE_BATCH).await?;
            // Stop if a batch repeats: a damaged database may hold logs whose summary can never be
            // written.
            let is_last = keys.len() < STALE_BATCH || keys == last_batch;
            let work = stream::iter(keys.clone()).map(Ok);
            work.try_for_each_concurrent(CONCURRENT_READS, summarize).await?;
            if is_last {
                return Ok(());
            }
            last_batch = keys;
        }
    }

    async fn rows(
        &self,
        prefix: &str,
        listing: Listing<'_>,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        match self.store.extension() {
            Some(extension) => {
                self.refresh(prefix).await?;
                extension.rows(listing, limit).await
            }
            None => self.scan(prefix, listing, limit).await,
        }
    }

    /// Answers a listing for a store that keeps no summaries, by reading each journal that has
    /// changed since it was last read.
    async fn scan(
        &self,
        prefix: &str,
        listing: Listing<'_>,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        let mut logs = self.store.list(prefix).await?;
        match listing {
            Listing::Recent { before, .. } => {
                logs.retain(|log| before.is_none_or(|last| (updated_ms(log), &*log.key) < last));
                logs.sort_by_cached_key(|log| Reverse((updated_ms(log), log.key.clone())));
            }
            Listing::Approvals { from, .. } | Listing::Running { from, .. } => {
                logs.retain(|log| *log.key >= *from);
            }
        }
        let mut rows = Vec::new();
        let mut read = stream::iter(logs).map(|log| self.row(log)).buffered(CONCURRENT_READS);
        while rows.len() < limit
            && let Some(row) = read.try_next().await?
        {
            let is_wanted = match listing {
                Listing::Recent { .. } => true,
                Listing::Approvals { .. } => row.summary.approvals.is_some(),
                Listing::Running { .. } => row.summary.status == Status::Running,
            };
            if is_wanted {
                rows.push(row);
            }
        }
        Ok(rows)
    }

    async fn row(&self, log: LogInfo) -> Result<Row, Error> {
        let (key, updated_ms) = (log.key.clone(), updated_ms(&log));
        let cached = lock(&self.cache).get(&key).filter(|(then, _)| *then == log).cloned();
        if let Some((_, summary)) = cached {
            return Ok(Row { key, updated_ms, summary });
        }
        let (_, summary) = Journal::summarize(self.store.clone(), &key).await?;
        let mut cache = lock(&self.cache);
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(key.clone(), (log, summary.clone()));
        Ok(Row { key, updated_ms, summary })
    }
}

fn updated_ms(log: &LogInfo) -> u64 {
    let since = log.updated.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since.as_millis().try_into().unwrap_or(u64::MAX)
}

impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Index").finish_non_exhaustive()
    }
}
