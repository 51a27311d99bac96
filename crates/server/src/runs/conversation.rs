use lariat_agent_loop::{Journal, RunRecord};

use super::keys::{Chat, Ticket};
use super::{Runs, Slot};
use crate::Error;

/// A conversation's journal, in this replica's turn with it.
pub(super) struct Conversation {
    pub(super) chat: Chat,
    pub(super) journal: Journal,
    pub(super) slot: Slot,
}

#[derive(PartialEq)]
pub(super) enum Status {
    Idle,
    /// Its last run is driven under this ticket, or was until a crash.
    Running(Ticket),
    /// It waits for answers, since the driver of this ticket suspended it.
    Waiting(Ticket),
}

impl Status {
    pub(super) fn of(journal: &Journal) -> Self {
        match journal.runs().last().filter(|run| run.is_open()) {
            None => Self::Idle,
            Some(run) if journal.pending().is_empty() => Self::Running(Ticket::of(run)),
            Some(run) => Self::Waiting(Ticket::of(run)),
        }
    }
}

impl Conversation {
    pub(super) fn status(&self) -> Status {
        Status::of(&self.journal)
    }

    pub(super) fn last_run(&self) -> Option<&RunRecord> {
        self.journal.runs().last()
    }
}

/// How much of a conversation to read.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    /// The runs that the model still sees, so that the cost does not grow with the conversation.
    Recent,
    Whole,
}

impl Runs {
    pub(super) async fn journal(&self, chat: &Chat, extent: Extent) -> Result<Journal, Error> {
        let (store, key) = (self.settings.store.clone(), chat.journal());
        match extent {
            Extent::Recent => Journal::open_recent(store, key).await,
            Extent::Whole => Journal::open(store, key).await,
        }
    }

    pub(super) async fn open(&self, chat: &Chat, extent: Extent) -> Result<Conversation, Error> {
        let slot = self.slot(chat).await;
        Ok(Conversation { chat: chat.clone(), journal: self.journal(chat, extent).await?, slot })
    }
}
