//! Gives messages to an agent on the workers.

use std::time::Duration;

use lariat_agent_loop::provider_core::Role;
use lariat_agent_loop::{Error, Journal, Message, RunRecord};
use lariat_cluster::Status;

use super::{Client, RemoteRun, check_name};
use crate::assignment::{Assignment, millis, now_ms};
use crate::errors::invalid;

/// The note on a run that holds the id of its first message. The server keeps it there too.
const MESSAGE_ID_NOTE: &str = "lariat.messageId";
/// The provider and key under which a steering message carries its id.
const MESSAGE_ID_OPTION: (&str, &str) = ("lariat", "messageId");

/// An agent that workers run, and the limits in time that its runs get. Made by [`Client::agent`].
///
/// With the feature `server`, a `lariat_server::Server` can be built from it.
#[derive(Clone, Debug)]
#[must_use]
pub struct RemoteAgent {
    pub(crate) client: Client,
    pub(crate) name: String,
    deadline: Option<Duration>,
    approval_expiry: Option<Duration>,
}

impl RemoteAgent {
    pub(super) fn new(client: Client, name: String) -> Self {
        Self { client, name, deadline: None, approval_expiry: None }
    }

    /// Fails a run that has not ended this long after its message was sent. Time in the queue,
    /// asleep and waiting for answers all counts.
    pub fn deadline(mut self, after: Duration) -> Self {
        self.deadline = Some(after);
        self
    }

    /// Denies an approval that nobody has answered after this long. The run then goes on.
    pub fn approval_expiry(mut self, after: Duration) -> Self {
        self.approval_expiry = Some(after);
        self
    }

    /// Begins a run with a user's message, in a new conversation or an old one. A run that is still
    /// open is cancelled first.
    ///
    /// If the conversation already has `message_id`, this gives that message's run and stores
    /// nothing. So after any error, call it again with the same id.
    pub async fn send(
        &self,
        conversation: &str,
        message_id: &str,
        message: Message,
    ) -> Result<RemoteRun, Error> {
        self.deliver(conversation, message_id, message, false).await
    }

    /// Like [`send`](Self::send), but a run that is open gets the message at its next step and is
    /// not cancelled.
    pub async fn steer(
        &self,
        conversation: &str,
        message_id: &str,
        message: Message,
    ) -> Result<RemoteRun, Error> {
        self.deliver(conversation, message_id, message, true).await
    }

    async fn deliver(
        &self,
        conversation: &str,
        id: &str,
        message: Message,
        steers: bool,
    ) -> Result<RemoteRun, Error> {
        check_name("an agent's name", &self.name, 200)?;
        check_name("a message's id", id, 200)?;
        // Validate the message first, so that a bad one does not cancel the open run.
        if message.role() != Role::User {
            return Err(invalid("only a user's message can be sent"));
        }
        Journal::new().begin([message.clone()])?;
        let conversation = self.client.conversation(conversation)?;
        let message = &message;
        let stored = conversation.change(|mut journal| async move {
            if run_of(&journal, id).is_some() {
                return Ok(journal);
            }
            if journal.status() != Status::Idle && steers {
                let mut options = message.provider_options().clone();
                options.insert(MESSAGE_ID_OPTION.0, MESSAGE_ID_OPTION.1, id);
                let message = message.clone().with_provider_options(options);
                journal.steer_unless(message, |journal| run_of(journal, id).is_some()).await?;
                return Ok(journal);
            }
            if journal.status() != Status::Idle {
                self.client.node().stop_run(&mut journal).await?;
            }
            journal.begin([message.clone()])?;
            journal.note(MESSAGE_ID_NOTE, id)?;
            self.assign(&mut journal)?;
            journal.save().await.map(|()| journal)
        });
        let journal = stored.await?;
        let run = run_of(&journal, id).ok_or_else(|| invalid("the message was not stored"))?;
        Ok(RemoteRun::new(conversation.clone(), run))
    }

    /// Hands the journal's last run to this agent. Its deadline counts from now.
    pub(crate) fn assign(&self, journal: &mut Journal) -> Result<(), Error> {
        let assignment = Assignment {
            agent: self.name.clone(),
            namespace: self.client.temporal().namespace().to_owned(),
            task_queue: self.client.task_queue().to_owned(),
            deadline_ms: self.deadline.map(|after| now_ms().saturating_add(millis(after))),
            approval_expiry_ms: self.approval_expiry.map(millis),
        };
        assignment.note(journal)
    }
}

/// The run that the message `id` began or steered.
fn run_of<'a>(journal: &'a Journal, id: &str) -> Option<&'a RunRecord> {
    let has_id = |message: &Message| {
        message.provider_options().get_str(MESSAGE_ID_OPTION.0, MESSAGE_ID_OPTION.1) == Some(id)
    };
    if journal.waiting_messages().iter().any(has_id) {
        return journal.runs().last();
    }
    journal.runs().iter().rfind(|run| {
        run.note(MESSAGE_ID_NOTE).is_some_and(|note| note == id)
            || run.messages().iter().any(has_id)
    })
}
