//! Drives a run in this process.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use lariat_agent_loop::{Agent, Event, Journal, RunInput};
use lariat_cluster::{Node, Turn};
use tokio::time::Instant;

use super::Chat;
use super::feed::FeedWriter;
use super::feeds::Publication;
use crate::ui::Presenter;
use crate::{Caller, Error, ErrorKind};

/// How long after it was given up an append may still arrive in the store.
const LATEST_APPEND: Duration = Duration::from_secs(300);

/// Tells the failover that the store may hold runs for this replica that it does not drive.
#[derive(Clone, Default)]
pub(super) struct DroppedRuns {
    flag: Arc<AtomicBool>,
    /// The drivers whose claim may or may not be stored, and when each failed.
    in_doubt: Arc<Mutex<HashMap<String, Instant>>>,
}

impl DroppedRuns {
    pub(super) fn raise(&self) {
        self.flag.store(true, Ordering::Relaxed);
    }

    pub(super) fn take(&self) -> bool {
        self.flag.swap(false, Ordering::Relaxed)
    }

    /// Whether a journal that does not name `driver` may yet come to.
    pub(super) fn is_in_doubt(&self, driver: &str) -> bool {
        let in_doubt = self.in_doubt.lock().unwrap_or_else(PoisonError::into_inner);
        in_doubt.get(driver).is_some_and(|failed| failed.elapsed() < LATEST_APPEND)
    }

    fn doubt(&self, driver: String) {
        let mut in_doubt = self.in_doubt.lock().unwrap_or_else(PoisonError::into_inner);
        in_doubt.retain(|_, failed| failed.elapsed() < LATEST_APPEND);
        in_doubt.insert(driver, Instant::now());
    }
}

/// Raises the flag however a driver ends, a panic included, unless its run is known to be settled.
struct RaiseOnDrop(Option<DroppedRuns>);

impl Drop for RaiseOnDrop {
    fn drop(&mut self) {
        self.0.iter().for_each(DroppedRuns::raise);
    }
}

pub(super) struct Driver {
    node: Node,
    chat: Chat,
    // The turn is dropped before the flag is raised, or the failover would take it as still held.
    turn: Turn,
    unsettled: RaiseOnDrop,
}

impl Driver {
    /// Stores the journal's changes together with this replica's claim to its open run.
    pub(super) async fn claim(
        node: &Node,
        dropped_runs: &DroppedRuns,
        chat: &Chat,
        journal: &mut Journal,
    ) -> Result<Self, Error> {
        let unsettled = RaiseOnDrop(Some(dropped_runs.clone()));
        let driver = Self { node: node.clone(), chat: chat.clone(), turn: node.turn(), unsettled };
        driver.turn.sign_as_replica(journal)?;
        node.track(&driver.turn, &chat.key()).await?;
        match journal.save().await {
            Ok(()) => Ok(driver),
            Err(error) if error.kind() == ErrorKind::Conflict => {
                driver.settle().await;
                Err(error)
            }
            // The claim may be stored, now or later, so the run must stay findable.
            Err(error) => {
                dropped_runs.doubt(driver.turn.address());
                Err(error)
            }
        }
    }

    pub(super) async fn drive(
        self,
        agent: Agent,
        journal: Journal,
        presenter: &Presenter,
        publication: Publication,
    ) {
        let running = self.run(agent, journal, presenter, &publication.writer);
        let is_stored = self.turn.revoked().until_cancelled(running).await;
        drop(publication);
        match is_stored {
            Some(true) => self.settle().await,
            _ => tracing::warn!(chat = self.chat.id, "this replica lost a run"),
        }
    }

    /// Returns whether the run's ending or suspension was stored.
    async fn run(
        &self,
        agent: Agent,
        journal: Journal,
        presenter: &Presenter,
        feed: &FeedWriter,
    ) -> bool {
        let Some(stored) = journal.runs().last() else {
            return true;
        };
        let mut translator = presenter.translator(stored, stored.steps().len());
        // A step that cannot be stored waits for as long as the lease holds. Giving it up sooner
        // would only make this replica pay for the same step again.
        let input = RunInput::new(journal)
            .store_patience(Duration::MAX)
            .cancel_on(self.turn.stop_requested())
            .conversation_id(&self.chat.id)
            .value(Caller::new(&self.chat.caller));
        let mut run = agent.stream(input);
        let result = loop {
            feed.extend(translator.take());
            tokio::task::consume_budget().await;
            let Some(event) = run.next().await else {
                return false;
            };
            self.turn.publish(&event);
            match event {
                Event::RunEnd(result) => break result,
                event => translator.event(event),
            }
        };
        // Such an ending is only this copy's. The stored run is someone else's, or soon will be.
        let unstored = [ErrorKind::Conflict, ErrorKind::Storage];
        if let Some(error) = result.error().filter(|error| unstored.contains(&error.kind())) {
            tracing::warn!(%error, chat = self.chat.id, "a run's progress was not stored");
            return false;
        }
        // The client may be shown a redacted text, so the operator needs the real one here.
        if let Some(error) = result.error() {
            tracing::warn!(%error, chat = self.chat.id, "a run failed");
        }
        translator.end(&result, &result.pending());
        feed.extend(translator.take());
        true
    }

    /// Ends the turn of a driver that no running run names.
    async fn settle(self) {
        let Self { node, turn, mut unsettled, .. } = self;
        let address = turn.address();
        drop(turn);
        if node.untrack(&address).await.is_ok() {
            unsettled.0 = None;
        }
    }
}
