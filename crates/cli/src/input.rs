//! Reads what the user gives, up to a limit.

use std::io::{self, BufRead, Read};
use std::path::Path;

const MAX_BYTES: u64 = 20 << 20;

pub(crate) fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    read(std::fs::File::open(path)?)
}

pub(crate) fn read(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    within_limit(bytes, "it")
}

/// The next line with its line end, or nothing at the end of the input.
pub(crate) fn read_line(source: impl BufRead) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES + 1).read_until(b'\n', &mut bytes)?;
    within_limit(bytes, "a line")
}

fn within_limit(bytes: Vec<u8>, what: &str) -> io::Result<Vec<u8>> {
    match bytes.len() as u64 {
        ..=MAX_BYTES => Ok(bytes),
        _ => Err(io::Error::other(format!("{what} is larger than {} MiB", MAX_BYTES >> 20))),
    }
}
