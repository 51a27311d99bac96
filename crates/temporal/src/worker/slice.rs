//! Runs one slice of a conversation, and reports to the workflow what should happen next. A slice
//! is the steps that one activity takes before the run goes back to the queue.

use std::collections::BTreeSet;
use std::time::Duration;

use lariat_agent_loop::provider_core::Values;
use lariat_agent_loop::{
    Agent, CancelToken, Error, ErrorKind, Event, Journal, Outcome, Pending, RunInfo, RunInput,
    RunResult,
};
use lariat_cluster::{Node, Status, Turn, clear_driver};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::Worker;
use crate::assignment::{Assignment, millis, missed_deadline, read_note, write_note};
use crate::errors::invalid;
use crate::workflow::{Next, Report};
use crate::{sleep, timers};

/// How long a failed append is retried before the step's result is dropped.
const STORE_RETRY_TIME: Duration = Duration::from_secs(3600);
/// A suspended run is checked at least this often, in case a caller cancelled it and died before
/// waking the workflow.
const LONGEST_WAIT: Duration = Duration::from_secs(7 * 24 * 3600);
/// During a rollout another worker may have the agent, so a new run is not failed at once.
const ATTEMPTS_TO_FIND_AGENT: u32 = 6;
const MOST_INTERRUPTIONS: u32 = 20;
const INTERRUPTIONS_NOTE: &str = "lariat.interruptions";
const MOST_AWAITED_NAMES: usize = 10;

pub(super) struct Slice<'a> {
    pub(super) worker: &'a Worker,
    pub(super) node: &'a Node,
    pub(super) key: &'a str,
    /// Temporal's count of its attempts at this slice, from 1.
    pub(super) attempt: u32,
    pub(super) pause: &'a CancelToken,
}

/// Why Temporal must try the slice again.
pub(super) enum Setback {
    Error(Error),
    NoSuchAgent(Error),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// How many drivers in a row have left the run without finishing a request.
#[derive(Default, Serialize, Deserialize)]
struct Interruptions {
    count: u32,
    /// How many model requests the run had finished at the last interruption.
    requests: usize,
}

impl Slice<'_> {
    pub(super) async fn advance(&self) -> Result<Report, Setback> {
        let mut journal =
            Journal::open_recent(self.worker.client.store().clone(), self.key).await?;
        // Temporal may have timed out a worker that is alive and still running a tool, so wait for
        // it.
        let waiting = self.pause.until_cancelled(self.node.wait_for_driver(&mut journal));
        let Some(was_abandoned) = waiting.await.transpose()? else {
            return Ok(Report { agent: None, next: Next::Advance });
        };
        let Some(assignment) = Assignment::of(&journal) else {
            return Ok(Report { agent: None, next: ending(None) });
        };
        if was_abandoned {
            count_interruption(&mut journal)?;
        }
        let agent = Some(assignment.agent.clone());
        if let Some(next) = self.settle(&mut journal, &assignment).await? {
            return Ok(Report { agent, next });
        }
        let next = match self.drive(journal, &assignment).await? {
            Some(mut journal) => self.settle(&mut journal, &assignment).await?,
            None => None,
        };
        Ok(Report { agent, next: next.unwrap_or(Next::Advance) })
    }

    /// Applies the timers that are due. Returns what comes next, unless the run needs a driver.
    async fn settle(
        &self,
        journal: &mut Journal,
        assignment: &Assignment,
    ) -> Result<Option<Next>, Error> {
        if assignment.is_overdue() {
            journal.fail(missed_deadline())?;
        }
        let next_timer = timers::settle(journal, assignment)?;
        if journal.status() == Status::Running {
            clear_driver(journal)?;
        }
        journal.save().await?;
        Ok(match journal.status() {
            Status::Idle => Some(ending(journal.runs().last().and_then(|run| run.outcome()))),
            _ if assignment.task_queue != self.worker.client.task_queue() => {
                Some(Next::Move { task_queue: assignment.task_queue.clone() })
            }
            Status::Suspended => {
                let waits = [next_timer, assignment.time_left()].into_iter().flatten();
                let millis = millis(waits.fold(LONGEST_WAIT, Duration::min)).max(1);
                Some(Next::Wait { millis, awaiting: awaited(&journal.pending()) })
            }
            _ => None,
        })
    }

