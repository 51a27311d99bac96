//! Picks the files that a restore must leave, because each may be the only copy of something that
//! the checkpoint could not cover.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::Path;

use super::snapshot::{Kind, Snapshot};
use crate::error::Fault;

/// The git blob id of an empty file.
const EMPTY_BLOB: &str = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";

/// The files of `now` to leave. `targets` are the paths that calls have named, and `was_moved_in`
/// says whether a file came from an uncovered place after the checkpoint. `possible_copies` is
/// what [`Vanished::possible_copies`] gave.
pub(super) fn files_to_keep<'a>(
    vanished: &Vanished<'_>,
    now: &'a Snapshot,
    targets: &BTreeSet<&Path>,
    possible_copies: &Snapshot,
    was_moved_in: impl Fn(&Path) -> bool,
) -> Vec<&'a Path> {
    let goal = vanished.goal;
    let (held, copied) = (blobs(goal), blobs(possible_copies));
    let must_stay = |path: &Path, blob: &str| {
        let is_new = goal.kind(path).is_none();
        if is_new && vanished.has_reappeared_at(path) {
            return true;
        }
        // The file is not the only copy if the checkpoint holds the same content, or holds this
        // path as a call's target.
        if held.contains(blob) || (targets.contains(path) && goal.content(path).is_some()) {
            return false;
        }
        // A command can copy or archive a file and delete the original. A file tool cannot.
        let is_from_command = is_new && !targets.contains(path) && blob != EMPTY_BLOB;
        let may_be_copy = possible_copies.content(path).is_some() || copied.contains(blob);
        was_moved_in(path) || (is_from_command && may_be_copy)
    };
    let files = now.0.iter().filter(|(_, entry)| entry.kind.has_content());
    files.filter(|(path, entry)| must_stay(path, &entry.blob)).map(|(path, _)| &**path).collect()
}

fn blobs(snapshot: &Snapshot) -> HashSet<&str> {
    snapshot.0.values().map(|entry| entry.blob.as_str()).collect()
}

/// The uncovered files and directories of the checkpoint that are no longer in their place.
pub(super) struct Vanished<'a> {
    goal: &'a Snapshot,
    names: HashSet<&'a OsStr>,
    /// The vanished paths whose file name appears on no new path. Any new file could be a copy of
    /// one.
    untraced: Vec<(&'a Path, Kind)>,
}

impl<'a> Vanished<'a> {
    pub(super) fn between(goal: &'a Snapshot, now: &Snapshot) -> Self {
        let all = goal.0.iter().map(|(path, entry)| (path.as_path(), entry.kind));
        let mut gone: Vec<_> = all
            .filter(|(_, kind)| !kind.is_covered())
            // What is listed inside an ignored directory is there only on the way to a call's target.
            .filter(|(path, _)| path.parent().is_none_or(|dir| goal.knows(dir)))
            .filter(|(path, kind)| is_gone(now, path, *kind))
            .collect();
        let names = gone.iter().filter_map(|(path, _)| path.file_name()).collect();
        let new = now
            .0
            .iter()
            .filter(|(path, entry)| entry.kind != Kind::Absent && goal.kind(path).is_none());
        let new_names: HashSet<_> = new.filter_map(|(path, _)| path.file_name()).collect();
        gone.retain(|(path, _)| path.file_name().is_none_or(|name| !new_names.contains(name)));
        Self { goal, names, untraced: gone }
    }

    /// The snapshot from just after the last untraced path vanished. A file that was made later
    /// cannot be a copy. `earlier` loads the checkpoints since the goal, newest first.
    pub(super) fn possible_copies(
        &self,
        now: &Snapshot,
        earlier: impl Iterator<Item = Result<Snapshot, Fault>>,
    ) -> Result<Snapshot, Fault> {
        if self.untraced.is_empty() {
            return Ok(Snapshot::default());
        }
        let mut after_loss = now.clone();
        for snapshot in earlier {
            let snapshot = snapshot?;
            if !self.untraced.iter().all(|(path, kind)| is_gone(&snapshot, path, *kind)) {
                break;
            }
            after_loss = snapshot;
        }
        Ok(after_loss)
    }

    /// Whether `path`, or a new directory above it, has the same name as a vanished path.
    fn has_reappeared_at(&self, path: &Path) -> bool {
        let new = path.ancestors().take_while(|step| self.goal.kind(step).is_none());
        new.filter_map(Path::file_name).any(|name| self.names.contains(name))
    }
}

fn is_gone(snapshot: &Snapshot, path: &Path, was: Kind) -> bool {
    match snapshot.kind(path) {
        Some(Kind::Absent) | None => snapshot.knows(path),
        Some(current) => current.is_dir() != was.is_dir(),
    }
}
