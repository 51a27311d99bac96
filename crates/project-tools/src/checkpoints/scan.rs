//! Reads the folder into a snapshot, and its content into the store.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::Checkpoints;
use super::cache::{self, Cache};
use super::git::Session;
use super::snapshot::{Entry, Kind, Snapshot, parents};
use super::store::{IMPORT, Store};
use crate::blocking::Stop;
use crate::error::Fault;
use crate::ignores::Ignores;
use crate::walk::Walk;
use crate::{ErrorKind, os};

const MAX_ENTRIES: usize = 500_000;
const CHUNK: u64 = 1 << 20;

/// The folder as it is now. `pinned` paths are covered even if they are ignored.
pub(super) fn scan(
    checkpoints: &Checkpoints,
    store: &Store,
    pinned: BTreeSet<&Path>,
    stop: &Stop,
) -> Result<Snapshot, Fault> {
    let root = checkpoints.project.folder();
    let excluded = checkpoints.excluded(store);
    let mut scan = Scan {
        root,
        stop,
        room: checkpoints.size_limit,
        limit: checkpoints.size_limit,
        snapshot: Snapshot::default(),
        contents: Vec::new(),
    };
    for found in Walk::new(root, PathBuf::new(), Ignores::above(root)).excluding(&excluded) {
        match found {
            Ok(found) => scan.note(&found.path, found.hidden, found.hidden)?,
            Err((dir, cause)) if is_gone(&cause) && root.is_dir() => {
                scan.snapshot.0.remove(&dir);
            }
            Err((dir, cause)) => return Err(unreadable(&root.join(dir), cause)),
        }
    }
    for path in pinned {
        scan.pin(path)?;
    }
    scan.save(store)
}

struct Scan<'a> {
    root: &'a Path,
    stop: &'a Stop,
    limit: u64,
    room: u64,
    snapshot: Snapshot,
    /// The files and links, each with its stamp.
    contents: Vec<(PathBuf, Option<String>)>,
}

