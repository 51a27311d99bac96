//! Carries out a restore.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::git::{Git, GitProcess};
use super::plan::Plan;
use super::snapshot::{Entry, Kind};
use crate::error::Fault;
use crate::os;

pub(super) fn apply(root: &Path, git: &Git, plan: &Plan) -> Result<(), Fault> {
    let mut restore = Restore { root, modes: BTreeMap::new() };
    let changed = restore.change(git, plan);
    // Set the modes of directories last, and children before parents, because a restored mode may
    // deny us access to the directory.
    let mut modes_set = Ok(());
    for (dir, mode) in restore.modes.iter().rev() {
        modes_set =
            modes_set.and(os::set_mode(dir, *mode).map_err(Fault::io("set the mode of", dir)));
    }
    changed.and(modes_set)
}

struct Restore<'a> {
    root: &'a Path,
    /// The modes that directories are to be left with.
    modes: BTreeMap<PathBuf, u32>,
}

impl Restore<'_> {
    fn change(&mut self, git: &Git, plan: &Plan) -> Result<(), Fault> {
        let contents = plan.write.values().filter(|entry| entry.kind.has_content());
        let mut objects = git.read(contents.map(|entry| entry.blob.as_str()))?;
        for (path, kind) in plan.remove.iter().rev() {
            let full = self.root.join(path);
            self.remove(&full, *kind).map_err(Fault::io("remove", &full))?;
        }
        for (path, entry) in &plan.write {
            let full = self.root.join(path);
            self.write(&full, entry, &mut objects)
                .map_err(|cause| cause.and(&format!("{full:?} was not restored")))?;
        }
        Ok(())
    }

    fn remove(&mut self, full: &Path, kind: Kind) -> io::Result<()> {
        use io::ErrorKind::{DirectoryNotEmpty, NotFound};
        self.make_parent_writable(full)?;
        match if kind.is_dir() { fs::remove_dir(full) } else { fs::remove_file(full) } {
            Err(cause) if matches!(cause.kind(), DirectoryNotEmpty | NotFound) => Ok(()),
            Err(cause) => Err(cause),
            Ok(()) => {
                self.modes.remove(full);
                Ok(())
            }
        }
    }

    fn write(
        &mut self,
        full: &Path,
        entry: &Entry,
        objects: &mut GitProcess<'_>,
    ) -> Result<(), Fault> {
        self.make_parent_writable(full)?;
        let old = fs::symlink_metadata(full).ok();
        match entry.kind {
            Kind::File => {
                let mut temp = os::temp_beside(full, true)?;
                objects.copy(&entry.blob, &mut temp)?;
                if let Some(old) = &old {
                    os::keep_owner(temp.as_file(), old);
                }
                os::set_mode(temp.path(), entry.mode)?;
                temp.persist(full).map_err(io::Error::from)?;
            }
            Kind::Link => {
                let mut target = Vec::new();
                objects.copy(&entry.blob, &mut target)?;
                if old.is_some() {
                    fs::remove_file(full)?;
                }
                os::symlink(&os::path_from(target), full)?;
            }
            _ => {
                if !old.is_some_and(|old| old.is_dir()) {
                    // `create_dir` fails if a link is in the way, so nothing is ever written
                    // through one.
                    fs::create_dir(full)?;
                    os::set_mode(full, entry.mode | 0o700)?;
                }
                self.modes.insert(full.to_owned(), entry.mode);
            }
        }
        Ok(())
    }

    /// Makes a read-only directory writable for as long as the restore takes.
    fn make_parent_writable(&mut self, full: &Path) -> io::Result<()> {
        let dir = full.parent().unwrap_or(self.root);
        let mode = os::mode(&fs::metadata(dir)?);
        if mode & 0o700 != 0o700 && os::set_mode(dir, mode | 0o700).is_ok() {
            self.modes.entry(dir.to_owned()).or_insert(mode);
        }
        Ok(())
    }
}
