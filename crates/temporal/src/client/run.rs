//! Waits for, follows and cancels a run that a worker drives.

use std::time::Duration;

use lariat_agent_loop::{Error, Event, Journal, RunRecord, RunResult};
use lariat_cluster::{Follower, Status};
use tokio::time::Instant;

use super::Conversation;
use crate::errors::conflict;
use crate::sleep;

/// The bounds of the polling interval, which is otherwise a fiftieth of the time waited so far.
const POLLS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(10)..=Duration::from_secs(5);

/// A run on the workers. Dropping this does not affect it, and each call is safe to repeat.
#[derive(Clone, Debug)]
pub struct RemoteRun {
    conversation: Conversation,
    id: String,
}

impl RemoteRun {
    pub(super) fn new(conversation: Conversation, run: &RunRecord) -> Self {
        Self { conversation, id: run.id().to_owned() }
    }

    /// The run's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its conversation.
    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    /// Waits until it has ended in any way, or is suspended for an approval or a client tool.
    /// It waits through a sleep. `Err` means that the run could not be read, not that it failed.
    ///
    /// It reads the whole journal once and then polls the store, from every 10 ms to every 5
    /// seconds as the wait grows.
    pub async fn wait(&self) -> Result<RunResult, Error> {
        self.wait_until(|journal| journal.pending().iter().any(|call| !sleep::is_sleep(call))).await
    }

    /// Like [`wait`](Self::wait), and also waits while others answer its pending calls.
    pub async fn wait_for_end(&self) -> Result<RunResult, Error> {
        self.wait_until(|_| false).await
    }

    /// Follows it, from one worker to the next, for as long as [`wait`](Self::wait) would wait.
    pub async fn follow(&self) -> Result<Updates, Error> {
        let journal = self.conversation.journal().await?;
        Ok(Updates { run: self.clone(), stage: Stage::Opened(Box::new(journal)) })
    }

    /// Cancels it, unless it has ended, and waits for its request and its tools to stop.
    pub async fn cancel(&self) -> Result<RunResult, Error> {
        let stored = self.conversation.change(|mut journal| async move {
            if self.is_open_in(&journal) {
                self.conversation.client.node().stop_run(&mut journal).await?;
            }
            Ok(journal)
        });
        self.result(stored.await?)
    }

    async fn wait_until(&self, is_enough: impl Fn(&Journal) -> bool) -> Result<RunResult, Error> {
        let mut journal = self.conversation.journal().await?;
        poll(&mut journal, |journal| !self.is_open_in(journal) || is_enough(journal)).await?;
        self.result(journal)
    }

    fn is_open_in(&self, journal: &Journal) -> bool {
        journal.runs().last().is_some_and(|run| run.id() == self.id && run.is_open())
    }

    fn is_asleep_in(&self, journal: &Journal) -> bool {
        self.is_open_in(journal)
            && journal.status() == Status::Suspended
            && journal.pending().iter().all(sleep::is_sleep)
    }

    fn result(&self, journal: Journal) -> Result<RunResult, Error> {
        RunResult::stored(journal, &self.id).ok_or_else(|| self.gone())
    }

    fn gone(&self) -> Error {
        conflict(format!("the run is no longer in '{}'", self.conversation.key()))
    }
}

async fn poll(journal: &mut Journal, is_done: impl Fn(&Journal) -> bool) -> Result<(), Error> {
    let began = Instant::now();
    while !is_done(journal) {
        tokio::time::sleep((began.elapsed() / 50).clamp(*POLLS.start(), *POLLS.end())).await;
        journal.catch_up_if_stored().await?;
    }
    Ok(())
}

/// What someone who follows a run learns.
#[derive(Debug)]
#[non_exhaustive]
pub enum Update {
    /// Show the first `steps` steps of `run` in place of all that came before. This comes first,
    /// and again whenever events were missed, as when a worker dies.
    #[non_exhaustive]
    Stored {
        /// The run as it is stored.
        run: Box<RunRecord>,
        /// How many of its steps the events go on from.
        steps: usize,
    },
    /// An event, as it happens. The last update is [`Event::RunEnd`].
    Event(Event),
}

/// The updates of one run. Made by [`RemoteRun::follow`].
#[derive(Debug)]
pub struct Updates {
    run: RemoteRun,
    stage: Stage,
}

#[derive(Debug)]
enum Stage {
    Opened(Box<Journal>),
    Following(Box<Follower>),
    Asleep(Box<Journal>),
    /// Only the end is left to give.
    Over(RunResult),
    Ended,
}

impl Updates {
    /// The next update, or `None` after the last. After an error, call it again to go on.
    pub async fn next(&mut self) -> Result<Option<Update>, Error> {
        let run = &self.run;
        loop {
            self.stage = match &mut self.stage {
                Stage::Opened(journal) if run.is_open_in(journal) => {
                    let node = run.conversation.client.node();
                    Stage::Following(Box::new(node.follow(std::mem::take(journal))))
                }
                Stage::Opened(journal) => {
                    let result = run.result(std::mem::take(journal))?;
                    let update = stored(&result, result.steps().len());
                    self.stage = Stage::Over(result);
                    return Ok(Some(update));
                }
                Stage::Following(follower) => match follower.next().await? {
                    lariat_cluster::Update::Stored { steps } => {
                        return Ok(Some(stored(follower.run().ok_or_else(|| run.gone())?, steps)));
                    }
                    lariat_cluster::Update::Event(event) => return Ok(Some(Update::Event(event))),
                    lariat_cluster::Update::Ended if run.is_asleep_in(follower.journal()) => {
                        Stage::Asleep(Box::new(follower.journal().clone()))
                    }
                    lariat_cluster::Update::Ended => {
                        Stage::Over(run.result(follower.journal().clone())?)
                    }
                },
                Stage::Asleep(journal) => {
                    poll(journal, |journal| !run.is_asleep_in(journal)).await?;
                    Stage::Opened(std::mem::take(journal))
                }
                Stage::Over(_) | Stage::Ended => {
                    return Ok(match std::mem::replace(&mut self.stage, Stage::Ended) {
                        Stage::Over(result) => Some(Update::Event(Event::RunEnd(result))),
                        _ => None,
                    });
                }
            };
        }
    }
}

fn stored(run: &RunRecord, steps: usize) -> Update {
    Update::Stored { run: Box::new(run.clone()), steps }
}
