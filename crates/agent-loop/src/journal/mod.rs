pub(crate) mod calls;
pub(crate) mod entry;
mod history;
mod log;
pub(crate) mod progress;
mod record;
pub(crate) mod state;

use std::fmt;
use std::sync::Arc;

use entry::Entry;
use lariat_provider_core::nesting::{MAX_DEPTH, is_too_deep};
use lariat_tools::flatten_if_too_deep;
use lariat_tools::table::Table;
use log::Log;
pub use record::{ApprovalRecord, RunRecord, StepRecord};
use serde_json::Value;
use state::State;

use crate::errors::{damaged, invalid};
use crate::{Answer, Error, ErrorKind, Message, Outcome, Pending, Store, ToolReply};

/// The append-only record of a conversation: one run after another, of which only the last can
/// be open. Run it to go on with that one.
///
/// It holds no tools, models, keys or per-run values: those come from the agent that runs it.
#[derive(Clone, Default)]
pub struct Journal {
    pub(crate) entries: Vec<Entry>,
    pub(crate) state: State,
    log: Option<Log>,
}

impl Journal {
    /// An empty journal in memory.
    pub fn new() -> Self {
        Self::default()
    }

    /// Opens a new run with these messages, and cancels one that was still open, so that its
    /// pending calls lapse.
    /// A call among them that has no result gets a "not run" one.
    pub fn begin(&mut self, messages: impl IntoIterator<Item = Message>) -> Result<(), Error> {
        let messages = history::repair(&messages.into_iter().collect::<Vec<_>>())?;
        if messages.is_empty() {
            return Err(invalid("a run needs at least one message"));
        }
        self.cancel()?;
        self.record(Entry::Began { run_id: uuid::Uuid::new_v4().to_string(), messages })
    }

    /// The calls that the suspended run waits for.
    pub fn pending(&self) -> Vec<Pending> {
        self.waiting().cloned().collect()
    }

    /// Answers the pending call whose [`Pending::id`] is `id`. A wrong or repeated answer is
    /// refused and changes nothing.
    pub fn answer(&mut self, id: &str, mut answer: Answer) -> Result<(), Error> {
        let Some(pending) = self.waiting().find(|pending| pending.id == id) else {
            let answered =
                |entry: &Entry| matches!(entry, Entry::Answered { id: old, .. } if old == id);
            return Err(match self.entries.iter().any(answered) {
                true => {
                    Error::new(ErrorKind::Conflict, format!("'{id}' has already been answered"))
                }
                false => invalid(format!(
                    "no call is waiting under the id '{id}'; look at the pending calls"
                )),
            });
        };
        if !pending.accepts(&answer) {
            let wanted = if pending.approval.is_some() {
                "an approval, not a result"
            } else {
                "a result, not an approval"
            };
            return Err(invalid(format!("'{id}' waits for {wanted}")));
        }
        match &mut answer {
            Answer::Result(output) => *output = ToolReply::new(output.clone()).flattened().output,
            Answer::Modify(input) if is_too_deep(input) => {
                return Err(invalid(format!("the arguments nest deeper than {MAX_DEPTH}")));
            }
            _ => {}
        }
        self.record(Entry::Answered { id: id.to_owned(), answer })
    }

    /// Ends the open run, if there is one, as cancelled. Its calls all get a result.
    pub fn cancel(&mut self) -> Result<(), Error> {
        self.end(Outcome::Cancelled)
    }

    /// Opens the last run again, if it failed because no model answered a step. Running it then
    /// goes on from that step, on the first model, and what its tools did is kept. That is possible
    /// until another run begins.
    pub fn retry(&mut self) -> Result<(), Error> {
        if !self.state.can_reopen() {
            return Err(invalid(
                "only the run that began last can be retried, and only if it failed in a request that is safe to send again; begin a new one",
            ));
        }
        self.record(Entry::Reopened)
    }

