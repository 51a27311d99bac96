//! Remembers each file's blob id, so that an unchanged file is not read again.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use super::snapshot::{Snapshot, encode};
use super::store::Store;
use crate::error::Fault;
use crate::os;

const FILE: &str = "cache";
/// A file that changed more recently is not cached, because a second change could leave its
/// timestamps the same. The coarsest timestamps, FAT's, have a resolution of two seconds.
const MIN_CACHEABLE_AGE: Duration = Duration::from_secs(3);

/// Maps the fingerprint of a file to its blob id. Every blob named here is in the store.
#[derive(Default, PartialEq)]
pub(super) struct Cache(pub(super) HashMap<String, String>);

impl Cache {
    pub(super) fn load(store: &Store) -> Self {
        let text = fs::read_to_string(store.dir.join(FILE)).unwrap_or_default();
        let pairs = text.lines().filter_map(|line| line.rsplit_once(' '));
        Self(pairs.map(|(fingerprint, blob)| (fingerprint.to_owned(), blob.to_owned())).collect())
    }

    pub(super) fn save(&self, store: &Store) -> Result<(), Fault> {
        let text: String =
            self.0.iter().flat_map(|(fingerprint, blob)| [fingerprint, " ", blob, "\n"]).collect();
        store.write(FILE, text.as_bytes())
    }

    /// Keeps only the blobs of `snapshot`. Call it before other blobs are removed from the store.
    pub(super) fn retain_only(mut self, snapshot: &Snapshot) -> Self {
        let kept: HashSet<_> = snapshot.0.values().map(|entry| &entry.blob).collect();
        self.0.retain(|_, blob| kept.contains(blob));
        self
    }
}

/// A string that changes whenever the file does. `None` if the file is younger than
/// [`MIN_CACHEABLE_AGE`].
pub(super) fn fingerprint(path: &Path, metadata: &Metadata) -> Option<String> {
    let nanos = |time: Duration| i128::try_from(time.as_nanos()).ok();
    let modified = nanos(metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?)?;
    let os::Identity { inode, changed } = os::identity(metadata);
    let settled = nanos(UNIX_EPOCH.elapsed().ok()?.checked_sub(MIN_CACHEABLE_AGE)?)?;
    (modified.max(changed) < settled)
        .then(|| format!("{} {inode} {} {modified} {changed}", encode(path), metadata.len()))
}