    /// Runs the agent for one slice. Returns the journal, or `None` if it may differ from what is
    /// stored.
    async fn drive(
        &self,
        mut journal: Journal,
        assignment: &Assignment,
    ) -> Result<Option<Journal>, Setback> {
        let (agent, values) = match self.equip(&journal, &assignment.agent).await? {
            Ok(equipment) => equipment,
            Err(error) => return Ok(Some(journal.fail(error).map(|()| journal)?)),
        };
        let turn = self.node.turn();
        turn.sign_as_worker(&mut journal)?;
        agent.note_output(&mut journal)?;
        journal.save().await?;
        let mut input = RunInput::new(journal)
            .values(&values)
            .conversation_id(self.key)
            .cancel_on(turn.stop_requested())
            .pause_on(self.pause)
            .store_retry_time(STORE_RETRY_TIME);
        if let Some(left) = assignment.time_left() {
            input = input.fail_after(left, missed_deadline());
        }
        let Some(result) = self.relay(agent, input, &turn).await else {
            return Ok(None);
        };
        match result.outcome() {
            // The failure may not have been stored, so let the next slice read the journal again.
            Outcome::Failed { error, .. } => {
                tracing::warn!(%error, key = self.key, "a run failed");
                Ok(None)
            }
            Outcome::Paused => {
                // Clear the driver while the turn is still held, so that no other worker counts the
                // run as orphaned.
                let mut journal = result.into_journal();
                clear_driver(&mut journal)?;
                journal.save().await?;
                Ok(Some(journal))
            }
            _ => Ok(Some(result.into_journal())),
        }
    }

    /// Finds the run's agent and values. The inner error fails the run, and the outer one makes
    /// Temporal retry the slice.
    async fn equip(
        &self,
        journal: &Journal,
        name: &str,
    ) -> Result<Result<(&Agent, Values), Error>, Setback> {
        let run = journal.runs().last().ok_or_else(|| invalid("the journal has no run"))?;
        let Some(agent) = self.worker.agents.get(name) else {
            let names: Vec<_> = self.worker.agents.keys().map(String::as_str).collect();
            let error = invalid(format!(
                "the worker has no agent named '{name}'; it has {}",
                names.join(", ")
            ));
            // A run that has done work waits for its agent to be deployed again.
            let gives_up = run.steps().is_empty() && self.attempt >= ATTEMPTS_TO_FIND_AGENT;
            return if gives_up { Ok(Err(error)) } else { Err(Setback::NoSuchAgent(error)) };
        };
        #[cfg(feature = "server")]
        let mut values = crate::server::values_of(self.key);
        #[cfg(not(feature = "server"))]
        let mut values = Values::default();
        if let Some(supply) = &self.worker.values {
            let info = RunInfo::new(run.id().to_owned(), Some(self.key.to_owned()), values.clone());
            match supply(info).await {
                Ok(supplied) => values.merge(&supplied),
                Err(error) if error.is_retryable() => return Err(error.into()),
                Err(error) => return Ok(Err(error)),
            }
        }
        Ok(Ok((agent, values)))
    }

    /// Runs the agent, and passes its events to whoever follows the run.
    async fn relay(&self, agent: &Agent, input: RunInput, turn: &Turn) -> Option<RunResult> {
        let (began, mut run) = (Instant::now(), agent.stream(input));
        while let Some(event) = run.next().await {
            turn.publish(&event);
            if let Event::RunEnd(result) = event {
                return Some(result);
            }
            // Check the time only at the end of a step, so that even a very short slice makes
            // progress.
            if ends_step(&event) && began.elapsed() >= self.worker.slice && !agent.has_timeout() {
                self.pause.cancel();
            }
        }
        None
    }
}

fn ends_step(event: &Event) -> bool {
    match event {
        Event::Child { event, .. } => ends_step(event),
        _ => matches!(event, Event::StepEnd { .. }),
    }
}

/// Fails a run that keeps taking its workers down, as one that exhausts their memory does.
fn count_interruption(journal: &mut Journal) -> Result<(), Error> {
    let requests = journal.runs().last().map_or(0, |run| run.attempts().len());
    let earlier = read_note::<Interruptions>(journal, INTERRUPTIONS_NOTE);
    let count = earlier.filter(|it| it.requests == requests).map_or(0, |it| it.count) + 1;
    if count < MOST_INTERRUPTIONS {
        return write_note(journal, INTERRUPTIONS_NOTE, &Interruptions { count, requests });
    }
    let message =
        format!("the run was interrupted {count} times in one step; see the workers' logs");
    journal.fail(Error::new(ErrorKind::Server, message).with_retryable(false))
}

fn ending(outcome: Option<&Outcome>) -> Next {
    let (status, error) = match outcome {
        Some(Outcome::Completed) => ("completed", None),
        Some(Outcome::Cancelled) => ("cancelled", None),
        Some(Outcome::Failed { error, .. }) => ("failed", Some(error)),
        Some(_) => ("stopped", None),
        None => ("idle", None),
    };
    let error_kind = error.map(|error| error.kind().as_str().to_owned());
    Next::End { status: status.to_owned(), error_kind }
}

/// Describes the pending calls for Temporal's UI. It names the tools, and never their arguments.
fn awaited(pending: &[Pending]) -> Vec<String> {
    let describe = |call: &Pending| match &call.approval {
        Some(_) => format!("approval of {}", call.tool_name),
        None if sleep::is_sleep(call) => "the end of a sleep".to_owned(),
        None => format!("result of {}", call.tool_name),
    };
    let names: BTreeSet<_> = pending.iter().map(describe).collect();
    names.into_iter().take(MOST_AWAITED_NAMES).collect()
}