    /// Takes back the run `run_id` and all after it, as when an answer is regenerated.
    /// What their tools did stays done.
    pub fn rewind(&mut self, run_id: &str) -> Result<(), Error> {
        if !self.runs().iter().any(|run| run.id() == run_id) {
            return Err(invalid(format!("the journal has no run '{run_id}'")));
        }
        self.cancel()?;
        self.record(Entry::Rewound { run_id: run_id.to_owned() })
    }

    /// Keeps a value of the application's own with the last run. The model never sees it.
    /// Keys that start with `lariat.` are Lariat's.
    pub fn note(&mut self, key: impl Into<String>, value: impl Into<Value>) -> Result<(), Error> {
        if self.runs().is_empty() {
            return Err(invalid("the journal has no run to keep a note with; begin one first"));
        }
        let mut value = value.into();
        flatten_if_too_deep(&mut value);
        self.record(Entry::Noted { key: key.into(), value })
    }

    /// The runs, oldest first.
    pub fn runs(&self) -> &[RunRecord] {
        &self.state.runs
    }

    /// The whole conversation. Each call has a result, unless the last run is open.
    pub fn history(&self) -> Vec<Message> {
        self.state.messages().cloned().collect()
    }

    /// The journal as versioned JSON, which another process or a later release can resume.
    pub fn to_json(&self) -> Result<String, Error> {
        log::to_json(&self.entries)
    }

    /// Reads what [`to_json`](Self::to_json) wrote. A newer format is refused by name.
    pub fn from_json(json: &str) -> Result<Self, Error> {
        let mut journal = Self::new();
        journal.load(log::from_json(json)?)?;
        Ok(journal)
    }

    /// The journal under `key`, or an empty one. [`save`](Self::save) and runs append to it there.
    pub async fn open(store: impl Store + 'static, key: impl Into<String>) -> Result<Self, Error> {
        let mut journal = Self { log: Some(Log::new(Arc::new(store), key.into())), ..Self::new() };
        journal.catch_up().await?;
        Ok(journal)
    }

    /// Reads what others have appended since this was opened. It must have no unsaved changes.
    pub async fn catch_up(&mut self) -> Result<(), Error> {
        let Some(log) = &mut self.log else {
            return Ok(());
        };
        if self.entries.len() > log.saved() {
            return Err(invalid("the journal has unsaved changes; save it, or open it again"));
        }
        let entries = log.read_new().await?;
        self.load(entries)
    }

    /// Appends the changes to the store, all or none. If someone else has appended first, it
    /// fails with [`ErrorKind::Conflict`]. A journal that was not [opened](Self::open) has no store.
    pub async fn save(&mut self) -> Result<(), Error> {
        match &mut self.log {
            Some(log) if self.entries.len() > log.saved() => {
                log.append(&self.entries[log.saved()..]).await
            }
            _ => Ok(()),
        }
    }

    fn load(&mut self, entries: Vec<Entry>) -> Result<(), Error> {
        for entry in entries {
            if !history::fits(&entry) {
                let position = self.entries.len() + 1;
                return Err(damaged(format!(
                    "the messages of entry {position} are not a valid turn"
                )));
            }
            self.record(entry)?;
        }
        Ok(())
    }

    fn waiting(&self) -> impl Iterator<Item = &Pending> {
        self.state.table().filter(|_| self.is_suspended()).into_iter().flat_map(Table::pending)
    }

    fn is_suspended(&self) -> bool {
        self.runs().last().and_then(RunRecord::outcome) == Some(&Outcome::Suspended)
    }

    pub(crate) fn end(&mut self, outcome: Outcome) -> Result<(), Error> {
        if self.state.open_run().is_none() {
            return Ok(());
        }
        self.state.ending(outcome).into_iter().try_for_each(|entry| self.record(entry))
    }

    pub(crate) fn record(&mut self, entry: Entry) -> Result<(), Error> {
        let position = self.entries.len() + 1;
        self.state
            .apply(&entry)
            .map_err(|why| damaged(format!("entry {position} does not fit, as {why}")))?;
        self.entries.push(entry);
        Ok(())
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Journal")
            .field("runs", &self.runs().len())
            .field("entries", &self.entries.len())
            .finish_non_exhaustive()
    }
}
