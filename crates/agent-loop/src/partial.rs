//! The object of a typed answer, as it fills in.

mod scanner;
#[cfg(test)]
mod tests;

use serde_json::Value;

use scanner::Scanner;

/// Up to this many bytes, each delta that changes the object gives a snapshot.
const SHORT: usize = 4096;
/// A longer object is parsed again only when it has grown by one part in this many. All the
/// parsing then adds up to a fixed multiple of the answer's size.
const GROWTH: usize = 32;

/// Turns the text deltas of one answer into snapshots of its JSON object.
///
/// The object starts at the first `{`, as it does for the finished answer. A snapshot has strings
/// as far as they have come, and keys, numbers and literals only once they are whole. There are
/// no more snapshots once the text stops being JSON or nests too deep.
#[derive(Debug, Default)]
pub(crate) struct PartialObject {
    scanner: Scanner,
    /// The size of the text that the last snapshot was parsed from.
    parsed: usize,
}

impl PartialObject {
    /// Takes the next delta, and gives a new snapshot if one is due.
    pub(crate) fn push(&mut self, delta: &str) -> Option<Value> {
        self.scanner.push(delta);
        let size = self.scanner.shown_len();
        let is_due = size <= SHORT || size >= self.parsed + self.parsed / GROWTH;
        if is_due || self.scanner.has_ended() { self.snapshot() } else { None }
    }

    /// The last snapshot, unless [`push`](Self::push) has given it already.
    pub(crate) fn finish(&mut self) -> Option<Value> {
        self.snapshot()
    }

    fn snapshot(&mut self) -> Option<Value> {
        let json = self.scanner.take_change()?;
        self.parsed = self.scanner.shown_len();
        let object = serde_json::from_str(&json).ok();
        if object.is_none() {
            self.scanner.stop();
        }
        object
    }
}
