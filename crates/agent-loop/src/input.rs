use std::time::Duration;

use lariat_tools::Values;

use crate::{CancelToken, Error, Journal, Message};

/// What a run starts from: a prompt, a [`Message`], a conversation, or a [`Journal`] whose open
/// run it resumes. Each of those converts into this, so name it only to add something.
#[derive(Debug, Default)]
#[must_use]
pub struct RunInput {
    pub(crate) journal: Journal,
    /// `None` resumes the journal's open run.
    pub(crate) messages: Option<Vec<Message>>,
    pub(crate) values: Values,
    pub(crate) cancel: CancelToken,
    pub(crate) pause: Option<CancelToken>,
    pub(crate) store_retry_time: Option<Duration>,
    pub(crate) conversation_id: Option<String>,
    pub(crate) deadline: Option<(Duration, Error)>,
}

impl RunInput {
    /// Starts from a prompt, a message, a conversation or a journal.
    pub fn new(input: impl Into<Self>) -> Self {
        input.into()
    }

    /// Puts earlier messages before the new ones.
    pub fn history(mut self, earlier: impl IntoIterator<Item = Message>) -> Self {
        self.messages.get_or_insert_default().splice(..0, earlier);
        self
    }

    /// Gives tools, hooks, observers and middleware a value, one of each type. It is never stored,
    /// so give it again on resume.
    pub fn value<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.values.insert(value);
        self
    }

    /// Cancels the run when `token` is cancelled.
    pub fn cancel_on(mut self, token: &CancelToken) -> Self {
        self.cancel = token.child();
        self
    }

    /// Once `token` is cancelled, lets the current step and its calls finish and takes no further
    /// one. The run then ends as [`Paused`](crate::Outcome::Paused), which is not stored, so any
    /// process can go on with its journal.
    pub fn pause_on(mut self, token: &CancelToken) -> Self {
        self.pause = Some(token.clone());
        self
    }

    /// How long a failed append is tried again, in place of the usual 15 seconds.
    #[doc(hidden)]
    pub fn store_retry_time(mut self, limit: Duration) -> Self {
        self.store_retry_time = Some(limit);
        self
    }

    /// Like [`value`](Self::value), for each of `values`.
    #[doc(hidden)]
    pub fn values(mut self, values: &Values) -> Self {
        self.values.merge(values);
        self
    }

    /// Fails the run with `error` if it is still going after `wait`.
    #[doc(hidden)]
    pub fn fail_after(mut self, wait: Duration, error: Error) -> Self {
        self.deadline = Some((wait, error));
        self
    }

    /// Sets `gen_ai.conversation.id` on the run's span.
    #[doc(hidden)]
    pub fn conversation_id(mut self, id: impl Into<String>) -> Self {
        self.conversation_id = Some(id.into());
        self
    }
}

impl From<Vec<Message>> for RunInput {
    fn from(messages: Vec<Message>) -> Self {
        Self { messages: Some(messages), ..Self::default() }
    }
}

impl From<Message> for RunInput {
    fn from(message: Message) -> Self {
        vec![message].into()
    }
}

impl From<String> for RunInput {
    fn from(prompt: String) -> Self {
        Message::user(prompt).into()
    }
}

impl From<&str> for RunInput {
    fn from(prompt: &str) -> Self {
        Message::user(prompt).into()
    }
}

impl From<&String> for RunInput {
    fn from(prompt: &String) -> Self {
        prompt.as_str().into()
    }
}

impl From<Journal> for RunInput {
    fn from(journal: Journal) -> Self {
        Self { journal, ..Self::default() }
    }
}
