//! Wakes stranded runs: those that are stored as running, but whose workflow was never started or
//! has been lost.

use futures::{StreamExt, stream};
use lariat_agent_loop::{Error, Journal};
use lariat_cluster::{Index, Row};

use crate::Client;
use crate::assignment::{Assignment, millis, now_ms};
use crate::client::KEY_PREFIX;

/// The folders of a client's conversations and of a server's.
const PREFIXES: [&str; 2] = [KEY_PREFIX, "chat/"];
const PAGE: usize = 500;
const CONCURRENT_CHECKS: usize = 8;

pub(super) async fn sweep(client: &Client, index: &Index) -> Result<(), Error> {
    // A run that has changed lately has a driver, or a caller who is about to wake it.
    let quiet_since = now_ms().saturating_sub(millis(client.lease()));
    let is_suspect = |row: &&Row| row.updated_ms < quiet_since && row.summary.driver.is_none();
    for prefix in PREFIXES {
        let mut after = String::new();
        loop {
            let rows = index.running(prefix, &after, PAGE).await?;
            let keys: Vec<_> = rows.iter().filter(is_suspect).map(|row| row.key.clone()).collect();
            let checks = stream::iter(keys).for_each_concurrent(CONCURRENT_CHECKS, |key| async move {
                if let Err(error) = revive(client, &key).await {
                    tracing::warn!(%error, key, "a run that may be stranded could not be checked");
                }
            });
            checks.await;
            match rows.get(PAGE - 1) {
                Some(last) => after.clone_from(&last.key),
                None => break,
            }
        }
    }
    Ok(())
}

async fn revive(client: &Client, key: &str) -> Result<(), Error> {
    // Check before signalling, so that a run that is only slow or queued gets no needless signals
    // in its history.
    if client.temporal().is_at_work(key).await? {
        return Ok(());
    }
    let journal = Journal::open_recent(client.store().clone(), key).await?;
    let is_ours = |assignment: &Assignment| {
        assignment.namespace == client.temporal().namespace()
            && assignment.task_queue == client.task_queue()
    };
    if Assignment::of(&journal).as_ref().is_some_and(is_ours) {
        tracing::info!(key, "a stranded run is woken");
        client.wake(key, &journal).await?;
    }
    Ok(())
}
