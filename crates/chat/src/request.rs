use lariat_agent_loop::RunInput;
use lariat_agent_loop::provider_core::{Content, Role};

use crate::{CancelToken, Choice, Error, File, Message, invalid};

/// The session of a request. A tool reads it with `context.value::<SessionId>()`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SessionId(String);

impl SessionId {
    /// The id.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// One message to answer.
#[derive(Debug)]
#[must_use]
pub struct ChatRequest {
    pub(crate) session_id: String,
    pub(crate) choice: Choice,
    pub(crate) cancel: CancelToken,
    text: String,
    files: Vec<File>,
    history: Vec<Message>,
    /// Holds the values for tools. The messages are added to it in `into_input`.
    input: RunInput,
}

impl ChatRequest {
    /// A message with no history.
    pub fn new(session_id: impl Into<String>, choice: Choice, message: impl Into<String>) -> Self {
        Self {
            session_id: session_id.into(),
            choice,
            cancel: CancelToken::new(),
            text: message.into(),
            files: Vec::new(),
            history: Vec::new(),
            input: RunInput::default(),
        }
    }

    /// Adds earlier messages, oldest first. Only the user's and the assistant's are kept, without
    /// tool calls, so a history cannot bring instructions or results of its own.
    pub fn history(mut self, messages: impl IntoIterator<Item = Message>) -> Self {
        self.history.extend(messages.into_iter().filter_map(without_tool_calls));
        self
    }

    /// Attaches a file to the message.
    pub fn file(mut self, file: File) -> Self {
        self.files.push(file);
        self
    }

    /// Gives the agent's tools a value, one of each type.
    pub fn value<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.input = self.input.value(value);
        self
    }

    /// Ends the reply, with the text so far, when `token` is cancelled.
    pub fn cancel_on(mut self, token: &CancelToken) -> Self {
        self.cancel = token.child();
        self
    }

    pub(crate) fn into_input(self) -> Result<RunInput, Error> {
        let text = match &self.choice.command {
            _ if !self.text.trim().is_empty() => Some(self.text),
            // Providers refuse an empty message, and a command may be all that the user typed.
            Some(command) => Some(format!("/{command}")),
            None if self.files.is_empty() => return Err(invalid("The message is empty")),
            None => None,
        };
        let files = self.files.into_iter().map(Content::from);
        let message = Message::new(Role::User, text.map(Content::from).into_iter().chain(files));
        let input = self.input.history(self.history.into_iter().chain([message]));
        Ok(input.value(SessionId(self.session_id)).cancel_on(&self.cancel))
    }
}

/// A user's or assistant's message without its tool calls and results. `None` for other roles, and
/// if no text or file is left.
fn without_tool_calls(message: Message) -> Option<Message> {
    let is_text_or_file = |content: &Content| match content {
        Content::Text(piece) => !piece.text.trim().is_empty(),
        other => matches!(other, Content::File(_)),
    };
    let (role, content) = (message.role(), message.content());
    if !matches!(role, Role::User | Role::Assistant) || !content.iter().any(is_text_or_file) {
        return None;
    }
    let is_plain = |piece: &Content| {
        matches!(piece, Content::Text(_) | Content::File(_) | Content::Reasoning(_))
    };
    if content.iter().all(is_plain) {
        return Some(message);
    }
    // Providers tie reasoning and metadata to the tool calls, so those are dropped too.
    Some(Message::new(role, content.iter().filter(|piece| is_text_or_file(piece)).cloned()))
}
