//! A journal's entries in a [`Store`].

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::entry::Entry;
use super::format::{self, Line, VERSION};
use crate::errors::damaged;
use crate::extension::{Append, Summary};
use crate::store_retry::StoreRetry;
use crate::{Error, ErrorKind, Store};

const STORE_TIMEOUT: Duration = Duration::from_secs(60);
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub(super) struct Log {
    store: Arc<dyn Store>,
    pub(super) key: String,
    /// The log's first line. Its id tells this log from a later one under the same key.
    header: Option<String>,
    /// The format of the latest header in the log.
    version: u64,
    /// How many lines the store holds, headers included.
    len: u64,
}

pub(super) enum Appended {
    Written,
    /// Nothing was written, because these steering messages were appended first.
    Overtaken(Vec<Entry>),
}

impl Log {
    pub(super) fn new(store: Arc<dyn Store>, key: String) -> Self {
        Self { store, key, header: None, version: 0, len: 0 }
    }

    /// Whether the last line that was read is no longer in the store.
    pub(super) async fn is_deleted(&self) -> Result<bool, Error> {
        let Some(last) = self.len.checked_sub(1) else {
            return Ok(false);
        };
        Ok(with_timeout(self.store.read(&self.key, last)).await?.is_empty())
    }

    pub(super) fn keeps_summaries(&self) -> bool {
        self.store.extension().is_some()
    }

    /// Reads from the start of the oldest run that the last compaction left in the model's view.
    /// Returns that compaction and the entries, or `None` if the whole log must be read.
    pub(super) async fn read_recent(&mut self) -> Result<Option<(Entry, Vec<Entry>)>, Error> {
        let (store, key) = (&self.store, &self.key);
        let Some(position) = with_timeout(store.find_last(key, format::COMPACTED_PREFIX)).await?
        else {
            return Ok(None);
        };
        let header = with_timeout(store.first_entry(key)).await?;
        let tail = with_timeout(store.read(key, position)).await?;
        let Some(Line::Entry(compacted)) =
            tail.first().map(|text| format::read_line(text)).transpose()?
        else {
            return Ok(None);
        };
        let Entry::Compacted { window, .. } = &compacted else {
            return Ok(None);
        };
        let start =
            with_timeout(store.find_last(key, &format::began_prefix(&window.run_id))).await?;
        let (Some(start), Some(header)) = (start, header) else {
            return Ok(None);
        };
        (self.header, self.version, self.len) = (Some(header), VERSION, start);
        Ok(Some((compacted, self.read_new().await?)))
    }

    /// The entries that others have appended.
    pub(super) async fn read_new(&mut self) -> Result<Vec<Entry>, Error> {
        let texts = self.read_tail().await?;
        self.consume(&texts)
    }

    /// Parses lines that were read from the end of the log, and advances the known length past
    /// them.
    pub(super) fn consume(&mut self, texts: &[String]) -> Result<Vec<Entry>, Error> {
        let (entries, version) = self.parse(texts)?;
        self.advance(texts, version);
        Ok(entries)
    }

    /// Appends all of `entries` or none, and retries a failure of the store for as long as `retry`
    /// allows.
    ///
    /// If only steering messages were appended first, the result is [`Appended::Overtaken`] when
    /// `may_yield` is set, and a conflict otherwise.
    pub(super) async fn append(
        &mut self,
        entries: &[&Entry],
        summary: Option<&Summary>,
        may_yield: bool,
        retry: &StoreRetry,
    ) -> Result<Appended, Error> {
        // A log cannot rewrite its first line, so an older one gets a second header.
        let header = (self.version < VERSION).then(format::new_header);
        let texts = header
            .into_iter()
            .chain(entries.iter().map(format::write))
            .collect::<Result<Vec<_>, _>>()?;
        let (began, mut wait, mut may_be_written) = (Instant::now(), FIRST_RETRY, false);
        loop {
            match self.try_append(&texts, summary, may_be_written, may_yield).await {
                Err(error) if is_transient(&error) && retry.allows(began.elapsed() + wait) => {
                    tracing::warn!(%error, "an append to the journal failed, and is tried again");
                    tokio::time::sleep(wait).await;
                    (wait, may_be_written) = ((wait * 2).min(LONGEST_RETRY), true);
                }
                done => return done,
            }
        }
    }

    async fn try_append(
        &mut self,
        texts: &[String],
        summary: Option<&Summary>,
        may_be_written: bool,
        may_yield: bool,
    ) -> Result<Appended, Error> {
        let (key, first, expected) = (&*self.key, self.header.as_deref(), self.len);
        let appending = match (self.store.extension(), first) {
            (Some(store), _) => {
                store.write(Append { key, first, expected, entries: texts, summary })
            }
            (None, Some(first)) => self.store.append_to(key, first, expected, texts),
            (None, None) => self.store.append(key, expected, texts),
        };
        let conflict = match with_timeout(appending).await {
            Err(error) if error.kind() == ErrorKind::Conflict => error,
            done => {
                done?;
                self.advance(texts, VERSION);
                return Ok(Appended::Written);
            }
        };
        let tail = self.read_tail().await?;
        // An earlier try may have been written although it reported a failure. Matching lines must
        // be ours, because another driver would first have written a claim with its own id.
        if may_be_written && tail.starts_with(texts) {
            self.advance(texts, VERSION);
            return Ok(Appended::Written);
        }
        let is_steering = |entry: &Entry| matches!(entry, Entry::Steered { .. });
        match self.parse(&tail) {
            Ok((entries, version))
                if may_yield && !entries.is_empty() && entries.iter().all(is_steering) =>
            {
                self.advance(&tail, version);
                Ok(Appended::Overtaken(entries))
            }
            _ => Err(conflict),
        }
    }

    pub(super) async fn read_tail(&self) -> Result<Vec<String>, Error> {
        let texts = with_timeout(self.store.read(&self.key, self.len)).await?;
        if let Some(header) = self.header.as_ref().filter(|_| !texts.is_empty())
            && with_timeout(self.store.first_entry(&self.key))
                .await?
                .is_some_and(|now| now != *header)
        {
            let message = format!("'{}' was deleted and begun again; open it again", self.key);
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        Ok(texts)
    }

    /// The entries among the next lines, and the format that the log is in after them.
    fn parse(&self, texts: &[String]) -> Result<(Vec<Entry>, u64), Error> {
        let (mut entries, mut version) = (Vec::with_capacity(texts.len()), self.version);
        for text in texts {
            match format::read_line(text)? {
                Line::Header(announced) => version = announced,
                Line::Entry(_) if version == 0 => {
                    return Err(damaged("it does not start with a header"));
                }
                Line::Entry(entry) => entries.push(entry),
            }
        }
        Ok((entries, version))
    }

    fn advance(&mut self, texts: &[String], version: u64) {
        if self.len == 0 {
            self.header = texts.first().cloned();
        }
        (self.len, self.version) = (self.len + texts.len() as u64, version);
    }
}

fn is_transient(error: &Error) -> bool {
    error.kind() == ErrorKind::Storage || error.is_retryable()
}

async fn with_timeout<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let late = |_| {
        Error::new(ErrorKind::Storage, format!("the store did not answer within {STORE_TIMEOUT:?}"))
    };
    tokio::time::timeout(STORE_TIMEOUT, work).await.map_err(late)?
}
