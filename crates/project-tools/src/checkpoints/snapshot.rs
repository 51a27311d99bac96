//! The state of a folder at one moment.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::{Change, ChangeKind};
use crate::ignores::is_git;
use crate::os;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    File,
    Link,
    /// A directory whose every entry is listed.
    Dir,
    /// An ignored directory or a `.git`: only what is listed under it is covered.
    IgnoredDir,
    /// Something that was there and is not covered: an ignored file, a pipe, a socket.
    Uncovered,
    /// A path that is covered, even if ignored, and where there was nothing.
    Absent,
}

impl Kind {
    const NAMES: [(Self, &str); 6] = [
        (Self::File, "file"),
        (Self::Link, "link"),
        (Self::Dir, "dir"),
        (Self::IgnoredDir, "closed"),
        (Self::Uncovered, "other"),
        (Self::Absent, "absent"),
    ];

    pub(super) fn has_content(self) -> bool {
        matches!(self, Self::File | Self::Link)
    }

    pub(super) fn is_dir(self) -> bool {
        matches!(self, Self::Dir | Self::IgnoredDir)
    }

    pub(super) fn is_covered(self) -> bool {
        !matches!(self, Self::IgnoredDir | Self::Uncovered)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) kind: Kind,
    pub(super) mode: u32,
    /// The git object with its content, or empty for a kind that has none.
    pub(super) blob: String,
}

impl Entry {
    pub(super) fn new(kind: Kind, mode: u32) -> Self {
        Self { kind, mode, blob: String::new() }
    }

    /// Its name in a git tree, such as `3f/file.644.src%2Fmain.rs`.
    ///
    /// A tree that mirrored the folder could hold no full mode, no empty directory and not every
    /// name. The 256 buckets keep each tree small, so that checkpoints share most of them.
    pub(super) fn name(&self, path: &Path) -> String {
        let kind = Kind::NAMES.iter().find(|(kind, _)| *kind == self.kind).map_or("", |it| it.1);
        format!("{:02x}/{kind}.{:o}.{}", stable_hash(path) % 256, self.mode, encode(path))
    }

    pub(super) fn from_name(name: &str, blob: &str) -> Option<(PathBuf, Self)> {
        let mut fields = name.split_once('/')?.1.splitn(3, '.');
        let (kind, mode, path) = (fields.next()?, fields.next()?, decode(fields.next()?));
        let kind = Kind::NAMES.iter().find(|(_, name)| *name == kind)?.0;
        let blob = if kind.has_content() { blob.to_owned() } else { String::new() };
        let entry = Self { kind, mode: u32::from_str_radix(mode, 8).ok()?, blob };
        // Whatever is in the store, a restore stays in the folder and out of `.git`.
        let safe =
            |part| matches!(part, Component::Normal(name) if !is_git(name) || !kind.is_covered());
        let is_safe = path.components().all(safe);
        is_safe.then_some((path, entry))
    }
}

/// Entries by relative path. A directory comes just before all that is under it.
#[derive(Clone, Debug, Default)]
pub(super) struct Snapshot(pub(super) BTreeMap<PathBuf, Entry>);

impl Snapshot {
    pub(super) fn kind(&self, path: &Path) -> Option<Kind> {
        self.0.get(path).map(|entry| entry.kind)
    }

    /// Whether the snapshot knows the state of `path`: either what was there, or that nothing was.
    pub(super) fn knows(&self, path: &Path) -> bool {
        path.ancestors().find_map(|path| self.kind(path)).is_none_or(Kind::is_covered)
    }

    pub(super) fn content(&self, path: &Path) -> Option<&Entry> {
        self.0.get(path).filter(|entry| entry.kind.has_content())
    }

    /// The files and links that both snapshots know, and that differ.
    pub(super) fn changes_to(&self, later: &Self) -> Vec<Change> {
        let mut changes = Vec::new();
        for (path, old) in self.0.iter().filter(|(_, entry)| entry.kind.has_content()) {
            match later.content(path) {
                Some(new) if new != old => changes.push(Change::new(path, ChangeKind::Modified)),
                None if later.knows(path) => changes.push(Change::new(path, ChangeKind::Deleted)),
                _ => {}
            }
        }
        for (path, _) in later.0.iter().filter(|(_, entry)| entry.kind.has_content()) {
            if self.content(path).is_none() && self.knows(path) {
                changes.push(Change::new(path, ChangeKind::Added));
            }
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }
}

/// The directories above a relative path, outermost first.
pub(super) fn parents(path: &Path) -> impl Iterator<Item = &Path> {
    let parents: Vec<_> = path.ancestors().skip(1).collect();
    parents.into_iter().rev().skip(1)
}

/// Percent-encodes a path as ASCII with no spaces or slashes.
pub(super) fn encode(path: &Path) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED).to_string()
}

pub(super) fn decode(word: &str) -> PathBuf {
    os::path_from(percent_decode_str(word).collect())
}

/// FNV-1a. It names stored things, so unlike the standard hasher it must never change.
pub(super) fn stable_hash(path: &Path) -> u64 {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    path.as_os_str().as_encoded_bytes().iter().fold(0xcbf2_9ce4_8422_2325, step)
}
