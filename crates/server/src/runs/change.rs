//! What a caller can do to a conversation.

use std::sync::Arc;

use axum::http::StatusCode;
use lariat_agent_loop::{Answer, Journal, LanguageModel, Message, RunRecord};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::conversation::{Conversation, Extent, Status};
use super::keys::{Chat, log};
use super::{Feed, POLL, Runs};
use crate::agents::Choice;
use crate::notes;
use crate::problem::Problem;

/// How often a change is tried when other replicas keep writing first.
const TRIES: usize = 8;

/// A user's message.
pub(crate) struct Question {
    pub(crate) id: String,
    pub(crate) message: Message,
    /// What the run keeps of the message besides its content.
    pub(crate) notes: Vec<(&'static str, Value)>,
    pub(crate) choice: Choice,
    pub(crate) action: Action,
}

/// What to do if the conversation has a message of that id already.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Action {
    /// It is the same request again.
    Send,
    /// Replace it, and all after it.
    Edit,
    /// Answer it anew.
    Regenerate,
}

/// What came of some answers.
pub(crate) struct Answered {
    /// `None` while other calls still wait.
    pub(crate) feed: Option<Arc<Feed>>,
    /// The steps that the run had by then.
    pub(crate) steps: usize,
}

impl Runs {
    /// Stores the message and starts its run, in place of any that is open.
    pub(crate) async fn ask(
        self: &Arc<Self>,
        chat: &Chat,
        question: &Question,
    ) -> Result<Arc<Feed>, Problem> {
        until_settled(|| self.try_ask(chat, question)).await
    }

    async fn try_ask(
        self: &Arc<Self>,
        chat: &Chat,
        question: &Question,
    ) -> Result<Arc<Feed>, Problem> {
        let agent = self.settings.agents.get(&question.choice).await?;
        let extent = if question.action == Action::Send { Extent::Recent } else { Extent::Whole };
        let mut conversation = self.open(chat, extent).await?;
        let runs = conversation.journal.runs();
        let earlier = runs.iter().rfind(|run| notes::message_id(run) == question.id).cloned();
        if let Some(earlier) = earlier.as_ref().filter(|_| question.action == Action::Send) {
            return self.ask_again(conversation, earlier, question);
        }
        let lease = self.lease()?;
        self.end_open_run(&mut conversation).await?;
        let journal = &mut conversation.journal;
        let (input, kept) = match &earlier {
            Some(run) if question.action == Action::Regenerate => {
                (run.input(), notes::of_question(run))
            }
            _ => (std::slice::from_ref(&question.message), question.notes.clone()),
        };
        earlier.iter().try_for_each(|run| journal.rewind(run.id()))?;
        begin(journal, input, &**agent.model(), earlier.is_some())?;
        journal.note(notes::MESSAGE_ID, &*question.id)?;
        for (name, value) in kept {
            journal.note(name, value)?;
        }
        if self.settings.agents.offers_choice() {
            journal.note(notes::CHOICE, json!(question.choice))?;
        }
        lease.drive(conversation, agent).await
    }

    /// A request that is sent twice gets the one answer twice.
    fn ask_again(
        self: &Arc<Self>,
        conversation: Conversation,
        run: &RunRecord,
        question: &Question,
    ) -> Result<Arc<Feed>, Problem> {
        let is_same = run.input() == std::slice::from_ref(&question.message);
        is_same.then(|| self.feed_of(conversation, run.id())).flatten().ok_or_else(|| {
            Problem::conflict(
                "another message has this id; give it a new one, or name it in messageId to edit it",
            )
        })
    }

    /// Takes those of `answers` that a call waits for. The run goes on when none waits any more.
    pub(crate) async fn answer(
        self: &Arc<Self>,
        chat: &Chat,
        run_id: Option<&str>,
        answers: &[(String, Answer)],
    ) -> Result<Answered, Problem> {
        until_settled(|| self.try_answer(chat, run_id, answers)).await
    }

