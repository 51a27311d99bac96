//! How a run names its driver. The notes are part of the stored format.

use std::fmt;

use lariat_agent_loop::extension::DRIVER_NOTE;
use lariat_agent_loop::{Error, Journal};
use serde_json::Value;

/// Like [`DRIVER_NOTE`], for the worker of an outside engine. No replica fails such a run over.
pub(crate) const WORKER_NOTE: &str = "lariat.worker";

/// One node's turn at driving one run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub(crate) node: String,
    pub(crate) turn: u64,
}

impl Address {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (node, turn) = text.split_once('/')?;
        Some(Self { node: node.to_owned(), turn: turn.parse().ok()? })
    }

    /// Who drives the journal's last run, or drove it last.
    pub(crate) fn of(journal: &Journal) -> Option<Self> {
        let run = journal.runs().last()?;
        [DRIVER_NOTE, WORKER_NOTE].iter().find_map(|note| Self::parse(run.note(note)?.as_str()?))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.node, self.turn)
    }
}

/// Notes that nobody drives the journal's last run, so that no stop waits for an earlier driver.
pub fn clear_driver(journal: &mut Journal) -> Result<(), Error> {
    clear(journal, DRIVER_NOTE)?;
    clear(journal, WORKER_NOTE)
}

pub(crate) fn clear(journal: &mut Journal, note: &str) -> Result<(), Error> {
    let is_set = journal.runs().last().and_then(|run| run.note(note)).is_some_and(Value::is_string);
    if is_set { journal.note(note, Value::Null) } else { Ok(()) }
}
