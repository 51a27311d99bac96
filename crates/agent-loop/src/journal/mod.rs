pub(crate) mod calls;
pub(crate) mod entry;
mod format;
pub(crate) mod history;
mod lenient;
mod log;
pub(crate) mod progress;
mod record;
pub(crate) mod state;
mod summary;
pub(crate) mod view;

use std::fmt;
use std::sync::Arc;

use entry::Entry;
use lariat_provider_core::nesting::{MAX_DEPTH, is_too_deep};
use lariat_tools::flatten_if_too_deep;
use log::{Appended, Log};
pub use record::{ApprovalRecord, RunRecord, StepRecord};
use serde_json::Value;
use state::{State, Waiting, full_id};

use crate::errors::{damaged, invalid};
use crate::extension::{Status, Summary};
use crate::store_retry::StoreRetry;
use crate::{Answer, Cost, Error, ErrorKind, Message, Outcome, Pending, Store, ToolReply};

/// The append-only record of a conversation: one run after another, of which only the last can
/// be open. Run it to go on with that one.
///
/// It holds no tools, models, keys or per-run values: those come from the agent that runs it.
#[derive(Clone, Default)]
pub struct Journal {
    pub(crate) entries: Vec<Entry>,
    pub(crate) state: State,
    log: Option<Log>,
    /// How many of `entries` the log holds.
    saved: usize,
    /// The format of the JSON that it was read from, and how many entries that had.
    read_as: Option<(u64, usize)>,
}

impl Journal {
    /// An empty journal in memory.
    pub fn new() -> Self {
        Self::default()
    }