impl Scan<'_> {
    /// Lists what is at `path`, if anything.
    fn note(&mut self, path: &Path, closed: bool, hidden: bool) -> Result<(), Fault> {
        self.stop.check()?;
        let full = self.root.join(path);
        let metadata = match fs::symlink_metadata(&full) {
            Ok(metadata) => metadata,
            Err(cause) if is_gone(&cause) => return Ok(()),
            Err(cause) => return Err(unreadable(&full, cause)),
        };
        let entry = match metadata.file_type() {
            kind if kind.is_dir() && closed => Entry::new(Kind::Closed, os::mode(&metadata)),
            kind if kind.is_dir() => Entry::new(Kind::Dir, os::mode(&metadata)),
            kind if kind.is_file() && !hidden => Entry::new(Kind::File, os::mode(&metadata)),
            kind if kind.is_symlink() && !hidden => Entry::new(Kind::Link, 0),
            _ => Entry::new(Kind::Other, 0),
        };
        if entry.kind.has_content() {
            self.count(path, &metadata)?;
        }
        self.snapshot.0.insert(path.to_owned(), entry);
        if self.snapshot.0.len() > MAX_ENTRIES {
            return Err(self.too_large(&format!("{MAX_ENTRIES} files"), path));
        }
        Ok(())
    }

    fn count(&mut self, path: &Path, metadata: &Metadata) -> Result<(), Fault> {
        let room = self.room.checked_sub(metadata.len());
        self.room = room.ok_or_else(|| self.too_large(&format!("{} bytes", self.limit), path))?;
        self.contents.push((path.to_owned(), cache::stamp(path, metadata)));
        Ok(())
    }

    fn too_large(&self, limit: &str, path: &Path) -> Fault {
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
        if self.snapshot.kind(path).is_some_and(|kind| kind != Kind::Other) {
            return Ok(());
        }
        let mut above = Kind::Dir;
        for step in parents(path).chain([path]) {
            let listed = self.snapshot.kind(step);
            let unseen = listed.is_none() && above == Kind::Closed;
            if unseen || (listed == Some(Kind::Other) && step == path) {
                self.note(step, true, step != path)?;
            }
            let absent = || Entry::new(Kind::Absent, 0);
            above = self.snapshot.0.entry(step.to_owned()).or_insert_with(absent).kind;
        }
        Ok(())
    }

    /// Stores the content that is new, and gives every file and link its blob.
    fn save(mut self, store: &Store) -> Result<Snapshot, Fault> {
        let (known, mut cache) = (Cache::load(store), Cache::default());
        let (mut done, mut sent) = (Vec::new(), Vec::new());
        let mut import = store.git.start(&[&IMPORT[..], &["--export-marks=marks"]].concat())?;
        for (path, stamp) in std::mem::take(&mut self.contents) {
            if let Some(blob) = stamp.as_ref().and_then(|stamp| known.0.get(stamp)) {
                done.push(((path, stamp), blob.as_str()));
            } else if self.send(&mut import, &path, sent.len() + 1)? {
                sent.push((path, stamp));
            } else {
                self.snapshot.0.insert(path, Entry::new(Kind::Absent, 0));
            }
        }
        import.send("done\n")?;
        import.finish()?;
        // Git writes the marks in order, as lines of `:NUMBER BLOB`.
        let marks = fs::read_to_string(store.dir.join("marks")).unwrap_or_default();
        let blobs: Vec<_> = marks.split_whitespace().skip(1).step_by(2).collect();
        if blobs.len() < sent.len() {
            return Err(store.git.damaged("git did not store every file"));
        }
        for ((path, stamp), blob) in done.into_iter().chain(sent.into_iter().zip(blobs)) {
            cache.0.extend(stamp.map(|stamp| (stamp, blob.to_owned())));
            self.snapshot.0.entry(path).and_modify(|entry| entry.blob = blob.to_owned());
        }
        if cache != known {
            cache.save(store)?;
        }
        Ok(self.snapshot)
    }

    /// Sends one file or link to git. False if it has gone since the walk.
    fn send(&self, import: &mut Session<'_>, path: &Path, mark: usize) -> Result<bool, Fault> {
        let full = self.root.join(path);
        let (size, mut content) = match self.open(&full, self.snapshot.kind(path)) {
            Ok(opened) => opened,
            Err(cause) if is_gone(&cause) => return Ok(false),
            Err(cause) => return Err(unreadable(&full, cause)),
        };
        import.send(format!("blob\nmark :{mark}\ndata {size}\n"))?;
        let (mut left, mut chunk) = (size, Vec::new());
        while left > 0 {
            self.stop.check()?;
            chunk.clear();
            let read = content.by_ref().take(left.min(CHUNK)).read_to_end(&mut chunk);
            if read.map_err(|cause| unreadable(&full, cause))? == 0 {
                let message = format!("{full:?} shrank while it was being saved; try again");
                return Err(Fault::new(ErrorKind::Storage, message));
            }
            import.send(&chunk)?;
            left -= chunk.len() as u64;
        }
        Ok(true)
    }

    fn open(&self, full: &Path, kind: Option<Kind>) -> io::Result<(u64, Box<dyn Read>)> {
        let bytes = if kind == Some(Kind::Link) {
            fs::read_link(full)?.into_os_string().into_encoded_bytes()
        } else {
            let mut file = os::open_plain(full)?;
            let size = file.metadata()?.len();
            if size > CHUNK {
                return Ok((size, Box::new(file)));
            }
            // Git wants the size first. Reading before we say it lets a small file be rewritten
            // meanwhile, as an editor's are, without failing the checkpoint.
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            bytes
        };
        Ok((bytes.len() as u64, Box::new(io::Cursor::new(bytes))))
    }
}

fn is_gone(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn unreadable(path: &Path, cause: io::Error) -> Fault {
    Fault::io("save", path)(cause).and("make it readable, or add it to .gitignore")
}
