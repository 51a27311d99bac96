//! Notices files that were moved in from a place that checkpoints do not cover.
//!
//! Such a file was created before the previous checkpoint, yet that checkpoint did not hold it
//! under any name. It is identified by its inode and creation time, which a move keeps. This
//! history is stored in a file beside the repository. If that is missing, no file counts as moved
//! in.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::time::UNIX_EPOCH;

use super::store::{Record, Store};
use crate::error::Fault;
use crate::os;

const FILE: &str = "arrivals";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FileId {
    inode: u64,
    /// In nanoseconds since the epoch.
    created: u128,
}

impl FileId {
    pub(super) fn of(metadata: &Metadata) -> Option<Self> {
        // Where the file system keeps no time of creation, the last change is the nearest to it.
        let created = metadata.created().or_else(|_| metadata.modified()).ok()?;
        let created = created.duration_since(UNIX_EPOCH).ok()?.as_nanos();
        Some(Self { inode: os::identity(metadata).inode, created })
    }
}

/// When checkpoints first and last saw a file, as checkpoint numbers.
struct FileHistory {
    /// The first checkpoint after the file was moved in, or 0 if it was covered from the start.
    arrived: u64,
    last_seen: u64,
}

pub(super) struct Arrivals(HashMap<FileId, FileHistory>);

impl Arrivals {
    /// Loads the history, and adds the `files` of the checkpoint that is about to follow `records`.
    pub(super) fn update(
        store: &Store,
        records: &[Record],
        files: impl Iterator<Item = FileId>,
    ) -> Self {
        let text = fs::read_to_string(store.dir.join(FILE)).ok();
        let last = records.last().filter(|_| text.is_some());
        let is_needed = |history: &FileHistory| {
            records.first().is_some_and(|oldest| history.last_seen >= oldest.number)
        };
        let lines = text.as_deref().unwrap_or_default().lines();
        let mut known: HashMap<_, _> =
            lines.filter_map(parse).filter(|(_, history)| is_needed(history)).collect();
        let number = Record::number_after(records.last());
        for file in files {
            let was_missed = last.is_some_and(|last| file.created < last.since_epoch.as_nanos());
            let arrived = if was_missed { number } else { 0 };
            known.entry(file).or_insert(FileHistory { arrived, last_seen: number }).last_seen =
                number;
        }
        Self(known)
    }

    pub(super) fn are_recorded(store: &Store) -> bool {
        store.dir.join(FILE).exists()
    }

    pub(super) fn save(&self, store: &Store) -> Result<(), Fault> {
        let line = |(file, history): (&FileId, &FileHistory)| {
            format!("{} {} {} {}\n", file.inode, file.created, history.arrived, history.last_seen)
        };
        store.write(FILE, self.0.iter().map(line).collect::<String>().as_bytes())
    }

    /// Whether the file was moved in after this checkpoint.
    pub(super) fn came_after(&self, file: &FileId, record: &Record) -> bool {
        self.0.get(file).is_some_and(|history| history.arrived > record.number)
    }
}

fn parse(line: &str) -> Option<(FileId, FileHistory)> {
    let mut fields = line.split(' ');
    let file =
        FileId { inode: fields.next()?.parse().ok()?, created: fields.next()?.parse().ok()? };
    let (arrived, last_seen) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    Some((file, FileHistory { arrived, last_seen }))
}
