//! Reads what a client sends. Of its history only the last message is looked at.

use std::collections::HashSet;
use std::time::Duration;

use axum::extract::Request;
use axum::http::{StatusCode, header};
use futures::StreamExt;
use lariat_agent_loop::provider_core::{Content, FileData, Role};
use lariat_agent_loop::{Answer, File, Message, ToolOutput};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::agents::Choice;
use crate::notes;
use crate::problem::Problem;
use crate::runs::{Action, Question};

const MAX_ID: usize = 200;
const STALL: Duration = Duration::from_secs(30);

/// The bytes of a JSON body.
pub(super) async fn body(request: Request, limit: usize) -> Result<Vec<u8>, Problem> {
    let (head, body) = request.into_parts();
    let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    let media_type = header(header::CONTENT_TYPE).and_then(|value| value.split(';').next());
    if !media_type.is_some_and(|it| it.trim().eq_ignore_ascii_case("application/json")) {
        let message = "send JSON, with `Content-Type: application/json`";
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    }
    let too_large = || {
        let message = format!(
            "the body is over the limit of {limit} bytes; send only the last message, or smaller files"
        );
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if header(header::CONTENT_LENGTH).and_then(|it| it.parse().ok()) > Some(limit as u64) {
        return Err(too_large());
    }
    let (mut pieces, mut body) = (body.into_data_stream(), Vec::new());
    let stalled = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body stopped arriving");
    while let Some(piece) = tokio::time::timeout(STALL, pieces.next()).await.map_err(stalled)? {
        let piece =
            piece.map_err(|why| Problem::bad_request(format!("the body broke off: {why}")))?;
        if body.len() + piece.len() > limit {
            return Err(too_large());
        }
        body.extend_from_slice(&piece);
    }
    Ok(body)
}

fn parse<'a, T: Deserialize<'a>>(what: &str, json: &'a [u8]) -> Result<T, Problem> {
    serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json))
        .map_err(|why| Problem::bad_request(format!("{what} is malformed: {why}")))
}

pub(crate) fn id(what: &str, id: String) -> Result<String, Problem> {
    match id.len() {
        1..=MAX_ID => Ok(id),
        _ => Err(Problem::bad_request(format!("{what} must have 1 to {MAX_ID} bytes"))),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with `id` and `messages`")]
struct ChatBody<'a> {
    id: String,
    #[serde(borrow, default)]
    messages: Vec<&'a RawValue>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    trigger: Option<Trigger>,
    message_id: Option<String>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Trigger {
    SubmitMessage,
    RegenerateMessage,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `role` and `parts`")]
struct UiMessage {
    id: Option<String>,
    role: String,
    parts: Vec<Value>,
    metadata: Option<Value>,
}

pub(super) enum Post {
    Question(Question),
    /// The assistant's message, sent back with answers in it.
    Answers {
        run_id: String,
        answers: Vec<(String, Answer)>,
        calls: HashSet<String>,
    },
}

/// The conversation's id, and what is posted to it.
pub(super) fn post(json: &[u8], offers_choice: bool) -> Result<(String, Post), Problem> {
    let body: ChatBody<'_> = parse("the request", json)?;
    let last = body.messages.last().copied().or(body.message);
    let last = last.ok_or_else(|| Problem::bad_request("`messages` is empty; send a message"))?;
    let last: UiMessage = parse("the last message", last.get().as_bytes())?;
    let action = match body.trigger {
        Some(Trigger::RegenerateMessage) if body.message_id.is_none() && body.message.is_none() => {
            Action::RegenerateLast
        }
        Some(Trigger::RegenerateMessage) => Action::Regenerate,
        _ if body.message_id.is_some() && body.message_id == last.id => Action::Edit,
        _ => Action::Send,
    };
    let post = match &*last.role {
        "user" => {
            let choice =
                if offers_choice { parse("the request", json)? } else { Choice::default() };
            Post::Question(question(last, action, choice)?)
        }
        "assistant" if body.trigger != Some(Trigger::RegenerateMessage) => answers(last),
        _ => {
            let message =
                "the last message must be the user's, or the assistant's with answers to its calls";
            return Err(Problem::bad_request(message));
        }
    };
    Ok((id("a conversation's id", body.id)?, post))
}

fn question(last: UiMessage, action: Action, choice: Choice) -> Result<Question, Problem> {
    let (mut content, mut data_parts) = (Vec::new(), Vec::new());
    for part in last.parts {
        match part["type"].as_str().unwrap_or_default() {
            "text" => match field(&part, "text")? {
                blank if blank.trim().is_empty() => {}
                text => content.push(Content::from(text)),
            },
            "file" => content.push(file(&part)?.into()),
            kind if kind.starts_with("data-") => data_parts.push(part),
            _ => {
                let message = "a user's message takes only parts of type text, file and data-*";
                return Err(Problem::bad_request(message));
            }
        }
    }
    if content.is_empty() {
        return Err(Problem::bad_request("the message is empty; send text or a file"));
    }
    let id = id("a message's id", last.id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string()))?;
    let message = Message::new(Role::User, content);
    let mut notes = Vec::from_iter(last.metadata.map(|metadata| (notes::METADATA, metadata)));
    if !data_parts.is_empty() {
        notes.push((notes::DATA_PARTS, data_parts.into()));
    }
    Ok(Question { id, message, notes, choice, action })
}

fn file(part: &Value) -> Result<File, Problem> {
    let url = field(part, "url")?;
    let mut file = File::new(field(part, "mediaType")?, url);
    file.filename = part["filename"].as_str().map(str::to_owned);
    let scheme = url.trim_start().split_once(':').unwrap_or_default().0.to_ascii_lowercase();
    match (&file.data, &*scheme) {
        (FileData::Url(_), "http" | "https") => Ok(file),
        (FileData::Base64(_), "data") => Ok(file.to_bytes().map(|_| file)?),
        _ => Err(Problem::bad_request("a file's url must be http, https or a base64 data: URL")),
    }
}

fn field<'a>(part: &'a Value, name: &str) -> Result<&'a str, Problem> {
    let missing =
        || Problem::bad_request(format!("a part of the message needs `{name}`, a string"));
    part[name].as_str().ok_or_else(missing)
}

