//! The sleeps and expiries of a suspended run.
//!
//! The times at which they are due are kept in the journal, and the workflow's timer only says
//! when to look. So they survive the loss of a workflow, and a timer that fires early does no harm.

use std::collections::BTreeMap;
use std::time::Duration;

use lariat_agent_loop::{Answer, Error, Journal, Pending, ToolOutput};

use crate::assignment::{Assignment, millis, now_ms, read_note, until, write_note};
use crate::sleep;

const NOTE: &str = "lariat.timers";

/// When each pending call is due, by its id, in Unix milliseconds.
type Timers = BTreeMap<String, u64>;

/// Starts a timer for each pending call that needs one, and answers the calls that are due.
/// Returns the time until the next is due.
pub(crate) fn settle(
    journal: &mut Journal,
    assignment: &Assignment,
) -> Result<Option<Duration>, Error> {
    let (known, now) = (read_note::<Timers>(journal, NOTE).unwrap_or_default(), now_ms());
    let is_steered = !journal.waiting_messages().is_empty();
    let mut running = Timers::new();
    for pending in journal.pending() {
        let expiry = assignment.approval_expiry_ms.filter(|_| pending.approval.is_some());
        let Some(length) = sleep::length(&pending).map(millis).or(expiry) else {
            continue;
        };
        let due = known.get(&pending.id).copied().unwrap_or(now.saturating_add(length));
        match answer(&pending, due.saturating_sub(now), is_steered) {
            Some(answer) => journal.answer(&pending.id, answer)?,
            None => drop(running.insert(pending.id, due)),
        }
    }
    if running.keys().any(|id| !known.contains_key(id)) {
        write_note(journal, NOTE, &running)?;
    }
    Ok(running.into_values().min().map(until))
}

fn answer(pending: &Pending, left_ms: u64, is_steered: bool) -> Option<Answer> {
    let result = |text: String| Some(Answer::Result(ToolOutput::text(text)));
    match (sleep::is_sleep(pending), left_ms) {
        (false, 0) => Some(Answer::deny("Nobody answered the request for approval in time.")),
        (true, 0) => result("The time has passed.".to_owned()),
        // A sub-agent is not given the message, so it would only go back to sleep.
        (true, _) if is_steered && pending.path.is_empty() => {
            result(format!("A message woke you with {} seconds left.", left_ms.div_ceil(1000)))
        }
        _ => None,
    }
}

/// Whether the call's timer has expired, even if no worker has acted on that yet.
pub(crate) fn is_due(journal: &Journal, id: &str) -> bool {
    read_note::<Timers>(journal, NOTE)
        .and_then(|it| it.get(id).copied())
        .is_some_and(|due| due <= now_ms())
}
