//! The one walk of the folder, shared by listings, searches and checkpoints.

use std::collections::VecDeque;
use std::fs::{self, FileType};
use std::io;
use std::path::{Path, PathBuf};

use crate::ignores::{Ignores, is_git};

pub(crate) struct Found {
    /// Relative to the root.
    pub(crate) path: PathBuf,
    pub(crate) kind: FileType,
    /// It is ignored, excluded or a `.git`, and the walk does not go into it.
    pub(crate) hidden: bool,
}

/// A breadth-first walk in name order, so that a shortened listing still shows the top level. It
/// follows no symbolic link.
pub(crate) struct Walk<'a> {
    root: &'a Path,
    excluded: &'a [PathBuf],
    directories: VecDeque<(PathBuf, Ignores)>,
    ready: std::vec::IntoIter<Found>,
}

impl<'a> Walk<'a> {
    /// `rules` are those of the directory above `start`.
    pub(crate) fn new(root: &'a Path, start: PathBuf, rules: Ignores) -> Self {
        let directories = VecDeque::from([(start, rules)]);
        Self { root, excluded: &[], directories, ready: Vec::new().into_iter() }
    }

    /// Hides these absolute paths too.
    pub(crate) fn excluding(self, excluded: &'a [PathBuf]) -> Self {
        Self { excluded, ..self }
    }

    fn read(&mut self, dir: &Path, rules: &Ignores) -> io::Result<Vec<Found>> {
        let full: PathBuf = self.root.iter().chain(dir).collect();
        let rules = rules.enter(&full);
        let mut entries = Vec::new();
        for entry in fs::read_dir(&full)? {
            let entry = entry?;
            match entry.file_type() {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                kind => entries.push((entry.file_name(), kind?)),
            }
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let found = entries.into_iter().map(|(name, kind)| {
            let (path, full) = (dir.join(&name), full.join(&name));
            let hidden = is_git(&name)
                || self.excluded.contains(&full)
                || rules.ignores(&full, kind.is_dir());
            if kind.is_dir() && !hidden {
                self.directories.push_back((path.clone(), rules.clone()));
            }
            Found { path, kind, hidden }
        });
        Ok(found.collect())
    }
}

impl Iterator for Walk<'_> {
    /// An entry, or a directory that could not be read.
    type Item = Result<Found, (PathBuf, io::Error)>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(found) = self.ready.next() {
                return Some(Ok(found));
            }
            let (dir, rules) = self.directories.pop_front()?;
            match self.read(&dir, &rules) {
                Ok(entries) => self.ready = entries.into_iter(),
                Err(cause) => return Some(Err((dir, cause))),
            }
        }
    }
}
