//! Opens and deletes the journals of conversations.

use std::sync::Arc;

use axum::http::StatusCode;
use lariat_agent_loop::Journal;

use crate::conversation::Chat;
use crate::problem::Problem;
use crate::{Error, Store};

#[derive(Clone)]
pub(super) struct Journals(Arc<dyn Store>);

impl Journals {
    pub(super) fn new(store: Arc<dyn Store>) -> Self {
        Self(store)
    }

    /// Opens a journal from its last compaction, so that the cost does not grow with the
    /// conversation.
    pub(super) async fn recent(&self, chat: &Chat) -> Result<Journal, Error> {
        Journal::open_recent(self.0.clone(), chat.key()).await
    }

    pub(super) async fn whole(&self, chat: &Chat) -> Result<Journal, Error> {
        Journal::open(self.0.clone(), chat.key()).await
    }

    /// Returns whether there was such a conversation.
    pub(super) async fn delete(&self, chat: &Chat) -> Result<bool, Error> {
        for log in self.0.list(&chat.format_1_waiting_prefix()).await? {
            self.0.delete(&log.key).await?;
        }
        self.0.delete(&chat.key()).await
    }
}

/// Returns 404 for an unknown conversation, which opens as an empty journal.
pub(super) fn existing(journal: Journal) -> Result<Journal, Problem> {
    if journal.runs().is_empty() { Err(no_such_conversation()) } else { Ok(journal) }
}

pub(super) fn no_such_conversation() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "you have no conversation of this id")
}
