//! Finds the queries in what a Postgres client sends.

use std::collections::HashMap;

/// Reads one connection's messages, which may arrive in any pieces.
#[derive(Default)]
pub(crate) struct QueryReader {
    unread: Vec<u8>,
    has_started: bool,
    /// The SQL of each prepared statement, by its name.
    statements: HashMap<String, String>,
}

impl QueryReader {
    /// The SQL of each query that `bytes` completes. Preparing a statement is not a query.
    pub(crate) fn read(&mut self, bytes: &[u8]) -> Vec<String> {
        self.unread.extend(bytes);
        let mut queries = Vec::new();
        while let Some((tag, body)) = self.next_message() {
            let mut texts = body.split(|byte| *byte == 0).map(String::from_utf8_lossy);
            let mut text = || texts.next().unwrap_or_default().into_owned();
            match tag {
                Some(b'Q') => queries.push(text()),
                Some(b'P') => {
                    let (name, sql) = (text(), text());
                    self.statements.insert(name, sql);
                }
                Some(b'B') => {
                    let (_portal, name) = (text(), text());
                    queries.push(self.statements.get(&name).cloned().unwrap_or(name));
                }
                _ => {}
            }
        }
        queries
    }

    /// A message is a tag, a length that counts itself, and a body. The first has no tag.
    fn next_message(&mut self) -> Option<(Option<u8>, Vec<u8>)> {
        let start = usize::from(self.has_started);
        let length = u32::from_be_bytes(*self.unread.get(start..)?.first_chunk()?);
        let end = start + usize::try_from(length).ok()?;
        let body = self.unread.get(start + 4..end)?.to_vec();
        let tag = self.unread.first().copied().filter(|_| self.has_started);
        self.unread.drain(..end);
        self.has_started = true;
        Some((tag, body))
    }
}
