//! Maps Giselle's failures to errors that say what to do next.

use lariat_provider_core::{Error, ErrorKind};
use lariat_provider_http::Failure;
use lariat_provider_http::backend::says_prompt_is_too_long;

use crate::form::DEADLINE;

pub(crate) const MAY_HAVE_ACTED: &str =
    "the agent may already have acted, so check what it did before you ask again";

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidRequest, message)
}

/// Reads a failure of `/run`, the only route with side effects.
pub(crate) fn read_run(failure: &Failure<'_>) -> Error {
    read_any(failure, true)
}

pub(crate) fn read(failure: &Failure<'_>) -> Error {
    read_any(failure, false)
}

fn read_any(failure: &Failure<'_>, is_run: bool) -> Error {
    let text = failure.message();
    let advise = |kind, advice: &str| failure.error_with_advice(kind, &text, advice);
    match (failure.status(), failure.json()["errorCode"].as_str()) {
        _ if text.starts_with("Pending request was not found") => advise(
            ErrorKind::Timeout,
            &format!(
                "the tool's result came too late, since the agent waits only {} seconds for one, and this chat cannot go on; send a new message, which starts a new chat",
                DEADLINE.as_secs()
            ),
        ),
        _ if text.starts_with("Missing tool result") => advise(
            ErrorKind::InvalidRequest,
            "this chat is paused on that call and takes nothing else; answer it, or leave out `sessionId` to start a new chat",
        ),
        _ if says_prompt_is_too_long(failure, &text) => advise(
            ErrorKind::ContextOverflow,
            "send a shorter message or, since the server holds the history, start a new chat",
        ),
        (_, Some("FILE_ERROR")) => advise(
            failure.kind(),
            "check the path; a chat and its files last one hour after its last run",
        ),
        (_, Some("INVALID_REQUEST")) => {
            advise(failure.kind(), "check the agent type and the snapshot id")
        }
        (None | Some(500..), _) if is_run => advise(failure.kind(), MAY_HAVE_ACTED),
        _ => failure.error(failure.kind(), &text),
    }
}

/// The error for an agent or sandbox that failed with the message `text`.
pub(crate) fn failed_run(text: &str) -> Error {
    let quoted = text.trim().trim_end_matches('.');
    Error::new(ErrorKind::Server, format!("the Giselle run failed: {quoted}; {MAY_HAVE_ACTED}"))
        .with_provider_message(text)
}

pub(crate) fn restarted() -> Error {
    Error::new(
        ErrorKind::Conflict,
        "Giselle took the tool's result as the start of a new chat, so the run was stopped: the chat has expired, or the request reached another server instance; send the message again to start over",
    )
}
