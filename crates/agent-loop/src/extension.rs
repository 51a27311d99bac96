//! What Lariat's own stores offer beyond logs. These items are not a stable API.
//!
//! A store without an [`Extension`] still works everywhere: `lariat-cluster` builds the same
//! services from plain logs, at a higher cost.

use std::sync::Arc;
use std::time::Duration;

use crate::{Error, async_trait};

/// The key of the note that names a run's driver, as `NODE/NUMBER`.
pub const DRIVER_NOTE: &str = "lariat.driver";

/// Where a conversation stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    /// It has no open run.
    #[default]
    Idle,
    /// Its open run is being driven, or needs a driver.
    Running,
    /// Its open run waits for an approval or a client's result.
    Suspended,
    /// Its journal is damaged, or in a newer format.
    Unreadable,
}

impl Status {
    /// The name that is stored and shown.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Running => "running",
            Self::Suspended => "suspended",
            Self::Unreadable => "unreadable",
        }
    }

    /// The status of that name. A name that only a newer release knows is `Unreadable`.
    pub fn named(name: &str) -> Self {
        let known = [Self::Idle, Self::Running, Self::Suspended];
        known.into_iter().find(|status| status.as_str() == name).unwrap_or(Self::Unreadable)
    }
}

/// What lists need to know of a journal, so that they never have to read one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// Where the conversation stands.
    pub status: Status,
    /// The start of its first message. In a write, `None` keeps the stored title.
    pub title: Option<String>,
    /// The pending approvals as a JSON array, if there are any.
    pub approvals: Option<String>,
    /// The [`DRIVER_NOTE`] of a running run.
    pub driver: Option<String>,
}

/// A log and its summary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// The log's key.
    pub key: String,
    /// When it was last appended to, in Unix milliseconds.
    pub updated_ms: u64,
    /// Its summary. Only [`Listing::Approvals`] is sure to fill in the approvals.
    pub summary: Summary,
}

/// Which rows to list, in which order.
#[derive(Clone, Copy, Debug)]
pub enum Listing<'a> {
    /// The logs directly in a folder, the last to change first.
    Recent {
        /// The start of their keys, up to and including the last slash.
        folder: &'a str,
        /// The time and key of the last row of the page before.
        before: Option<(u64, &'a str)>,
    },
    /// The logs that have pending approvals, in the order of their keys.
    Approvals {
        /// The start of their keys.
        prefix: &'a str,
        /// The first key that may be listed.
        from: &'a str,
    },
    /// The logs whose status is running, in the order of their keys.
    Running {
        /// The start of their keys.
        prefix: &'a str,
        /// The first key that may be listed.
        from: &'a str,
    },
}

/// Compare-and-append, with all its conditions.
#[derive(Clone, Copy, Debug)]
pub struct Append<'a> {
    /// The log's key.
    pub key: &'a str,
    /// The first entry that the log must have, if that is to be checked.
    pub first: Option<&'a str>,
    /// The number of entries that the log must have.
    pub expected: u64,
    /// The entries to add.
    pub entries: &'a [String],
    /// The summary of the log with those entries. Without one, the log's summary becomes stale.
    pub summary: Option<&'a Summary>,
}

/// A store that keeps a [`Summary`] with each journal.
#[async_trait]
pub trait Extension: Send + Sync {
    /// Writes the entries and the summary together, or neither.
    async fn write(&self, append: Append<'_>) -> Result<(), Error>;

    /// The keys under `prefix` of logs that have grown since their summary was written.
    async fn stale(&self, prefix: &str, limit: usize) -> Result<Vec<String>, Error>;

    /// Writes a summary, unless the log no longer has `len` entries.
    async fn set_summary(&self, key: &str, len: u64, summary: &Summary) -> Result<(), Error>;

    /// At most `limit` rows.
    async fn rows(&self, listing: Listing<'_>, limit: usize) -> Result<Vec<Row>, Error>;

    /// Fails if the store is known to refuse writes.
    async fn check_writes(&self) -> Result<(), Error> {
        Ok(())
    }

    /// The database's own coordination for the process `node`, if it has any.
    fn coordinator(&self, node: &str, lease: Duration) -> Option<Arc<dyn Coordinator>> {
        let _ = (node, lease);
        None
    }
}

/// A running run whose driver is gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Orphan {
    /// The journal's key.
    pub key: String,
    /// The driver that it had.
    pub driver: String,
}

/// One process's lease and mailbox. Nothing here is needed for safety, which rests on
/// compare-and-append alone. Every call has a deadline.
#[async_trait]
pub trait Coordinator: Send + Sync {
    /// Extends this process's lease by one period.
    async fn renew(&self) -> Result<(), Error>;

    /// Fails if the store cannot be used.
    async fn check(&self) -> Result<(), Error>;

    /// Ends the lease, so that others fail over this process's runs at once. They are sent `body`.
    async fn release(&self, body: &str) -> Result<(), Error>;

    /// Called before an append names `driver` as the driver of `key`. A store that keeps the
    /// driver in the summary needs to do nothing.
    async fn track(&self, driver: &str, key: &str) -> Result<(), Error> {
        let _ = (driver, key);
        Ok(())
    }

    /// Called once no running run has that driver.
    async fn untrack(&self, driver: &str) -> Result<(), Error> {
        let _ = driver;
        Ok(())
    }

    /// Takes about `limit` runs from processes whose lease has expired.
    async fn claim(&self, limit: usize) -> Result<Vec<Orphan>, Error>;

    /// The running runs that the store assigns to this process, whether or not it is driving them.
    async fn owned(&self) -> Result<Vec<Orphan>, Error>;

    /// Sends each `(recipient, body)` pair. Mail keeps its order, but may be lost.
    async fn send(&self, mail: &[(String, String)]) -> Result<(), Error>;

    /// Waits until there may be mail. A busy process is one that expects some.
    async fn wait_for_mail(&self, is_busy: bool);

    /// Takes this process's mail.
    async fn receive(&self) -> Result<Vec<String>, Error>;
}
