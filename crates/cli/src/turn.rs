//! One run at the terminal. An approval suspends it, the person answers, and it resumes.

use lariat_agent_loop::{
    Agent, CancelToken, Error, ErrorKind, Event, Journal, Outcome, RunInput, RunResult,
};

use crate::display::Display;
use crate::exit::Result;
use crate::{approval, terminal};

pub(crate) async fn take(
    agent: &Agent,
    mut journal: Journal,
    display: &mut Display,
    cancel: &CancelToken,
) -> Result<RunResult> {
    loop {
        let result = show(agent, journal, display, cancel).await?;
        if *result.outcome() != Outcome::Suspended {
            display.finish(&result)?;
            return Ok(result);
        }
        display.end_line()?;
        // A person is asked one at a time: each call runs once it is approved, and "always" covers those after it.
        let at_once = if terminal::is_interactive() { 1 } else { usize::MAX };
        let waiting: Vec<_> = result.pending().into_iter().take(at_once).collect();
        if waiting.is_empty() {
            return Ok(result);
        }
        journal = result.into_journal();
        for pending in waiting {
            match cancel.until_cancelled(approval::answer(&pending)).await.transpose()?.flatten() {
                Some(answer) => journal.answer(&pending.id, answer)?,
                None => cancel.cancel(),
            }
        }
    }
}

async fn show(
    agent: &Agent,
    journal: Journal,
    display: &mut Display,
    cancel: &CancelToken,
) -> Result<RunResult> {
    let mut run = agent.stream(RunInput::new(journal).cancel_on(cancel));
    while let Some(event) = run.next().await {
        if let Event::RunEnd(result) = event {
            return Ok(result);
        }
        if let Err(failure) = display.show(&event) {
            run.cancel().await;
            return Err(failure);
        }
    }
    Err(Error::new(ErrorKind::Truncated, "the run gave no result").into())
}

/// Says why there is no answer, or no whole one.
pub(crate) fn report(outcome: &Outcome) {
    match outcome {
        Outcome::Completed => {}
        Outcome::Cancelled => terminal::note("cancelled"),
        Outcome::Failed { error, .. } => terminal::error(error),
        other => terminal::warn(other),
    }
}
