//! Finds, answers and cancels a conversation's latest run.

use lariat_agent_loop::{Answer, Error, Journal};
use lariat_cluster::clear_driver;

use super::{Conversation, RemoteRun};
use crate::assignment::Assignment;
use crate::errors::{conflict, invalid};
use crate::timers;

impl Conversation {
    /// Its latest run, open or not.
    pub async fn last_run(&self) -> Result<Option<RemoteRun>, Error> {
        let journal = self.recent().await?;
        Ok(journal.runs().last().map(|run| RemoteRun::new(self.clone(), run)))
    }

    /// Answers the pending call `id`, and gives the latest run. The run goes on once all its
    /// pending calls have answers.
    ///
    /// The same answer may be given again. Another one, or one that comes after the approval's
    /// expiry or the run's deadline, fails with [`Conflict`](lariat_agent_loop::ErrorKind::Conflict).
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
        self.client.store().delete(self.key()).await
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
