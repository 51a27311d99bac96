//! The stored conversations of `run` and `chat` in the current folder.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use lariat_agent_loop::extension::{Extension, Listing, Status};
use lariat_agent_loop::{Journal, Store};
use lariat_store::SqliteStore;
use serde::Serialize;

use super::best_effort::BestEffort;
use crate::exit::{Failure, Result};
use crate::{folders, terminal};

const PREFIX: &str = "terminal/";
/// How much of an id is shown.
pub(crate) const SHORT_ID: usize = 8;

pub(crate) struct Archive {
    store: SqliteStore,
    folder: PathBuf,
}

/// A conversation as a list shows it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Listed {
    pub(crate) id: String,
    /// In Unix milliseconds.
    updated_at: u64,
    title: String,
    #[serde(serialize_with = "by_name")]
    status: Status,
}

/// Keeps other processes out of a conversation. They would mistake its running turn for a crashed
/// one, and resume it.
pub(super) struct Lock {
    _file: File,
    path: PathBuf,
}

impl Archive {
    /// Opens this folder's archive. `serve` uses another file, so that it never takes over a run
    /// from a terminal.
    pub(crate) async fn open() -> Result<Self> {
        let name: String = folders::current_key()?.chars().take(16).collect();
        let folder = folders::data()?.join("terminal").join(name);
        Ok(Self { store: SqliteStore::open(folder.join("conversations.db")).await?, folder })
    }

    /// At most `limit` conversations, the last to change first.
    pub(crate) async fn list(&self, limit: usize) -> Result<Vec<Listed>> {
        let rows = self.store.rows(Listing::Recent { folder: PREFIX, before: None }, limit).await?;
        let listed = rows.into_iter().map(|row| Listed {
            id: row.key.trim_start_matches(PREFIX).to_owned(),
            updated_at: row.updated_ms,
            title: row.summary.title.unwrap_or_default(),
            status: row.summary.status,
        });
        Ok(listed.collect())
    }

    /// The full id of the only conversation whose id begins with `start`.
    pub(crate) async fn find(&self, start: &str) -> Result<String> {
        let found = self.store.list(&key(&start.trim().to_lowercase())).await?;
        match found.as_slice() {
            [only] if !start.trim().is_empty() => Ok(only.key.trim_start_matches(PREFIX).into()),
            [] | [_] => Err(Failure::usage(format!(
                "this folder has no conversation {start:?}; `lariat conversations` lists them"
            ))),
            _ => Err(Failure::usage(format!("several ids start with {start:?}; write more of it"))),
        }
    }

    pub(super) async fn journal(&self, id: &str) -> Result<(Journal, Lock)> {
        let lock = self.lock(id)?;
        Ok((Journal::open(self.store.clone(), key(id)).await?, lock))
    }

    /// The journal of a new conversation. The user did not ask for it to be stored, so a failure of
    /// the store only gives a warning.
    pub(super) async fn new_journal(&self, id: &str) -> Result<(Journal, Lock, BestEffort)> {
        let (lock, store) = (self.lock(id)?, BestEffort::new(self.store.clone()));
        Ok((Journal::open(store.clone(), key(id)).await?, lock, store))
    }

    pub(crate) async fn delete(&self, id: &str) -> Result<()> {
        let _lock = self.lock(id)?;
        Ok(self.store.delete(&key(id)).await.map(drop)?)
    }

    pub(super) async fn delete_if_empty(&self, id: &str) -> Result<()> {
        let (journal, _lock) = self.journal(id).await?;
        if journal.runs().is_empty() {
            self.store.delete(&key(id)).await?;
        }
        Ok(())
    }

    fn lock(&self, id: &str) -> Result<Lock> {
        let path = self.folder.join(format!("{id}.lock"));
        let file = File::create(&path).map_err(|cause| Failure::unwritable(&path, cause))?;
        match file.try_lock() {
            Ok(()) => Ok(Lock { _file: file, path }),
            Err(TryLockError::WouldBlock) => Err(Failure::usage(format!(
                "the conversation {} is open in another lariat; leave that one first",
                short(id)
            ))),
            Err(TryLockError::Error(cause)) => Err(Failure::unwritable(&path, cause)),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

impl Listed {
    pub(crate) fn describe(&self) -> String {
        let remark = match self.status {
            Status::Idle => "",
            Status::Running => " [unfinished]",
            Status::Suspended => " [waits for approval]",
            Status::Unreadable => " [unreadable]",
        };
        let title = terminal::one_line(&self.title, 50);
        format!("{}  {:>10}  {title}{remark}", short(&self.id), self.age())
    }

    fn age(&self) -> String {
        let age = (UNIX_EPOCH + Duration::from_millis(self.updated_at)).elapsed();
        match age.unwrap_or_default().as_secs() / 60 {
            0 => "just now".to_owned(),
            minutes @ ..120 => format!("{minutes} min ago"),
            minutes @ ..2880 => format!("{} h ago", minutes / 60),
            minutes => format!("{} d ago", minutes / 1440),
        }
    }
}

pub(crate) fn short(id: &str) -> &str {
    id.get(..SHORT_ID).unwrap_or(id)
}

fn key(id: &str) -> String {
    format!("{PREFIX}{id}")
}

fn by_name<S: serde::Serializer>(status: &Status, to: S) -> std::result::Result<S::Ok, S::Error> {
    to.serialize_str(status.as_str())
}
