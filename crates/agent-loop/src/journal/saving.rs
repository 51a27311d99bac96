//! A journal as JSON text, and in a [`Store`].

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::{Journal, history};
use crate::{Error, ErrorKind, Store, invalid};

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
pub(crate) struct Home {
    store: Arc<dyn Store>,
    key: String,
    /// How many entries the store holds, the header included.
    stored: usize,
}

impl Journal {
    /// The journal as versioned JSON, which another process or a later release can resume.
    pub fn to_json(&self) -> Result<String, Error> {
        write(&Document { format: FORMAT, version: VERSION, entries: &self.entries })
    }

    /// Reads what [`to_json`](Self::to_json) wrote. A newer format is refused by name.
    pub fn from_json(json: &str) -> Result<Self, Error> {
        let json = json.trim_start_matches('\u{feff}');
        check_header(json)?;
        let mut journal = Self::new();
        for entry in serde_json::from_str::<Entries>(json).map_err(damaged)?.entries {
            journal.load(entry)?;
        }
        Ok(journal)
    }

    /// The journal under `key`, or an empty one. [`save`](Self::save) and runs append to it there.
    pub async fn open(store: impl Store + 'static, key: impl Into<String>) -> Result<Self, Error> {
        let mut journal = Self {
            home: Some(Home { store: Arc::new(store), key: key.into(), stored: 0 }),
            ..Self::new()
        };
        journal.catch_up().await?;
        Ok(journal)
    }

    /// Reads what others have appended since this was opened. It must have no unsaved changes.
    pub async fn catch_up(&mut self) -> Result<(), Error> {
        let Some(home) = self.home.clone() else {
            return Ok(());
        };
        if self.entries.len() > home.stored.saturating_sub(1) {
            return Err(invalid("the journal has unsaved changes; save it, or open it again"));
        }
        let texts = in_time(home.store.read(&home.key, home.stored as u64)).await?;
        for (position, text) in (home.stored..).zip(texts) {
            match position {
                0 => check_header(&text)?,
                _ => self.load(read_entry(&text)?)?,
            }
            if let Some(home) = &mut self.home {
                home.stored += 1;
            }
        }
        Ok(())
    }

    /// Appends the changes to the store, all or none. If someone else has appended first, it
    /// fails with [`ErrorKind::Conflict`]. A journal that was not [opened](Self::open) has no store.
    pub async fn save(&mut self) -> Result<(), Error> {
        let Some(home) = &mut self.home else {
            return Ok(());
        };
        let unsaved = self.entries.get(home.stored.saturating_sub(1)..).unwrap_or_default();
        if unsaved.is_empty() {
            return Ok(());
        }
        let header = (home.stored == 0)
            .then(|| write(&Header { format: FORMAT.to_owned(), version: VERSION }));
        let texts =
            header.into_iter().chain(unsaved.iter().map(write)).collect::<Result<Vec<_>, _>>()?;
        in_time(home.store.append(&home.key, home.stored as u64, &texts)).await?;
        home.stored += texts.len();
        Ok(())
    }

    fn load(&mut self, entry: Entry) -> Result<(), Error> {
        if !history::fits(&entry) {
            let position = self.entries.len() + 1;
            return Err(damaged(format!("the messages of entry {position} are not a valid turn")));
        }
        self.record(entry)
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

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Storage,
        format!("the journal is damaged, or from a newer release: {cause}"),
    )
}

async fn in_time<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let late = |_| {
        Error::new(ErrorKind::Storage, format!("the store did not answer within {STORE_TIMEOUT:?}"))
    };
    tokio::time::timeout(STORE_TIMEOUT, work).await.map_err(late)?
}
