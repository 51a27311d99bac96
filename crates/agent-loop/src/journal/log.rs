//! A journal as JSON text, and in a [`Store`].

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use crate::errors::damaged;
use crate::{Error, ErrorKind, Store};

const FORMAT: &str = "lariat-journal";
const VERSION: u64 = 1;
const STORE_TIMEOUT: Duration = Duration::from_secs(60);

/// Opens a JSON document, and is the first entry in a store.
#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u64,
}

#[derive(Serialize)]
struct Document<'a> {
    format: &'static str,
    version: u64,
    entries: &'a [Entry],
}

#[derive(Deserialize)]
struct Entries {
    entries: Vec<Entry>,
}

/// Where a journal is stored.
#[derive(Clone, Debug)]
pub(super) struct Log {
    store: Arc<dyn Store>,
    key: String,
    /// How many entries the store holds, the header included.
    stored: usize,
}

pub(super) fn to_json(entries: &[Entry]) -> Result<String, Error> {
    write(&Document { format: FORMAT, version: VERSION, entries })
}

pub(super) fn from_json(json: &str) -> Result<Vec<Entry>, Error> {
    let json = json.trim_start_matches('\u{feff}');
    check_header(json)?;
    Ok(serde_json::from_str::<Entries>(json).map_err(damaged)?.entries)
}

impl Log {
    pub(super) fn new(store: Arc<dyn Store>, key: String) -> Self {
        Self { store, key, stored: 0 }
    }

    /// How many of the journal's entries the store holds.
    pub(super) fn saved(&self) -> usize {
        self.stored.saturating_sub(1)
    }

    /// The entries that others have appended.
    pub(super) async fn read_new(&mut self) -> Result<Vec<Entry>, Error> {
        let texts = in_time(self.store.read(&self.key, self.stored as u64)).await?;
        let mut entries = Vec::with_capacity(texts.len());
        for (position, text) in (self.stored..).zip(&texts) {
            match position {
                0 => check_header(text)?,
                _ => entries.push(read_entry(text)?),
            }
        }
        self.stored += texts.len();
        Ok(entries)
    }

    pub(super) async fn append(&mut self, entries: &[Entry]) -> Result<(), Error> {
        let header = (self.stored == 0)
            .then(|| write(&Header { format: FORMAT.to_owned(), version: VERSION }));
        let texts =
            header.into_iter().chain(entries.iter().map(write)).collect::<Result<Vec<_>, _>>()?;
        in_time(self.store.append(&self.key, self.stored as u64, &texts)).await?;
        self.stored += texts.len();
        Ok(())
    }
}

/// A log cannot rewrite its first entry, so a release that goes on with it in a newer format
/// appends another header.
fn read_entry(json: &str) -> Result<Entry, Error> {
    serde_json::from_str(json).or_else(|cause| {
        if serde_json::from_str::<Header>(json).is_ok() {
            check_header(json)?;
        }
        Err(damaged(cause))
    })
}

fn check_header(json: &str) -> Result<(), Error> {
    let header: Header = serde_json::from_str(json).map_err(damaged)?;
    let message = match header.version {
        _ if header.format != FORMAT => {
            format!("this is not a Lariat journal: its format is {:?}", header.format)
        }
        VERSION => return Ok(()),
        other => format!(
            "the journal is in format {other}, and this release reads format {VERSION}; upgrade Lariat"
        ),
    };
    Err(Error::new(ErrorKind::Storage, message))
}

fn write(value: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string(value).map_err(|cause| {
        Error::new(ErrorKind::Storage, format!("the journal cannot be written: {cause}"))
    })
}

async fn in_time<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let late = |_| {
        Error::new(ErrorKind::Storage, format!("the store did not answer within {STORE_TIMEOUT:?}"))
    };
    tokio::time::timeout(STORE_TIMEOUT, work).await.map_err(late)?
}
