//! Which stored content each file had when it was last read, so that it is not read again.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use super::snapshot::{Snapshot, encode};
use super::store::Store;
use crate::error::Fault;
use crate::os;

const FILE: &str = "cache";
/// The coarsest file times, FAT's, move in steps of two seconds.
const SETTLED: Duration = Duration::from_secs(3);

/// Blobs by stamp. Every one of them is in the store.
#[derive(Default, PartialEq)]
pub(super) struct Cache(pub(super) HashMap<String, String>);

impl Cache {
    pub(super) fn load(store: &Store) -> Self {
        let text = fs::read_to_string(store.dir.join(FILE)).unwrap_or_default();
        let pairs = text.lines().filter_map(|line| line.rsplit_once(' '));
        Self(pairs.map(|(stamp, blob)| (stamp.to_owned(), blob.to_owned())).collect())
    }

    pub(super) fn save(&self, store: &Store) -> Result<(), Fault> {
        let text: String =
            self.0.iter().flat_map(|(stamp, blob)| [stamp, " ", blob, "\n"]).collect();
        store.write(FILE, text.as_bytes())
    }

    /// Forgets all content but that of `snapshot`, before the rest is removed.
    pub(super) fn narrow_to(mut self, snapshot: &Snapshot) -> Self {
        let kept: HashSet<_> = snapshot.0.values().map(|entry| &entry.blob).collect();
        self.0.retain(|_, blob| kept.contains(blob));
        self
    }
}

/// A text that any change to the file changes. `None` if it was changed so lately that another
/// change could leave its times as they are.
pub(super) fn stamp(path: &Path, metadata: &Metadata) -> Option<String> {
    let nanos = |time: Duration| i128::try_from(time.as_nanos()).ok();
    let modified = nanos(metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?)?;
    let (inode, changed) = os::identity(metadata);
    let settled = nanos(UNIX_EPOCH.elapsed().ok()?.checked_sub(SETTLED)?)?;
    (modified.max(changed) < settled)
        .then(|| format!("{} {inode} {} {modified} {changed}", encode(path), metadata.len()))
}
