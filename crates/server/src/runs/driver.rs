//! Drives a run in this process.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use lariat_agent_loop::{Agent, Event, Journal, RunInput};
use lariat_cluster::{Node, Turn};
use tokio::time::Instant;

use super::feed::FeedWriter;
use super::feeds::Publication;
use crate::conversation::Chat;
use crate::ui::Presenter;
use crate::ui::translator::Translator;
use crate::{Caller, Error, ErrorKind};

/// How long after a failed append we allow for it to reach the store after all.
const MAX_APPEND_DELAY: Duration = Duration::from_secs(300);

/// Tells the failover task that the store may assign runs to this replica that it is not driving.
/// The task then looks for them, which is called an audit.
#[derive(Clone, Default)]
pub(super) struct DroppedRuns {
    needs_audit: Arc<AtomicBool>,
    /// The drivers whose claim failed to save but may still be stored, each with the time of the
    /// failure.
    unconfirmed_claims: Arc<Mutex<HashMap<String, Instant>>>,
}

impl DroppedRuns {
    pub(super) fn request_audit(&self) {
        self.needs_audit.store(true, Ordering::Relaxed);
    }

    pub(super) fn take_audit_request(&self) -> bool {
        self.needs_audit.swap(false, Ordering::Relaxed)
    }

    /// Whether a delayed append may still record `driver` in its journal.
    pub(super) fn has_unconfirmed_claim(&self, driver: &str) -> bool {
        let unconfirmed_claims =
            self.unconfirmed_claims.lock().unwrap_or_else(PoisonError::into_inner);
        unconfirmed_claims.get(driver).is_some_and(|failed| failed.elapsed() < MAX_APPEND_DELAY)
    }

    fn add_unconfirmed(&self, driver: String) {
        let mut unconfirmed_claims =
            self.unconfirmed_claims.lock().unwrap_or_else(PoisonError::into_inner);
        unconfirmed_claims.retain(|_, failed| failed.elapsed() < MAX_APPEND_DELAY);
        unconfirmed_claims.insert(driver, Instant::now());
    }
}

/// Requests an audit when a driver is dropped, even by a panic. A driver that has released its run
/// sets this to `None`.
struct AuditOnDrop(Option<DroppedRuns>);

impl Drop for AuditOnDrop {
    fn drop(&mut self) {
        if let Some(dropped_runs) = &self.0 {
            dropped_runs.request_audit();
        }
    }
}

pub(super) struct Driver {
    node: Node,
    chat: Chat,
    // Field order matters: the turn must be dropped before the audit is requested, or the audit
    // would see the run as still driven.
    turn: Turn,
    audit_on_drop: AuditOnDrop,
}

impl Driver {
    /// Stores the journal's changes together with this replica's claim to its open run.
    pub(super) async fn claim(
        node: &Node,
        dropped_runs: &DroppedRuns,
        chat: &Chat,
        journal: &mut Journal,
    ) -> Result<Self, Error> {
        let audit_on_drop = AuditOnDrop(Some(dropped_runs.clone()));
        let driver =
            Self { node: node.clone(), chat: chat.clone(), turn: node.turn(), audit_on_drop };
        driver.turn.sign_as_replica(journal)?;
        node.track(&driver.turn, &chat.key()).await?;
        match journal.save().await {
            Ok(()) => Ok(driver),
            Err(error) if error.kind() == ErrorKind::Conflict => {
                driver.release().await;
                Err(error)
            }
            // The append may have succeeded or may still arrive, so keep tracking the run.
            Err(error) => {
                dropped_runs.add_unconfirmed(driver.turn.address());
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
            Some(true) => self.release().await,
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
        let mut translator = Translator::after_steps(presenter, stored, stored.steps().len());
        // Retry a failed append for as long as the lease holds. Giving up sooner would only make
        // this replica call the model again for the same step.
        let input = RunInput::new(journal)
            .store_retry_time(Duration::MAX)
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
        // This failure was never stored, so the run is still open for another replica.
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

    /// Ends the turn and stops tracking it. Call this only when no running run names this driver.
    async fn release(self) {
        let Self { node, turn, mut audit_on_drop, .. } = self;
        let address = turn.address();
        drop(turn);
        if node.untrack(&address).await.is_ok() {
            audit_on_drop.0 = None;
        }
    }
}