    async fn try_answer(
        self: &Arc<Self>,
        chat: &Chat,
        run_id: Option<&str>,
        answers: &[(String, Answer)],
    ) -> Result<Answered, Problem> {
        let nothing_waits = || {
            Problem::conflict(
                "no call is waiting for this answer: it was answered already, or never asked; reload the conversation",
            )
        };
        let mut conversation = self.open(chat, Extent::Recent).await?;
        let run = conversation.last_run().ok_or_else(no_such_conversation)?;
        let (choice, steps) = (notes::choice(run), run.steps().len());
        let is_meant = run_id.is_none_or(|id| id == run.id());
        let (Status::Waiting(suspended_by), true) = (conversation.status(), is_meant) else {
            return Err(nothing_waits());
        };
        let journal = &mut conversation.journal;
        let awaited: Vec<_> = (journal.pending().into_iter())
            .filter_map(|call| answers.iter().find(|(id, it)| *id == call.id && call.accepts(it)))
            .collect();
        if awaited.is_empty() {
            return Err(nothing_waits());
        }
        awaited.into_iter().try_for_each(|(id, answer)| journal.answer(id, answer.clone()))?;
        // A running run takes no answers, so it stays suspended until it has them all.
        if !journal.pending().is_empty() {
            journal.save().await?;
            return Ok(Answered { feed: None, steps });
        }
        let agent = self.settings.agents.get(&choice).await?;
        let feed = self.lease()?.drive(conversation, agent).await?;
        self.forget(&chat.waiting_since(&suspended_by)).await;
        Ok(Answered { feed: Some(feed), steps })
    }

    /// Ends the open run, wherever it is driven. Returns whether there was one.
    pub(crate) async fn stop(&self, chat: &Chat) -> Result<bool, Problem> {
        until_settled(|| async {
            let mut conversation = self.open(chat, Extent::Recent).await?;
            let was_open = conversation.last_run().ok_or_else(no_such_conversation)?.is_open();
            self.end_open_run(&mut conversation).await?;
            Ok(was_open)
        })
        .await
    }

    pub(crate) async fn delete(&self, chat: &Chat) -> Result<(), Problem> {
        self.stop(chat).await?;
        self.store().delete(&chat.journal()).await?;
        for waiting in self.store().list(&chat.waiting()).await? {
            self.forget(&waiting.key).await;
        }
        Ok(())
    }

    /// Asks the driver first, since only it can keep the text so far and wait for its tools.
    async fn end_open_run(&self, conversation: &mut Conversation) -> Result<(), Problem> {
        let (began, mut asked) = (Instant::now(), None);
        let spent = loop {
            let ticket = match conversation.status() {
                Status::Idle => return Ok(()),
                Status::Waiting(ticket) => break conversation.chat.waiting_since(&ticket),
                Status::Running(ticket) => ticket,
            };
            match self.signals(&ticket) {
                _ if began.elapsed() >= self.settings.lease => break ticket.key(log::MARKER),
                Some(signals) => signals.stop.cancel(),
                None if asked.as_ref() == Some(&ticket) => {}
                None => self.mark(&ticket.key(log::ASK_STOP), &conversation.chat).await?,
            }
            asked = Some(ticket);
            tokio::time::sleep(POLL / 4).await;
            conversation.journal.catch_up().await?;
        };
        conversation.journal.cancel()?;
        conversation.journal.save().await?;
        self.forget(&spent).await;
        Ok(())
    }

    /// Ends a run that cannot go on, so that its message says why.
    pub(super) async fn give_up(
        &self,
        mut conversation: Conversation,
        why: &str,
    ) -> Result<(), Problem> {
        tracing::warn!(why, chat = conversation.chat.id, "a run was given up");
        conversation.journal.note(notes::FAILURE, why)?;
        conversation.journal.cancel()?;
        Ok(conversation.journal.save().await?)
    }
}

/// Begins a run. `replaces` says that earlier runs were taken back for it.
fn begin(
    journal: &mut Journal,
    input: &[Message],
    model: &dyn LanguageModel,
    replaces: bool,
) -> Result<(), lariat_agent_loop::Error> {
    let (provider, continues) = (model.provider(), !journal.runs().is_empty());
    journal.begin(input.iter().cloned())?;
    if replaces && continues && model.capabilities().keeps_history {
        let warning = format!(
            "{provider} keeps its own history and cannot take turns back, so it still knows those that this message replaces; start a new conversation to be rid of them"
        );
        journal.note(notes::WARNING, warning)?;
    }
    Ok(())
}

async fn until_settled<T, Fut>(change: impl Fn() -> Fut) -> Result<T, Problem>
where
    Fut: Future<Output = Result<T, Problem>>,
{
    for _ in 1..TRIES {
        match change().await {
            Err(problem) if problem.raced => {}
            settled => return settled,
        }
    }
    change().await
}

pub(super) fn no_such_conversation() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "you have no conversation of this id")
}
