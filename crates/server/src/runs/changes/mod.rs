//! The operations that change a conversation: send, answer, retry, stop and delete.

mod answers;
mod messages;

use std::sync::Arc;

pub(crate) use answers::{Answers, Precondition};
use lariat_agent_loop::Journal;
use lariat_cluster::{Node, Status};
pub use messages::OnMessage;
pub(crate) use messages::{Action, Question};
use tracing::Instrument;

use super::journals::{existing, no_such_conversation};
use super::locks::Locks;
use super::{Capacity, Feed, Feeds, Journals, Launcher, Settings};
use crate::conversation::Chat;
use crate::problem::Problem;
use crate::{Agents, notes};

/// How often a change is tried when other replicas keep writing first.
const MAX_ATTEMPTS: usize = 8;

pub(crate) struct Changes {
    node: Node,
    journals: Journals,
    capacity: Capacity,
    launcher: Launcher,
    feeds: Arc<Feeds>,
    agents: Agents,
    on_message: OnMessage,
    /// Serialises the changes to each conversation, so that only those of different replicas can
    /// conflict.
    locks: Locks,
}

impl Changes {
    pub(super) fn new(
        settings: &Settings,
        node: &Node,
        journals: &Journals,
        capacity: &Capacity,
        launcher: &Launcher,
        feeds: &Arc<Feeds>,
    ) -> Self {
        Self {
            node: node.clone(),
            journals: journals.clone(),
            capacity: capacity.clone(),
            launcher: launcher.clone(),
            feeds: feeds.clone(),
            agents: settings.agents.clone(),
            on_message: settings.on_message,
            locks: Locks::default(),
        }
    }

    /// Goes on with the last run from the step at which it failed.
    pub(crate) async fn retry(&self, chat: &Chat) -> Result<Feed, Problem> {
        self.apply(chat, || async {
            let mut journal = existing(self.journals.recent(chat).await?)?;
            journal.retry().map_err(|error| Problem::conflict(error.to_string()))?;
            self.resume(chat, journal).await
        })
        .await
    }

    /// Ends the open run, wherever it is driven. Returns whether there was one.
    pub(crate) async fn stop(&self, chat: &Chat) -> Result<bool, Problem> {
        let stopping = self.apply(chat, || async {
            let mut journal = existing(self.journals.recent(chat).await?)?;
            let was_open = journal.status() != Status::Idle;
            self.node.stop_run(&mut journal).await?;
            Ok(was_open)
        });
        stopping.await.inspect(|_| self.notify_engine(chat))
    }

    pub(crate) async fn delete(&self, chat: &Chat) -> Result<(), Problem> {
        let deleting = self.apply(chat, || async {
            // Delete a journal even if it cannot be read. If it has a driver, that driver's next
            // append fails.
            if let Ok(mut journal) = self.journals.recent(chat).await {
                self.node.stop_run(&mut journal).await?;
            }
            self.journals.delete(chat).await?.then_some(()).ok_or_else(no_such_conversation)
        });
        deleting.await.inspect(|()| self.notify_engine(chat))
    }

    /// Stores the journal's changes, and goes on with its last run on the agent that began it.
    async fn resume(&self, chat: &Chat, journal: Journal) -> Result<Feed, Problem> {
        let choice = journal.runs().last().map(notes::choice).unwrap_or_default();
        let runner = self.agents.runner(&choice).await?;
        Ok(self.launcher.launch(self.capacity.acquire()?, chat, journal, runner).await?)
    }

    /// Tells an outside engine of a change that starts no run. One try is enough, because a worker
    /// also sees the change when it next reads the journal.
    fn notify_engine(&self, chat: &Chat) {
        let Some(engine) = self.agents.engine() else {
            return;
        };
        let key = chat.key();
        let task = async move {
            if let Err(error) = engine.wake(&key).await {
                tracing::warn!(%error, key, "the engine was not told of a change");
            }
        };
        tokio::spawn(task.in_current_span());
    }

    /// Makes a change, and makes it again from a fresh journal if another replica wrote first.
    async fn apply<T, Fut>(&self, chat: &Chat, change: impl Fn() -> Fut) -> Result<T, Problem>
    where
        Fut: Future<Output = Result<T, Problem>>,
    {
        let _guard = self.locks.lock(chat).await;
        let mut tries = 1;
        loop {
            match change().await {
                Err(problem) if problem.is_write_conflict && tries < MAX_ATTEMPTS => tries += 1,
                settled => return settled,
            }
        }
    }
}
