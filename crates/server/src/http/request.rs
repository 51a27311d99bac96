//! Reads request bodies. Of a posted history, only the last message is parsed.

use std::collections::HashSet;
use std::time::Duration;

use axum::extract::Request;
use axum::http::{StatusCode, header};
use futures::StreamExt;
use lariat_agent_loop::Answer;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::{for_each, parse, parse_body};
use super::message::{self, UiMessage, approval_answer};
use crate::choice::Choice;
use crate::problem::Problem;
use crate::runs::{Action, Question};

const MAX_ID: usize = 200;
const BODY_IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// Reads a JSON body of at most `limit` bytes.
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
    while let Some(piece) =
        tokio::time::timeout(BODY_IDLE_TIMEOUT, pieces.next()).await.map_err(stalled)?
    {
        let piece =
            piece.map_err(|why| Problem::bad_request(format!("the body broke off: {why}")))?;
        if body.len() + piece.len() > limit {
            return Err(too_large());
        }
        body.extend_from_slice(&piece);
    }
    Ok(body)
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
    #[serde(borrow)]
    messages: Option<&'a RawValue>,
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
    let body: ChatBody<'_> = parse_body("the request", json)?;
    let mut last = body.message;
    if let Some(messages) = body.messages {
        for_each("`messages`", messages, |message| {
            last = Some(message);
            Ok(())
        })?;
    }
    let last = last.ok_or_else(|| Problem::bad_request("`messages` is empty; send a message"))?;
    let last: UiMessage<'_> = parse("the last message", last.get())?;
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
                if offers_choice { parse_body("the request", json)? } else { Choice::default() };
            let (message, notes) = last.question()?;
            let random_id = || uuid::Uuid::new_v4().to_string();
            let id = id("a message's id", last.id.unwrap_or_else(random_id))?;
            Post::Question(Question { id, message, notes, choice, action })
        }
        "assistant" if body.trigger != Some(Trigger::RegenerateMessage) => {
            let (answers, calls) = last.answers()?;
            Post::Answers { run_id: last.id.unwrap_or_default(), answers, calls }
        }
        _ => {
            let message =
                "the last message must be the user's, or the assistant's with answers to its calls";
            return Err(Problem::bad_request(message));
        }
    };
    Ok((id("a conversation's id", body.id)?, post))
}

/// The body of the route that answers one approval: the answer, and the approval's digest.
pub(super) fn approval(json: &[u8]) -> Result<(Answer, Option<String>), Problem> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object with `approved` or `input`")]
    struct Body<'a> {
        approved: Option<bool>,
        reason: Option<String>,
        digest: Option<String>,
        #[serde(borrow)]
        input: Option<&'a RawValue>,
    }
    match parse_body("the answer", json)? {
        Body { approved: Some(approved), reason, input: None, digest } => {
            Ok((approval_answer(approved, reason), digest))
        }
        Body { approved: None, reason: None, input: Some(input), digest } => {
            Ok((message::changed_input(input)?, digest))
        }
        _ => Err(Problem::bad_request(
            "send either `approved`, or `input` alone; changed arguments ask for approval again",
        )),
    }
}
