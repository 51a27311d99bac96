//! Lists what is in the folder, without reading any content.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::arrivals::FileId;
use super::cache;
use super::snapshot::{Entry, Kind, Snapshot, parents};
use crate::blocking::StopSignal;
use crate::error::Fault;
use crate::ignores::Ignores;
use crate::paths::display_path;
use crate::walk::Walk;
use crate::{ErrorKind, os};

const MAX_ENTRIES: usize = 500_000;
/// A file is left out for its size only if it has more than this, and more than a sixteenth of the
/// limit. Leaving out many ordinary files would make a checkpoint that only seems to be one.
const MIN_SKIPPED_BYTES: u64 = 1 << 20;

/// Lists the folder as it is now, without the `excluded` directories. `pinned` paths are covered
/// even if they are ignored, and the covered files have at most `limit` bytes together.
pub(super) fn scan<'a>(
    root: &'a Path,
    excluded: &[PathBuf],
    limit: u64,
    pinned: BTreeSet<&Path>,
    stop: &'a StopSignal,
) -> Result<Scan<'a>, Fault> {
    let (snapshot, contents, too_large) = Default::default();
    let mut scan = Scan { root, stop, snapshot, contents, too_large };
    for found in Walk::new(root, PathBuf::new(), Ignores::above(root)).excluding(excluded) {
        match found {
            Ok(found) => scan.add_entry(&found.path, found.hidden, found.hidden)?,
            Err((dir, cause)) if is_gone(&cause) && root.is_dir() => {
                scan.snapshot.0.remove(&dir);
            }
            Err((dir, cause)) => return Err(unreadable(&root.join(dir), cause)),
        }
    }
    for path in pinned {
        scan.pin(path)?;
    }
    scan.enforce_size_limit(limit)?;
    Ok(scan)
}

pub(super) struct Scan<'a> {
    pub(super) root: &'a Path,
    pub(super) stop: &'a StopSignal,
    /// Its files and links have no blobs until their content has been read.
    pub(super) snapshot: Snapshot,
    pub(super) contents: Vec<Content>,
    /// The files that were left out for their size, for display.
    pub(super) too_large: Vec<String>,
}

/// A covered file or link.
pub(super) struct Content {
    pub(super) path: PathBuf,
    pub(super) fingerprint: Option<String>,
    pub(super) id: Option<FileId>,
    size: u64,
}

impl Scan<'_> {
    /// Adds what is at `path`, if anything, to the snapshot. A `hidden` file or link is uncovered.
    fn add_entry(&mut self, path: &Path, is_ignored_dir: bool, hidden: bool) -> Result<(), Fault> {
        self.stop.check()?;
        let full = self.root.join(path);
        let metadata = match fs::symlink_metadata(&full) {
            Ok(metadata) => metadata,
            Err(cause) if is_gone(&cause) => return Ok(()),
            Err(cause) => return Err(unreadable(&full, cause)),
        };
        let entry = match metadata.file_type() {
            kind if kind.is_dir() && is_ignored_dir => {
                Entry::new(Kind::IgnoredDir, os::mode(&metadata))
            }
            kind if kind.is_dir() => Entry::new(Kind::Dir, os::mode(&metadata)),
            kind if kind.is_file() && !hidden => Entry::new(Kind::File, os::mode(&metadata)),
            kind if kind.is_symlink() && !hidden => Entry::new(Kind::Link, 0),
            _ => Entry::new(Kind::Uncovered, 0),
        };
        if entry.kind.has_content() {
            self.contents.push(Content {
                path: path.to_owned(),
                fingerprint: cache::fingerprint(path, &metadata),
                id: FileId::of(&metadata),
                size: metadata.len(),
            });
        }
        self.snapshot.0.insert(path.to_owned(), entry);
        if self.snapshot.0.len() > MAX_ENTRIES {
            return Err(self.over_limit(&format!("{MAX_ENTRIES} files"), path));
        }
        Ok(())
    }

    /// Leaves out the largest files until the rest are within `limit`.
    fn enforce_size_limit(&mut self, limit: u64) -> Result<(), Fault> {
        let mut total: u128 = self.contents.iter().map(|file| u128::from(file.size)).sum();
        if total <= limit.into() {
            return Ok(());
        }
        self.contents.sort_by_key(|file| Reverse(file.size));
        for file in &self.contents {
            if total <= limit.into() {
                break;
            }
            if file.size <= MIN_SKIPPED_BYTES.max(limit / 16) {
                return Err(self.over_limit(&format!("{limit} bytes"), &file.path));
            }
            total -= u128::from(file.size);
            self.snapshot.0.insert(file.path.clone(), Entry::new(Kind::Uncovered, 0));
            self.too_large.push(display_path(&file.path));
        }
        self.contents.drain(..self.too_large.len());
        Ok(())
    }

    fn over_limit(&self, limit: &str, path: &Path) -> Fault {
        let message = format!(
            "{:?} is over a checkpoint's limit of {limit}, reached at {path:?}; add what needs no \
             saving to .gitignore, or work in a smaller folder",
            self.root
        );
        Fault::new(ErrorKind::TooLarge, message)
    }

    /// Covers `path`, and lists the directories on the way to it. It looks only where the walk
    /// did not, and never through a link.
    fn pin(&mut self, path: &Path) -> Result<(), Fault> {
        if self.snapshot.kind(path).is_some_and(|kind| kind != Kind::Uncovered) {
            return Ok(());
        }
        let mut above = Kind::Dir;
        for step in parents(path).chain([path]) {
            let listed = self.snapshot.kind(step);
            let unseen = listed.is_none() && above == Kind::IgnoredDir;
            if unseen || (listed == Some(Kind::Uncovered) && step == path) {
                self.add_entry(step, true, step != path)?;
            }
            let absent = || Entry::new(Kind::Absent, 0);
            above = self.snapshot.0.entry(step.to_owned()).or_insert_with(absent).kind;
        }
        Ok(())
    }
}

pub(super) fn is_gone(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

pub(super) fn unreadable(path: &Path, cause: io::Error) -> Fault {
    Fault::io("save", path)(cause).and("make it readable, or add it to .gitignore")
}
