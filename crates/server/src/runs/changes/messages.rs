//! Handles a user's message, which may be new, a duplicate, an edit or a request to regenerate.

use lariat_agent_loop::{Journal, Message, RunRecord};
use lariat_cluster::Status;
use serde_json::{Value, json};

use super::Changes;
use crate::choice::Choice;
use crate::conversation::Chat;
use crate::engine::Runner;
use crate::problem::Problem;
use crate::runs::Feed;
use crate::{Error, notes};

/// What a server does with a message that arrives while the conversation's last run is under way
/// or waits for answers.
///
/// The policy does not apply to a duplicate, which is a message that is sent again with a known id.
/// An id is recognised back to the oldest turn that the model still sees. So after a compaction,
/// the id of a summarised turn counts as new.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnMessage {
    /// Stops that run and begins a new one. Its pending approvals are cancelled. An uninterruptible
    /// tool is waited for.
    #[default]
    Interrupt,
    /// Gives the message to that run, whose model reads it at the next step. Nothing is cancelled,
    /// and approvals go on waiting. An edit or a regeneration still interrupts.
    Steer,
    /// Refuses the message with 409.
    Reject,
}

/// A user's message.
pub(crate) struct Question {
    pub(crate) id: String,
    pub(crate) message: Message,
    /// What the run keeps of the message besides its content.
    pub(crate) notes: Vec<(&'static str, Value)>,
    pub(crate) choice: Choice,
    pub(crate) action: Action,
}

impl Question {
    fn to_steering_message(&self) -> Message {
        notes::steering_message(&self.id, &self.message, &self.notes)
    }
}

/// What to do if the conversation has a message of that id already.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Action {
    /// Treat the request as a duplicate, and replay its answer.
    Send,
    /// Replace it, and all after it.
    Edit,
    /// Regenerate its answer, and discard everything after it.
    Regenerate,
    /// Regenerate its answer, but only if it is the last message. The client believes that it is,
    /// and a stale tab must not discard later messages.
    RegenerateLast,
}

/// Where a user's message is stored.
struct Stored<'a> {
    run: &'a RunRecord,
    /// The run's user messages up to and including this one. All but the first steered it.
    messages: Vec<&'a Message>,
    is_last: bool,
}

/// What a new run is made of.
struct NewRun {
    /// The id of the run that an edit or a regeneration discards, together with all later runs.
    replaces: Option<String>,
    input: Vec<Message>,
    message_id: String,
    notes: Vec<(&'static str, Value)>,
}

impl Changes {
    /// Stores the message, and gives the feed of the run that answers it.
    pub(crate) async fn ask(&self, chat: &Chat, question: &Question) -> Result<Feed, Problem> {
        self.apply(chat, || self.try_ask(chat, question)).await
    }

    /// Stores the application's own message, for the agent that was last chosen in the conversation.
    pub(crate) async fn post(
        &self,
        chat: &Chat,
        id: String,
        message: Message,
    ) -> Result<(), Problem> {
        let choice = self.journals.recent(chat).await?.runs().last().map(notes::choice);
        let choice = choice.unwrap_or_default();
        let question = Question { id, message, notes: Vec::new(), choice, action: Action::Send };
        self.ask(chat, &question).await.map(drop)
    }

    async fn try_ask(&self, chat: &Chat, question: &Question) -> Result<Feed, Problem> {
        let runner = self.agents.runner(&question.choice).await?;
        let mut journal = match question.action {
            Action::Send => self.journals.recent(chat).await?,
            _ => self.journals.whole(chat).await?,
        };
        let new_run = match find(&journal, &question.id) {
            Some(stored) if question.action == Action::Send => {
                let run_id = stored.run_of_repeat(question)?;
                return self.join(chat, journal, &run_id);
            }
            stored => NewRun::new(question, stored)?,
        };
        match (journal.runs().last().filter(|_| journal.status() != Status::Idle), self.on_message)
        {
            (Some(_), OnMessage::Reject) => {
                let message = "the last answer is not finished; wait for it, or stop it first";
                return Err(Problem::conflict(message));
            }
            (Some(open), OnMessage::Steer) if new_run.replaces.is_none() => {
                let run_id = open.id().to_owned();
                // Skip the message if another replica has stored it meanwhile.
                let is_known = |journal: &Journal| find(journal, &question.id).is_some();
                journal.steer_unless(question.to_steering_message(), is_known).await?;
                // If the other replica stored it, it may be in a later run, or have other content.
                let run_id = match find(&journal, &question.id) {
                    Some(stored) => stored.run_of_repeat(question)?,
                    None => run_id,
                };
                return self.join(chat, journal, &run_id);
            }
            _ => {}
        }
        // Get the permit first, so that a full server refuses the message without stopping the open
        // run.
        let permit = self.capacity.acquire()?;
        self.node.stop_run(&mut journal).await?;
        new_run.record(&mut journal, &runner)?;
        if self.agents.offers_choice() {
            journal.note(notes::CHOICE, json!(question.choice))?;
        }
        Ok(self.launcher.launch(permit, chat, journal, runner).await?)
    }

