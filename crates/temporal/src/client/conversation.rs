//! Reads a conversation, and answers what it waits for.

use lariat_agent_loop::{Answer, Error, ErrorKind, Journal, Pending};
use lariat_cluster::clear_driver;

use super::{Client, RemoteRun};
use crate::assignment::Assignment;
use crate::errors::{conflict, invalid};
use crate::{sleep, timers};

/// The most attempts at one change. Each conflict means that someone else's change succeeded, so
/// few are ever needed.
const MOST_TRIES: usize = 100;

/// One conversation in the store. Made by [`Client::conversation`]. Each call is safe to repeat.
#[derive(Clone, Debug)]
pub struct Conversation {
    pub(super) client: Client,
    key: String,
}

impl Conversation {
    pub(super) fn new(client: Client, key: String) -> Self {
        Self { client, key }
    }

    /// Its journal's key in the store, which is also its workflow's id: `temporal/` and its id.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Its journal as it is now, with every run. Read it, and leave running it to the workers.
    pub async fn journal(&self) -> Result<Journal, Error> {
        Journal::open(self.client.store().clone(), &self.key).await
    }

    /// Its latest run, open or not.
    pub async fn last_run(&self) -> Result<Option<RemoteRun>, Error> {
        let journal = self.recent().await?;
        Ok(journal.runs().last().map(|run| RemoteRun::new(self.clone(), run)))
    }

    /// The approvals and client tools that it waits for. A sleep is not among them.
    pub async fn pending(&self) -> Result<Vec<Pending>, Error> {
        let mut pending = self.recent().await?.pending();
        pending.retain(|call| !sleep::is_sleep(call));
        Ok(pending)
    }

    /// Answers the pending call `id`, and gives the latest run. The run goes on once all its
    /// pending calls have answers.
    ///
    /// The same answer may be given again. Another one, or one that comes after the approval's
    /// expiry or the run's deadline, fails with [`ErrorKind::Conflict`].
    pub async fn answer(&self, id: &str, answer: Answer) -> Result<RemoteRun, Error> {
        let answer = &answer;
        // Pass a refused answer around `change` and not through it, because `change` would retry an
        // error of the kind `Conflict`.
        let refusal = &std::sync::OnceLock::new();
        let stored = self.change(|mut journal| async move {
            match give(&mut journal, id, answer) {
                Ok(()) => journal.save().await?,
                Err(error) => drop(refusal.set(error)),
            }
            Ok(journal)
        });
        let stored = stored.await;
        if let Some(error) = refusal.get() {
            return Err(error.clone());
        }
        let journal = stored?;
        let run = journal.runs().last().ok_or_else(|| invalid("the conversation has no run"))?;
        Ok(RemoteRun::new(self.clone(), run))
    }

    /// Cancels its open run and deletes its journal. Returns whether there was one.
    pub async fn delete(&self) -> Result<bool, Error> {
        if let Some(run) = self.last_run().await? {
            run.cancel().await?;
        }
        self.client.store().delete(&self.key).await
    }

    async fn recent(&self) -> Result<Journal, Error> {
        Journal::open_recent(self.client.store().clone(), &self.key).await
    }

    /// Opens the journal, lets `edit` change and save it, and wakes the workflow. A conflict starts
    /// that over. The workflow is woken even if the change was already stored, since an earlier
    /// caller may have died before waking it.
    pub(super) async fn change<Fut>(&self, edit: impl Fn(Journal) -> Fut) -> Result<Journal, Error>
    where
        Fut: Future<Output = Result<Journal, Error>>,
    {
        for _ in 0..MOST_TRIES {
            match edit(self.journal().await?).await {
                Err(error) if error.kind() == ErrorKind::Conflict => {}
                Err(error) => return Err(error),
                Ok(journal) => {
                    return self.client.wake(&self.key, &journal).await.map(|()| journal);
                }
            }
        }
        Err(conflict("the conversation kept changing; try again"))
    }
}

fn give(journal: &mut Journal, id: &str, answer: &Answer) -> Result<(), Error> {
    if journal.answer_to(id) == Some(answer) {
        return Ok(());
    }
    let is_late = timers::is_due(journal, id)
        || Assignment::of(journal).is_some_and(|assignment| assignment.is_overdue());
    if is_late && journal.pending().iter().any(|call| call.id == id) {
        return Err(conflict(format!("the time to answer '{id}' has run out")));
    }
    journal.answer(id, answer.clone())?;
    clear_driver(journal)
}
