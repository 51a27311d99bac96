//! The conversation that `run` or `chat` adds to.

mod archive;
mod best_effort;
mod choice;

use lariat_agent_loop::provider_core::{Metadata, Role};
use lariat_agent_loop::{Journal, LanguageModel, Message, Outcome, RunRecord, RunResult};
use uuid::Uuid;

use self::archive::Lock;
pub(crate) use self::archive::{Archive, SHORT_ID, short};
use self::best_effort::BestEffort;
use crate::exit::Result;
use crate::flags::ConversationArgs;
use crate::terminal;

pub(crate) struct Conversation {
    /// Also used as the session id at a backend that keeps the history itself.
    id: String,
    pub(crate) journal: Journal,
    stored: Option<(Archive, Lock)>,
    /// The journal's store, if the conversation is new.
    best_effort: Option<BestEffort>,
}

impl Conversation {
    pub(crate) async fn open(args: &ConversationArgs) -> Result<Self> {
        if !args.continue_last && args.resume.is_none() {
            return Ok(Self::new(args).await);
        }
        let archive = Archive::open().await?;
        let id = match args.resume.as_deref() {
            None => choice::last(&archive).await?,
            Some("") => choice::pick(&archive).await?,
            Some(start) => archive.find(start).await?,
        };
        let (journal, lock) = archive.journal(&id).await?;
        Ok(Self { id, journal, stored: Some((archive, lock)), best_effort: None })
    }

    /// A new conversation. If it cannot be stored, as with a read-only home, it is kept in memory.
    pub(crate) async fn new(args: &ConversationArgs) -> Self {
        let id = Uuid::new_v4().to_string();
        if !args.no_save {
            match Self::in_archive(id.clone()).await {
                Ok(conversation) => return conversation,
                Err(failure) => {
                    terminal::warn(format!("this conversation is not stored: {}", failure.error));
                }
            }
        }
        Self { id, journal: Journal::new(), stored: None, best_effort: None }
    }

    async fn in_archive(id: String) -> Result<Self> {
        let archive = Archive::open().await?;
        let (journal, lock, store) = archive.new_journal(&id).await?;
        Ok(Self { id, journal, stored: Some((archive, lock)), best_effort: Some(store) })
    }

    /// Whether its last turn waits for an approval, or was cut off by a crash.
    pub(crate) fn is_unfinished(&self) -> bool {
        self.journal.runs().last().is_some_and(RunRecord::is_open)
    }

    /// Reminds the person where a stored conversation stood.
    pub(crate) fn print_recap(&self) {
        let Some(last) = self.journal.runs().last() else { return };
        terminal::note(format!("going on with the conversation {}", short(&self.id)));
        for message in last.input().iter().filter(|message| message.role() == Role::User) {
            terminal::note(format!("you: {}", terminal::one_line(&message.text(), 300)));
        }
        if !last.text().is_empty() {
            terminal::note(format!("model: {}", terminal::one_line(&last.text(), 600)));
        }
    }

    /// Prints a note if the last answer came from another model. Settings are not stored, so it is
    /// easy to continue with a different one by mistake.
    pub(crate) fn note_model_change(&self, model: &dyn LanguageModel) {
        let now = format!("{}:{}", model.provider(), model.model_id());
        let last_step = self.journal.runs().iter().flat_map(RunRecord::steps).next_back();
        if let Some(step) = last_step.filter(|step| step.model != now) {
            terminal::note(format!(
                "its last answer came from {}, and now {now} answers",
                step.model
            ));
        }
    }

    /// Opens a turn. One that was unfinished is cancelled.
    pub(crate) fn begin(&mut self, mut message: Message, model: &dyn LanguageModel) -> Result<()> {
        for pending in self.journal.pending() {
            let name = terminal::one_line(&pending.tool_name, 80);
            terminal::note(format!("the call to {name} that waited for approval will not run"));
        }
        // Set the session id here. The loop would use the id of the first run, which changes if an
        // unanswered first turn is rewound.
        if model.capabilities().keeps_history {
            let id = Metadata::new().with(model.provider(), "sessionId", self.id.clone());
            message = message.with_provider_options(id);
        }
        Ok(self.journal.begin([message])?)
    }

    /// Records the result of a turn, and returns whether the turn stays in the conversation. A
    /// message that got no answer at all is removed, since it would make the next turn fail too.
    pub(crate) async fn finish_turn(&mut self, result: RunResult) -> Result<bool> {
        let stays = !result.messages().is_empty()
            || matches!(result.outcome(), Outcome::Completed | Outcome::Suspended);
        let run = result.id().to_owned();
        self.journal = result.into_journal();
        if !stays {
            self.journal.rewind(&run)?;
            if let Err(error) = self.journal.save().await {
                terminal::warn(format!("the conversation was not stored: {error}"));
            }
        }
        Ok(stays)
    }

    /// Releases the conversation, and prints how to resume it if an approval is pending. An empty
    /// conversation is deleted, so that `--continue` finds the one before it.
    pub(crate) async fn close(self, command: &str) {
        let Some((archive, lock)) = self.stored else { return };
        drop(lock);
        let is_fully_stored = !self.best_effort.as_ref().is_some_and(BestEffort::has_stopped);
        if is_fully_stored && !self.journal.pending().is_empty() {
            terminal::note(format!("to answer it: lariat {command} --resume {}", short(&self.id)));
        }
        // The journal in memory is also empty if a failed turn dropped it, so `delete_if_empty`
        // checks the stored one before deleting.
        if self.journal.runs().is_empty() {
            archive.delete_if_empty(&self.id).await.ok();
        }
    }
}
