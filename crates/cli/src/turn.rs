//! One run at the terminal. What the person types steers it. An approval suspends it, the person
//! answers, and it resumes.

use futures::StreamExt;
use lariat_agent_loop::{
    Answer, CancelToken, Error, ErrorKind, Event, Journal, Message, Outcome, Pending, Run,
    RunInput, RunResult,
};

use crate::agent_runtime::AgentRuntime;
use crate::approval::{self, Decision};
use crate::display::Display;
use crate::exit::Result;
use crate::keyboard::{self, Listener};
use crate::signals::Interrupt;
use crate::terminal;

pub(crate) struct Turn<'a> {
    pub(crate) runtime: &'a AgentRuntime,
    pub(crate) display: Display,
    /// Whether to read the keyboard while the run goes on.
    pub(crate) reads_keyboard: bool,
    pub(crate) interrupt: &'a Interrupt,
    /// Cancelled when the process is told to end. Unlike Ctrl-C, that leaves an approval pending.
    pub(crate) termination: &'a CancelToken,
}

impl Turn<'_> {
    /// Runs the journal's open run until it ends, or until the person leaves it suspended.
    pub(crate) async fn take(mut self, mut journal: Journal) -> Result<RunResult> {
        loop {
            let result = self.drive(journal).await?;
            let waiting = result.pending();
            if *result.outcome() != Outcome::Suspended || waiting.is_empty() {
                self.display.finish(&result)?;
                return Ok(result);
            }
            self.display.end_line()?;
            // At a terminal, ask about one call and then resume. The call runs as soon as it is
            // approved, and an answer of "always" covers the calls after it.
            let at_once = if terminal::is_interactive() { 1 } else { usize::MAX };
            journal = result.journal().clone();
            store_queued(&mut journal).await?;
            for pending in waiting.iter().take(at_once) {
                match self.decide(pending).await? {
                    Decision::Answer(answer) => journal.answer(&pending.id, answer)?,
                    Decision::Cancel => self.interrupt.token.cancel(),
                    Decision::Leave => {
                        store_queued(&mut journal).await?;
                        return Ok(result);
                    }
                }
            }
        }
    }

    async fn decide(&self, pending: &Pending) -> Result<Decision> {
        if pending.approval.is_some() && self.runtime.allows(&pending.tool_name) {
            return Ok(Decision::Answer(Answer::Once));
        }
        match self.interrupt.token.until_cancelled(approval::decide(pending)).await {
            Some(decision) => decision,
            None if self.termination.is_cancelled() => Ok(Decision::Leave),
            None => Ok(Decision::Cancel),
        }
    }

    async fn drive(&mut self, journal: Journal) -> Result<RunResult> {
        let input = RunInput::new(journal).cancel_on(&self.interrupt.token);
        let mut run = self.runtime.agent.stream(input);
        let followed = self.follow(&mut run).await;
        if followed.is_err() {
            run.cancel().await;
        }
        followed
    }

    async fn follow(&mut self, run: &mut Run) -> Result<RunResult> {
        let steering = run.steering();
        loop {
            keyboard::send_queued(|text| steering.send(Message::user(text)).is_ok());
            let mut listener = self.reads_keyboard.then(Listener::start);
            let (partial_line, mut held) = loop {
                tokio::select! {
                    biased;
                    text = typing(&mut listener) => break (text, Vec::new()),
                    event = run.next() => match event.ok_or_else(no_result)? {
                        end @ Event::RunEnd(_) => break (String::new(), vec![end]),
                        event => self.display.show(&event)?,
                    }
                }
            };
            let partial_line = match listener {
                Some(listener) => partial_line + &listener.stop().await,
                None => partial_line,
            };
            if !partial_line.trim().is_empty() {
                self.finish_message(partial_line, run, &mut held).await?;
            }
            for event in held {
                match event {
                    Event::RunEnd(result) => return Ok(result),
                    event => self.display.show(&event)?,
                }
            }
        }
    }

    /// Lets the person finish a message. The run goes on, but its events are `held`, so that
    /// neither text nor a question appears in the middle of their line.
    async fn finish_message(
        &mut self,
        partial_line: String,
        run: &mut Run,
        held: &mut Vec<Event>,
    ) -> Result<()> {
        self.display.end_line()?;
        let typing = self.termination.until_cancelled(keyboard::finish_typing(partial_line));
        let (mut typing, mut events) = (std::pin::pin!(typing), run.fuse());
        let finished = loop {
            tokio::select! {
                finished = &mut typing => break finished,
                Some(event) = events.next() => held.push(event),
            }
        };
        if finished.transpose()? == Some(false) {
            self.interrupt.token.cancel();
        }
        Ok(())
    }
}

async fn typing(listener: &mut Option<Listener>) -> String {
    match listener {
        Some(listener) => listener.text().await,
        None => std::future::pending().await,
    }
}

/// Adds the queued messages to a suspended run, so that they are stored while the approval waits.
async fn store_queued(journal: &mut Journal) -> Result<()> {
    let mut messages = Vec::new();
    keyboard::send_queued(|text| {
        messages.push(Message::user(text));
        true
    });
    for message in messages {
        journal.steer(message).await?;
    }
    Ok(())
}

fn no_result() -> Error {
    Error::new(ErrorKind::Truncated, "the run gave no result")
}

/// Prints why the run has no complete answer, if it has none.
pub(crate) fn report(outcome: &Outcome) {
    match outcome {
        Outcome::Completed => {}
        Outcome::Cancelled => terminal::note("cancelled"),
        Outcome::Failed { error, .. } => terminal::error(error),
        // `Conversation::close` prints how to resume it.
        Outcome::Suspended => terminal::warn("a call still waits for approval"),
        other => terminal::warn(other),
    }
}