    /// The feed of a run that already has the message.
    fn join(&self, chat: &Chat, journal: Journal, run_id: &str) -> Result<Feed, Problem> {
        if journal.status() != Status::Idle {
            self.notify_engine(chat);
        }
        let feed = self.feeds.of_run(chat, journal, run_id);
        feed.ok_or_else(|| Problem::conflict("the conversation has changed; reload it"))
    }
}

/// Finds the user's message with the client's `id`, whether it began a run or steered one.
fn find<'a>(journal: &'a Journal, id: &str) -> Option<Stored<'a>> {
    journal.runs().iter().rev().enumerate().find_map(|(later_runs, run)| {
        let waiting = if run.is_open() { journal.waiting_messages() } else { &[] };
        let (first, rest) = run.input().split_first()?;
        let later = rest.iter().chain(run.messages()).chain(waiting);
        let steering = later.filter(|message| notes::steering_id(message).is_some());
        let mut messages: Vec<_> = std::iter::once(first).chain(steering).collect();
        let position = match notes::message_id(run) == id {
            true => 0,
            false => messages.iter().position(|it| notes::steering_id(it) == Some(id))?,
        };
        let is_last = later_runs == 0 && position + 1 == messages.len();
        messages.truncate(position + 1);
        Some(Stored { run, messages, is_last })
    })
}

impl Stored<'_> {
    /// The id of the run that answers this duplicate. Fails if the content differs from the stored
    /// message's.
    fn run_of_repeat(&self, question: &Question) -> Result<String, Problem> {
        match self.messages.last().is_some_and(|it| it.content() == question.message.content()) {
            true => Ok(self.run.id().to_owned()),
            false => Err(Problem::conflict(
                "another message has this id; give it a new one, or name it in messageId to edit it",
            )),
        }
    }
}

impl NewRun {
    fn new(question: &Question, stored: Option<Stored<'_>>) -> Result<Self, Problem> {
        let Some(Stored { run, messages, is_last }) = stored else {
            return Ok(Self::of_question(question, None));
        };
        let replaces = Some(run.id().to_owned());
        let mut input: Vec<_> = messages.into_iter().cloned().collect();
        match question.action {
            Action::RegenerateLast if !is_last => {
                return Err(Problem::conflict(
                    "the conversation has later messages, which regenerating would take back; reload it, or name the answer in messageId",
                ));
            }
            Action::Edit if input.len() == 1 => return Ok(Self::of_question(question, replaces)),
            Action::Edit => {
                input.pop();
                input.push(question.to_steering_message());
            }
            _ => {}
        }
        let message_id = notes::message_id(run).to_owned();
        Ok(Self { replaces, input, message_id, notes: notes::of_question(run) })
    }

    fn of_question(question: &Question, replaces: Option<String>) -> Self {
        let (input, notes) = (vec![question.message.clone()], question.notes.clone());
        Self { replaces, input, message_id: question.id.clone(), notes }
    }

    fn record(self, journal: &mut Journal, runner: &Runner) -> Result<(), Error> {
        if let Some(run_id) = &self.replaces {
            journal.rewind(run_id)?;
        }
        let discards_turns = self.replaces.is_some() && !journal.runs().is_empty();
        journal.begin(self.input)?;
        if let Runner::Local(agent) = runner
            && discards_turns
            && agent.model().capabilities().keeps_history
        {
            let provider = agent.model().provider();
            let warning = format!(
                "{provider} keeps its own history and cannot take turns back, so it still knows those that this message replaces; start a new conversation to be rid of them"
            );
            journal.note(notes::WARNING, warning)?;
        }
        journal.note(notes::MESSAGE_ID, self.message_id)?;
        self.notes.into_iter().try_for_each(|(name, value)| journal.note(name, value))
    }
}
