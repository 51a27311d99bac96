//! The notes in which a run records its driver. They are part of the stored format.

use std::fmt;

use lariat_agent_loop::extension::DRIVER_NOTE;
use lariat_agent_loop::{Error, Journal};
use serde_json::Value;

/// Takes the place of [`DRIVER_NOTE`] when a Temporal worker drives the run. Temporal does the
/// failover of such a run, so replicas leave it alone.
pub(crate) const WORKER_NOTE: &str = "lariat.worker";

/// Identifies a driver by its node and the number of its turn. It is stored as `NODE/TURN`.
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

/// Records that the journal's last run has no driver, so that a request to stop it does not wait
/// for a reply from an earlier one.
pub fn clear_driver(journal: &mut Journal) -> Result<(), Error> {
    clear(journal, DRIVER_NOTE)?;
    clear(journal, WORKER_NOTE)
}

pub(crate) fn clear(journal: &mut Journal, note: &str) -> Result<(), Error> {
    let is_set = journal.runs().last().and_then(|run| run.note(note)).is_some_and(Value::is_string);
    if is_set { journal.note(note, Value::Null) } else { Ok(()) }
}