/// A call's name and input are never read from here: those that run are the stored ones.
fn answers(last: UiMessage) -> Post {
    let answer = |part: &Value| {
        let (call, approval) = (&part["toolCallId"], &part["approval"]);
        let (id, answer) = match part["state"].as_str()? {
            "approval-responded" => {
                let reason = approval["reason"].as_str().map(str::to_owned);
                (&approval["id"], verdict(approval["approved"].as_bool()?, reason))
            }
            "output-available" => match &part["output"] {
                Value::String(text) => (call, Answer::Result(ToolOutput::text(text))),
                json => (call, Answer::Result(ToolOutput::json(json.clone()))),
            },
            "output-error" => {
                let text = part["errorText"].as_str().unwrap_or("The tool failed.");
                (call, Answer::Result(ToolOutput::error_text(text)))
            }
            _ => return None,
        };
        Some((id.as_str()?.to_owned(), answer))
    };
    let calls = last.parts.iter().filter_map(|part| part["toolCallId"].as_str());
    Post::Answers {
        answers: last.parts.iter().filter_map(answer).collect(),
        calls: calls.map(str::to_owned).collect(),
        run_id: last.id.unwrap_or_default(),
    }
}

/// There is no "always": an agent's trust is shared by all callers.
fn verdict(approved: bool, reason: Option<String>) -> Answer {
    if approved { Answer::Once } else { Answer::Deny(reason) }
}

/// The body of the route that answers one approval.
pub(super) fn approval(json: &[u8]) -> Result<Answer, Problem> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object with `approved` or `input`")]
    struct Body {
        approved: Option<bool>,
        reason: Option<String>,
        input: Option<Value>,
    }
    match parse("the answer", json)? {
        Body { approved: Some(approved), reason, input: None } => Ok(verdict(approved, reason)),
        Body { approved: None, reason: None, input: Some(input) } => Ok(Answer::Modify(input)),
        _ => Err(Problem::bad_request(
            "send either `approved`, or `input` alone; changed arguments ask for approval again",
        )),
    }
}
