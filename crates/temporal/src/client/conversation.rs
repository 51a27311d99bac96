//! Reads a conversation's journal, and changes it without losing another's change.

use lariat_agent_loop::{Error, ErrorKind, Journal, Pending};

use super::Client;
use crate::errors::conflict;
use crate::sleep;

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

    /// The approvals and client tools that it waits for. A sleep is not among them.
    pub async fn pending(&self) -> Result<Vec<Pending>, Error> {
        let mut pending = self.recent().await?.pending();
        pending.retain(|call| !sleep::is_sleep(call));
        Ok(pending)
    }

    pub(super) async fn recent(&self) -> Result<Journal, Error> {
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
