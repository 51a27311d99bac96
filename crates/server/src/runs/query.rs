//! What a caller can read.

use std::time::SystemTime;

use lariat_agent_loop::Journal;
use serde_json::{Value, json};

use super::Runs;
use super::change::no_such_conversation;
use super::conversation::{Extent, Status};
use super::keys::{self, Chat};
use crate::problem::Problem;
use crate::ui::{Presenter, item};

impl Runs {
    pub(crate) async fn check_health(&self) -> Result<(), Problem> {
        self.check_draining()?;
        self.store().read("health", 0).await?;
        Ok(())
    }

    /// The caller's conversations, the last to change first.
    pub(crate) async fn conversations(&self, caller: &str) -> Result<Vec<Value>, Problem> {
        let prefix = keys::journals(caller);
        let mut logs = self.store().list(&prefix).await?;
        logs.sort_by_key(|log| std::cmp::Reverse(log.updated));
        let summaries = logs.iter().filter_map(|log| {
            let updated = log.updated.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
            let updated = u64::try_from(updated.as_millis()).ok()?;
            Some(json!({"id": Chat::in_key(caller, &prefix, &log.key)?.id, "updatedAt": updated}))
        });
        Ok(summaries.collect())
    }

    /// The conversation as JSON text. An answer under way is left to the stream, because some
    /// clients would add the replay to it.
    pub(crate) async fn read(&self, chat: &Chat) -> Result<String, Problem> {
        let journal = self.existing(chat, Extent::Whole).await?;
        let status = match Status::of(&journal) {
            Status::Idle => "idle",
            Status::Running(_) => "running",
            Status::Waiting(_) => "suspended",
        };
        let mut messages = Vec::new();
        for run in journal.runs() {
            let pending = if run.is_open() { journal.pending() } else { Vec::new() };
            messages.extend(self.settings.presenter.messages(run, &pending));
            tokio::task::consume_budget().await;
        }
        let (id, messages) = (json!(chat.id), messages.join(","));
        Ok(format!(r#"{{"id":{id},"status":"{status}","messages":[{messages}]}}"#))
    }

    pub(crate) async fn approvals_in(&self, chat: &Chat) -> Result<Vec<Value>, Problem> {
        Ok(approvals(&self.settings.presenter, chat, &self.existing(chat, Extent::Recent).await?))
    }

    /// The approvals that wait in all the caller's conversations. It opens only those that wait.
    pub(crate) async fn approvals_of(&self, caller: &str) -> Result<Vec<Value>, Problem> {
        let (prefix, mut all) = (keys::waiting(caller), Vec::new());
        for log in self.store().list(&prefix).await? {
            let Some(chat) = Chat::in_key(caller, &prefix, &log.key) else {
                continue;
            };
            let journal = self.journal(&chat, Extent::Recent).await?;
            match Status::of(&journal) {
                Status::Waiting(ticket) if chat.waiting_since(&ticket) == log.key => {
                    all.extend(approvals(&self.settings.presenter, &chat, &journal));
                }
                _ => self.forget(&log.key).await,
            }
        }
        Ok(all)
    }

    async fn existing(&self, chat: &Chat, extent: Extent) -> Result<Journal, Problem> {
        let journal = self.journal(chat, extent).await?;
        if journal.runs().is_empty() { Err(no_such_conversation()) } else { Ok(journal) }
    }
}

fn approvals(presenter: &Presenter, chat: &Chat, journal: &Journal) -> Vec<Value> {
    let asked = journal.pending().into_iter().filter(|pending| pending.approval.is_some());
    asked
        .map(|pending| item::with(presenter.approval(&pending), "chatId", Some(&*chat.id)))
        .collect()
}
