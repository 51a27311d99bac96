//! Works out from a conversation which chat to continue, and what to send to it.
//!
//! The server holds the history and the model is stateless, so only provider metadata links one
//! request to the next.

use lariat_provider_core::{
    CallOptions, Content, Error, Message, Metadata, Role, ToolCall, ToolResult, Warning,
};
use uuid::Uuid;

use crate::PROVIDER;
use crate::error::invalid;
use crate::form::is_form_tool;

const SESSION_ID: &str = "sessionId";
const AGENT_SESSION_ID: &str = "agentSessionId";

/// The ids of a chat.
pub(crate) struct Session {
    /// The server's `chat_id`, which the client invents.
    pub(crate) id: String,
    /// The agent program's own id for the conversation. It changes if the server forgets the chat.
    pub(crate) agent_id: Option<String>,
}

impl Session {
    fn new(id: Option<&str>, last: Option<&Message>) -> Self {
        let agent_id =
            last.and_then(|last| metadata_value(last, AGENT_SESSION_ID)).map(str::to_owned);
        Self { id: id.map_or_else(|| Uuid::new_v4().to_string(), str::to_owned), agent_id }
    }

    pub(crate) fn metadata(&self) -> Metadata {
        let mut metadata = Metadata::new().with(PROVIDER, SESSION_ID, &*self.id);
        if let Some(id) = &self.agent_id {
            metadata.insert(PROVIDER, AGENT_SESSION_ID, &**id);
        }
        metadata
    }
}

/// What one request does.
pub(crate) struct Turn<'a> {
    pub(crate) session: Session,
    /// The newest user message.
    pub(crate) user: Option<&'a Message>,
    /// The call that the chat is paused on, with its result, if this is a resume.
    pub(crate) answer: Option<(&'a ToolCall, &'a ToolResult)>,
}

pub(crate) fn next_turn<'a>(
    call: &'a CallOptions,
    warnings: &mut Vec<Warning>,
) -> Result<Turn<'a>, Error> {
    let named = named_session(call, warnings)?;
    let turns: Vec<_> =
        call.prompt.iter().filter(|message| message.role() != Role::System).collect();
    let user_at = turns.iter().rposition(|message| message.role() == Role::User);
    let user = user_at.map(|at| turns[at]);
    if let Some((caller, answer)) = trailing_answer(&turns)
        && let Some(id) = session_of(caller).or(named)
    {
        return Ok(Turn {
            session: Session::new(Some(id), Some(caller)),
            user,
            answer: Some(answer),
        });
    }
    let last_at = last_message_of_chat(&turns, named);
    let last = last_at.map(|at| turns[at]);
    let pending = last.and_then(pending_call);
    if user_at <= last_at {
        return Err(invalid(match pending {
            Some(call) => format!(
                "the Giselle chat is paused on the call '{}'; add its result",
                call.tool_call_id
            ),
            None => "Giselle needs a user message that it has not yet answered; add one".to_owned(),
        }));
    }
    if let Some(call) = pending {
        // No route cancels a pause, and the chat refuses every other message.
        warnings.push(Warning::other(format!(
            "the Giselle chat was left paused on {}, so this message starts a new chat, which knows nothing of the earlier ones",
            call.tool_name
        )));
        return Ok(Turn { session: Session::new(None, None), user, answer: None });
    }
    // Messages whose run failed are not sent again either: the agent may have acted on them.
    let unsent = turns.len() - last_at.map_or(0, |at| at + 1) - 1;
    if unsent > 0 {
        warnings.push(Warning::unsupported(
            "history",
            format!("Giselle takes only the newest user message, so {unsent} more that this chat has not answered stayed behind"),
        ));
    }
    let id = last.and_then(session_of).or(named).or_else(|| proposed_session(&turns));
    Ok(Turn { session: Session::new(id, last), user, answer: None })
}

/// The session id on the first user message that has one. It identifies a chat in which every turn
/// was stopped before the agent had written anything.
fn proposed_session<'a>(turns: &[&'a Message]) -> Option<&'a str> {
    let mut questions = turns.iter().filter(|message| message.role() == Role::User);
    questions.find_map(|message| message.provider_options().get_str(PROVIDER, SESSION_ID))
}

fn named_session<'a>(
    call: &'a CallOptions,
    warnings: &mut Vec<Warning>,
) -> Result<Option<&'a str>, Error> {
    let keys =
        call.provider_options.provider(PROVIDER).into_iter().flat_map(|options| options.keys());
    warnings.extend(keys.filter(|key| *key != SESSION_ID).map(|key| {
        Warning::unsupported(
            format!("providerOptions.giselle.{key}"),
            "the only option is `sessionId`",
        )
    }));
    let named = call.provider_options.get(PROVIDER, SESSION_ID).filter(|id| !id.is_null());
    named
        .map(|id| {
            id.as_str().map(str::trim).filter(|id| !id.is_empty()).ok_or_else(|| {
                invalid("providerOptions.giselle.sessionId must be a string that is not empty; leave it out to start a new chat")
            })
        })
        .transpose()
}

/// The result that the conversation ends in, if it is a form tool's, with the message that asked.
fn trailing_answer<'a>(
    turns: &[&'a Message],
) -> Option<(&'a Message, (&'a ToolCall, &'a ToolResult))> {
    let at = turns.iter().rposition(|message| message.role() != Role::Tool)?;
    let call = pending_call(turns[at])?;
    let mut results = turns[at + 1..].iter().flat_map(|message| message.tool_results());
    let result = results.find(|result| result.tool_call_id == call.tool_call_id)?;
    Some((turns[at], (call, result)))
}

/// The index of the agent's last message in the chat to continue.
fn last_message_of_chat(turns: &[&Message], named: Option<&str>) -> Option<usize> {
    let latest = turns.iter().rposition(|message| session_of(message).is_some());
    if named.is_none() {
        return latest;
    }
    let at = turns.iter().rposition(|message| session_of(message) == named)?;
    // If the named chat was left paused, a new chat has replaced it. Continue that one, since a
    // caller may set the same `sessionId` on every call.
    if pending_call(turns[at]).is_some() { latest } else { Some(at) }
}

fn pending_call(message: &Message) -> Option<&ToolCall> {
    message.tool_calls().find(|call| is_form_tool(&call.tool_name))
}

fn session_of(message: &Message) -> Option<&str> {
    metadata_value(message, SESSION_ID)
}

/// Reads a key of Giselle's metadata from an assistant message. It also looks at text and tool
/// calls, because chat UIs send back only the metadata of parts.
fn metadata_value<'a>(message: &'a Message, key: &str) -> Option<&'a str> {
    let of_parts = message.content().iter().filter_map(|content| match content {
        Content::Text(text) => Some(&text.provider_options),
        Content::ToolCall(call) => Some(&call.provider_options),
        _ => None,
    });
    let mut places = std::iter::once(message.provider_options()).chain(of_parts);
    places
        .find_map(|options| options.get_str(PROVIDER, key))
        .filter(|_| message.role() == Role::Assistant)
}