    /// Opens a new run with these messages. A run that was still open is cancelled, and its pending
    /// calls can no longer be answered.
    ///
    /// A tool call in `messages` that has no result gets a "not run" result.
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
        self.waiting().into_iter().map(|waiting| waiting.pending).collect()
    }

    /// Answers the pending call whose [`Pending::id`] is `id`. A wrong or repeated answer is
    /// refused and changes nothing.
    pub fn answer(&mut self, id: &str, mut answer: Answer) -> Result<(), Error> {
        let Some(Waiting { path, own_id, pending }) =
            self.waiting().into_iter().find(|it| it.pending.id == id)
        else {
            return Err(match self.answer_to(id).is_some() {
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
        self.record(Entry::Answered { id: own_id, answer }.at(&path))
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
        match self.runs().iter().rfind(|run| run.id() == run_id) {
            None => return Err(invalid(format!("the journal has no run '{run_id}'"))),
            Some(run) if run.start.view.compaction.from < self.state.unread => {
                return Err(needs_whole("rewound this far"));
            }
            Some(_) => {}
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
        self.state.messages_from(0).map(|(_, message)| message.clone()).collect()
    }

    /// What the whole conversation has cost, with rewound runs and with those that were not read.
    pub fn cost(&self) -> Cost {
        self.state.cost
    }

    /// Gives a user message to the open run and stores it at once, with any other changes. The
    /// run may be suspended, or driven by another process. The model gets the message at its next
    /// step, after the results of the open calls. Nothing is cancelled, and approvals go on waiting.
    ///
    /// Fails with [`ErrorKind::Conflict`] if the run has ended meanwhile. Begin a new one then.
    pub async fn steer(&mut self, message: Message) -> Result<(), Error> {
        self.steer_unless(message, |_| false).await
    }

    /// Like [`steer`](Self::steer), and stores nothing once `is_known` says that someone else has
    /// stored the same message.
    #[doc(hidden)]
    pub async fn steer_unless(
        &mut self,
        message: Message,
        is_known: impl Fn(&Self) -> bool,
    ) -> Result<(), Error> {
        const TRIES: usize = 100;
        history::check_steering(&message)?;
        let open_run = |journal: &Self| journal.state.open_run().map(|run| run.id.clone());
        let run_id = open_run(self)
            .ok_or_else(|| invalid("the journal has no open run to steer; begin one"))?;
        self.save().await?;
        let steered = [Entry::Steered { message }];
        for _ in 0..TRIES {
            match self.commit(&steered, &StoreRetry::default()).await {
                Ok(true) => return Ok(()),
                Err(error) if error.kind() != ErrorKind::Conflict => return Err(error),
                _ => self.catch_up().await?,
            }
            if is_known(self) {
                return Ok(());
            }
            if open_run(self).as_ref() != Some(&run_id) {
                return Err(Error::new(
                    ErrorKind::Conflict,
                    "the run has ended; begin a new one with the message",
                ));
            }
        }
        Err(Error::new(ErrorKind::Conflict, "the journal kept changing; open it again"))
    }

    /// The journal as versioned JSON, which another process or a later release can resume.
    pub fn to_json(&self) -> Result<String, Error> {
        if !self.is_whole() {
            return Err(needs_whole("written as JSON"));
        }
        let unchanged = self.read_as.filter(|(_, len)| *len == self.entries.len());
        format::write_document(
            unchanged.map_or(format::VERSION, |(version, _)| version),
            &self.entries,
        )
    }

    /// Reads what [`to_json`](Self::to_json) wrote. A newer format is refused by name.
    pub fn from_json(json: &str) -> Result<Self, Error> {
        let (version, entries) = format::read_document(json)?;
        let mut journal = Self { read_as: Some((version, entries.len())), ..Self::new() };
        journal.load(entries)?;
        Ok(journal)
    }

    /// The journal under `key`, or an empty one. [`save`](Self::save) and runs append to it there.
    pub async fn open(store: impl Store + 'static, key: impl Into<String>) -> Result<Self, Error> {
        let mut journal = Self { log: Some(Log::new(Arc::new(store), key.into())), ..Self::new() };
        journal.catch_up().await?;
        Ok(journal)
    }

    /// Like [`open`](Self::open), but reads only the runs that the model still sees after the last
    /// compaction, so that its cost does not grow with the conversation. [`runs`](Self::runs) and
    /// [`history`](Self::history) then hold only those, unless it [is whole](Self::is_whole).
    pub async fn open_recent(
        store: impl Store + 'static,
        key: impl Into<String>,
    ) -> Result<Self, Error> {
        let (store, key): (Arc<dyn Store>, _) = (Arc::new(store), key.into());
        let mut log = Log::new(store.clone(), key.clone());
        if let Some((Entry::Compacted { window, .. }, entries)) = log.read_recent().await?
            && window.messages > 0
        {
            let mut journal = Self {
                state: State::before(&window),
                log: Some(log),
                saved: entries.len(),
                ..Self::new()
            };
            // A rewind may have gone back past the compaction, to messages that were not read.
            if journal.load(entries).is_ok() && !journal.state.lacks_messages() {
                return Ok(journal);
            }
        }
        Self::open(store, key).await
    }

    /// Whether it holds every run. Only [`open_recent`](Self::open_recent) leaves any out.
    pub fn is_whole(&self) -> bool {
        self.state.unread == 0
    }

    /// Reads what others have appended since this was opened. It must have no unsaved changes.
    pub async fn catch_up(&mut self) -> Result<(), Error> {
        let Some(log) = &mut self.log else {
            return Ok(());
        };
        if self.entries.len() > self.saved {
            return Err(invalid("the journal has unsaved changes; save it, or open it again"));
        }
        let entries = log.read_new().await?;
        self.load(entries)?;
        self.saved = self.entries.len();
        match self.state.lacks_messages() {
            true => Err(Error::new(
                ErrorKind::Conflict,
                "the conversation was rewound past what was read; open it again",
            )),
            false => Ok(()),
        }
    }

    /// Appends the changes to the store, all or none. If someone else has appended first, it
    /// fails with [`ErrorKind::Conflict`]. A journal that was not [opened](Self::open) has no store.
    pub async fn save(&mut self) -> Result<(), Error> {
        self.flush(&StoreRetry::default()).await
    }

    /// The answer that was given to the pending call `id`.
    #[doc(hidden)]
    pub fn answer_to(&self, id: &str) -> Option<&Answer> {
        self.entries.iter().rev().find_map(|entry| {
            let (path, entry) = match entry {
                Entry::Child { path, entry } => (&path[..], &**entry),
                _ => (&[][..], entry),
            };
            match entry {
                Entry::Answered { id: own_id, answer } if full_id(path, own_id) == id => {
                    Some(answer)
                }
                _ => None,
            }
        })
    }

    /// Ends the open run, if there is one, as failed. Its calls all get a result.
    #[doc(hidden)]
    pub fn fail(&mut self, error: Error) -> Result<(), Error> {
        self.end(error.into())
    }

    /// The steering messages of the open run that the model has not been given yet.
    #[doc(hidden)]
    pub fn waiting_messages(&self) -> &[Message] {
        &self.state.progress.inbox
    }

    /// Like [`catch_up`](Self::catch_up), and fails with a conflict if the log has been deleted.
    #[doc(hidden)]
    pub async fn catch_up_if_stored(&mut self) -> Result<(), Error> {
        let known = self.entries.len();
        self.catch_up().await?;
        match &self.log {
            Some(log) if self.entries.len() == known && log.is_deleted().await? => {
                Err(Error::new(ErrorKind::Conflict, format!("'{}' was deleted", log.key)))
            }
            _ => Ok(()),
        }
    }

    /// Where the conversation stands.
    #[doc(hidden)]
    pub fn status(&self) -> Status {
        match self.state.open_run() {
            None => Status::Idle,
            Some(_) if self.waiting().is_empty() => Status::Running,
            Some(_) => Status::Suspended,
        }
    }

    /// Reads a whole log, and gives its length and summary. Only a failure of the store is an error.
    #[doc(hidden)]
    pub async fn summarize(store: Arc<dyn Store>, key: &str) -> Result<(u64, Summary), Error> {
        let (mut log, mut journal) = (Log::new(store, key.to_owned()), Self::new());
        let texts = log.read_tail().await?;
        let summary = match log.consume(&texts).and_then(|entries| journal.load(entries)) {
            Ok(()) => summary::after(&journal.state, &[]),
            Err(error) => {
                tracing::warn!(%error, key, "a journal is unreadable");
                Summary { status: Status::Unreadable, ..Summary::default() }
            }
        };
        Ok((texts.len() as u64, summary))
    }

    pub(crate) fn key(&self) -> Option<&str> {
        self.log.as_ref().map(|log| &*log.key)
    }

    /// Stores the unsaved entries, and retries a failure of the store for as long as `retry`
    /// allows.
    pub(crate) async fn flush(&mut self, retry: &StoreRetry) -> Result<(), Error> {
        while !self.commit(&[], retry).await? {}
        Ok(())
    }

    /// Stores the unsaved entries and `more`, and then applies `more` to the state.
    ///
    /// Returns false if another writer appended steering messages first. In that case those
    /// messages have been applied, nothing was stored, and the caller should try again.
    pub(crate) async fn commit(
        &mut self,
        more: &[Entry],
        retry: &StoreRetry,
    ) -> Result<bool, Error> {
        let unsaved = self.entries.get(self.saved..).unwrap_or_default();
        if let Some(log) = self.log.as_mut().filter(|_| !(unsaved.is_empty() && more.is_empty())) {
            let entries: Vec<_> = unsaved.iter().chain(more).collect();
            // A steering message can be reordered before the entries of a run's work, but not
            // before one that begins, ends or rewinds a run.
            let changes_run = |entry: &Entry| {
                matches!(
                    entry,
                    Entry::Began { .. } | Entry::Ended(_) | Entry::Reopened | Entry::Rewound { .. }
                )
            };
            let may_yield = !unsaved.iter().any(changes_run);
            let summary = log.keeps_summaries().then(|| summary::after(&self.state, more));
            let appending = Box::pin(log.append(&entries, summary.as_ref(), may_yield, retry));
            if let Appended::Overtaken(steered) = appending.await? {
                let count = steered.len();
                self.load(steered)?;
                self.entries[self.saved..].rotate_right(count);
                self.saved += count;
                return Ok(false);
            }
        }
        more.iter().try_for_each(|entry| self.record(entry.clone()))?;
        self.saved = self.entries.len();
        Ok(true)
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

    fn waiting(&self) -> Vec<Waiting> {
        if self.is_suspended() { self.state.waiting() } else { Vec::new() }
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

fn needs_whole(to_be: &str) -> Error {
    invalid(format!(
        "only the recent part of the journal was opened, so it cannot be {to_be}; use Journal::open"
    ))
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Journal")
            .field("runs", &self.runs().len())
            .field("entries", &self.entries.len())
            .finish_non_exhaustive()
    }
}
