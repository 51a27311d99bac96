//! Reads the files that a scan found, and computes the git blob id of each.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use sha1::{Digest, Sha1};

use super::cache::Cache;
use super::scan::{Content, Scan, is_gone, unreadable};
use super::snapshot::{Entry, Kind};
use super::store::{IMPORT, Store};
use crate::error::Fault;
use crate::{ErrorKind, os};

const CHUNK: u64 = 1 << 20;

/// Puts the content that is new into the store.
pub(super) fn save(scan: &mut Scan<'_>, store: &Store) -> Result<(), Fault> {
    let mut import = store.git.start(&IMPORT)?;
    let known = Cache::load(store);
    let cache = hash_files(scan, &known, |piece| match piece {
        Piece::Size(size) => import.send(format!("blob\ndata {size}\n")),
        Piece::Bytes(bytes) => import.send(bytes),
    })?;
    import.send("done\n")?;
    import.finish()?;
    if cache != known {
        cache.save(store)?;
    }
    Ok(())
}

/// Computes the blob ids and stores nothing. Content that no checkpoint refers to would only waste
/// space.
pub(super) fn hash_only(scan: &mut Scan<'_>, store: &Store) -> Result<(), Fault> {
    hash_files(scan, &Cache::load(store), |_| Ok(())).map(drop)
}

/// A file is handed over as its size, and then its bytes.
enum Piece<'a> {
    Size(u64),
    Bytes(&'a [u8]),
}

/// Fills in the blob ids of `scan`, and passes to `sink` each file that is not in the cache
/// `known`. Returns the cache for the folder as it is now.
fn hash_files(
    scan: &mut Scan<'_>,
    known: &Cache,
    mut sink: impl FnMut(Piece<'_>) -> Result<(), Fault>,
) -> Result<Cache, Fault> {
    let mut cache = Cache::default();
    for Content { path, fingerprint, .. } in &scan.contents {
        let blob = match fingerprint.as_ref().and_then(|fingerprint| known.0.get(fingerprint)) {
            Some(blob) => Some(blob.clone()),
            None => read(scan, path, &mut sink)?,
        };
        let Some(entry) = scan.snapshot.0.get_mut(path) else { continue };
        match blob {
            Some(blob) => {
                if let Some(fingerprint) = fingerprint {
                    cache.0.insert(fingerprint.clone(), blob.clone());
                }
                entry.blob = blob;
            }
            None => *entry = Entry::new(Kind::Absent, 0),
        }
    }
    Ok(cache)
}

/// Passes a file or link to `sink`, and returns its blob id. `None` if it was deleted after the
/// scan.
fn read(
    scan: &Scan<'_>,
    path: &Path,
    sink: &mut impl FnMut(Piece<'_>) -> Result<(), Fault>,
) -> Result<Option<String>, Fault> {
    let full = scan.root.join(path);
    let (size, mut content) = match open(&full, scan.snapshot.kind(path)) {
        Ok(opened) => opened,
        Err(cause) if is_gone(&cause) => return Ok(None),
        Err(cause) => return Err(unreadable(&full, cause)),
    };
    sink(Piece::Size(size))?;
    let mut hash = Sha1::new_with_prefix(format!("blob {size}\0"));
    let (mut left, mut chunk) = (size, Vec::new());
    while left > 0 {
        scan.stop.check()?;
        chunk.clear();
        let read = content.by_ref().take(left.min(CHUNK)).read_to_end(&mut chunk);
        if read.map_err(|cause| unreadable(&full, cause))? == 0 {
            let message = format!("{full:?} shrank while it was being saved; try again");
            return Err(Fault::new(ErrorKind::Storage, message));
        }
        hash.update(&chunk);
        sink(Piece::Bytes(&chunk))?;
        left -= chunk.len() as u64;
    }
    Ok(Some(hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect()))
}

fn open(full: &Path, kind: Option<Kind>) -> io::Result<(u64, Box<dyn Read>)> {
    let bytes = if kind == Some(Kind::Link) {
        fs::read_link(full)?.into_os_string().into_encoded_bytes()
    } else {
        let mut file = os::open_regular(full)?;
        let size = file.metadata()?.len();
        if size > CHUNK {
            return Ok((size, Box::new(file)));
        }
        // Git needs the size before the content. Read a small file whole before measuring it, so
        // that an editor that rewrites it at this moment does not fail the checkpoint.
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        bytes
    };
    Ok((bytes.len() as u64, Box::new(io::Cursor::new(bytes))))
}
