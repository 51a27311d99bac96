//! The summary that is stored with each append.

use lariat_provider_core::{Content, Role};

use super::entry::Entry;
use super::state::State;
use crate::extension::{DRIVER_NOTE, Status, Summary};
use crate::{Message, Outcome, Pending, RunRecord};

const TITLE_CHARS: usize = 80;

/// The summary of `state` once `more` is added, which may hold steering messages or an ending.
pub(super) fn after(state: &State, more: &[Entry]) -> Summary {
    let run = state.runs.last();
    let ending = more.iter().find_map(|entry| match entry {
        Entry::Ended(outcome) => Some(outcome),
        _ => None,
    });
    let (status, pending) = match run.map(|run| ending.or(run.outcome())) {
        Some(None) => (Status::Running, Vec::new()),
        Some(Some(Outcome::Suspended)) => match state.waiting() {
            answered if answered.is_empty() => (Status::Running, answered),
            pending => (Status::Suspended, pending),
        },
        _ => (Status::Idle, Vec::new()),
    };
    let approvals: Vec<&Pending> =
        pending.iter().map(|it| &it.pending).filter(|it| it.approval.is_some()).collect();
    let driver = run.and_then(|run| run.note(DRIVER_NOTE)?.as_str());
    Summary {
        status,
        title: state.runs.first().filter(|_| state.unread == 0).map(title),
        approvals: serde_json::to_string(&approvals).ok().filter(|_| !approvals.is_empty()),
        driver: driver.filter(|_| status == Status::Running).map(str::to_owned),
    }
}

/// The start of the user's first text on one line, or else the name of the first attachment.
fn title(run: &RunRecord) -> String {
    let contents = || {
        let from_user = run.input().iter().filter(|message| message.role() == Role::User);
        from_user.flat_map(Message::content)
    };
    let text = contents().find_map(|content| match content {
        Content::Text(piece) => Some(&*piece.text),
        _ => None,
    });
    let name = contents().find_map(|content| match content {
        Content::File(file) => file.filename.as_deref(),
        _ => None,
    });
    let mut title = String::new();
    let characters = text.or(name).unwrap_or_default().trim_start().chars();
    for character in characters.take(TITLE_CHARS) {
        if !character.is_whitespace() && !character.is_control() {
            title.push(character);
        } else if !title.ends_with(' ') {
            title.push(' ');
        }
    }
    title.trim().to_owned()
}
