//! Stores a run that needs a driver, and gives it one.

use std::sync::Arc;
use std::time::Duration;

use lariat_agent_loop::{Agent, CancelToken, Journal};
use lariat_cluster::Node;
use tracing::Instrument;

use super::capacity::Permit;
use super::driver::{Driver, DroppedRuns};
use super::{Feed, Feeds};
use crate::Error;
use crate::conversation::Chat;
use crate::engine::{Engine, Runner};

const FIRST_WAKE_RETRY: Duration = Duration::from_millis(100);
const LONGEST_WAKE_RETRY: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct Launcher {
    node: Node,
    feeds: Arc<Feeds>,
    halted: CancelToken,
    pub(super) dropped_runs: DroppedRuns,
}

impl Launcher {
    pub(super) fn new(node: &Node, feeds: &Arc<Feeds>, halted: &CancelToken) -> Self {
        Self {
            node: node.clone(),
            feeds: feeds.clone(),
            halted: halted.clone(),
            dropped_runs: DroppedRuns::default(),
        }
    }

    /// Stores the journal's changes and starts its open run, which continues whether or not any
    /// client reads the feed.
    pub(super) async fn launch(
        &self,
        permit: Permit,
        chat: &Chat,
        journal: Journal,
        runner: Runner,
    ) -> Result<Feed, Error> {
        match runner {
            Runner::Local(agent) => self.drive_here(permit, chat, journal, agent).await,
            Runner::Engine(engine) => self.hand_over(permit, chat, journal, engine).await,
        }
    }

    async fn drive_here(
        &self,
        permit: Permit,
        chat: &Chat,
        mut journal: Journal,
        agent: Agent,
    ) -> Result<Feed, Error> {
        let driver = Driver::claim(&self.node, &self.dropped_runs, chat, &mut journal).await?;
        let publication = self.feeds.publish(chat, &journal);
        let feed = publication.writer.subscribe();
        let (presenter, halted) = (self.feeds.presenter.clone(), self.halted.clone());
        let task = async move {
            let _permit = permit;
            let driving = driver.drive(agent, journal, &presenter, publication);
            halted.until_cancelled(Box::pin(driving)).await;
        };
        tokio::spawn(task.in_current_span());
        Ok(feed)
    }

    async fn hand_over(
        &self,
        permit: Permit,
        chat: &Chat,
        mut journal: Journal,
        engine: Arc<dyn Engine>,
    ) -> Result<Feed, Error> {
        let (key, halted) = (chat.key(), self.halted.clone());
        lariat_cluster::clear_driver(&mut journal)?;
        engine.prepare(&key, &mut journal).await?;
        journal.save().await?;
        // The run is already stored, so wake the engine in the background. If the engine is down,
        // the run is delayed but the request succeeds.
        let task = async move {
            let _permit = permit;
            halted.until_cancelled(wake_with_retries(&*engine, &key)).await;
        };
        tokio::spawn(task.in_current_span());
        Ok(self.feeds.publish(chat, &journal).relay(journal))
    }
}

async fn wake_with_retries(engine: &dyn Engine, key: &str) {
    let mut wait = FIRST_WAKE_RETRY;
    while let Err(error) = engine.wake(key).await {
        tracing::warn!(%error, key, "the engine did not take a run, and is asked again");
        tokio::time::sleep(wait).await;
        wait = (wait * 2).min(LONGEST_WAKE_RETRY);
    }
}
