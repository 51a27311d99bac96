//! Failover: finds running runs that have no driver, and resumes them on this replica.
//!
//! Each sweep claims the orphans of replicas whose lease has expired. Some sweeps also make an
//! audit, which finds the runs that the store assigns to this replica but that it has dropped, as
//! after a panic or a failed append.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures::{StreamExt, stream};
use lariat_agent_loop::{Journal, RunRecord};
use lariat_cluster::{DRIVER_NOTE, Node, Orphan, Status};
use serde_json::Value;
use tokio::time::Instant;

use super::{Capacity, Journals, Launcher, Settings};
use crate::conversation::{CHATS, Chat};
use crate::problem::Problem;
use crate::{Agents, notes};

/// Runs are claimed this many at a time, so that the other replicas share a dead one's runs.
const BATCH: usize = 32;
/// An audit is made at least once in this many sweeps, because an append that timed out can still
/// reach the store later.
const SWEEPS_PER_AUDIT: u32 = 15;
/// A run fails after this many failovers in a row, in case it is what crashes its replicas. Each
/// stored step resets the count, so a long run outlives any number of deployments.
const MAX_TAKEOVERS: u64 = 20;
/// A run whose agent cannot be built is tried again for this many leases, and then fails.
const LEASES_WITHOUT_AGENT: u32 = 3;

pub(super) struct Failover {
    node: Node,
    journals: Journals,
    capacity: Capacity,
    launcher: Launcher,
    agents: Agents,
    lease: Duration,
    /// For each run whose agent could not be built, when that first happened.
    without_agent: Mutex<HashMap<String, Instant>>,
}

impl Failover {
    pub(super) fn new(
        settings: &Settings,
        node: &Node,
        journals: &Journals,
        capacity: &Capacity,
        launcher: &Launcher,
    ) -> Self {
        Self {
            node: node.clone(),
            journals: journals.clone(),
            capacity: capacity.clone(),
            launcher: launcher.clone(),
            agents: settings.agents.clone(),
            lease: settings.lease,
            without_agent: Mutex::default(),
        }
    }

    /// Runs the failover loop until the future is dropped.
    pub(super) async fn run(self) {
        futures::future::join(self.summarize_old_journals(), self.sweep()).await;
    }

    /// Postgres finds running runs by their summaries, which the journals of format 1 lack.
    async fn summarize_old_journals(&self) {
        while let Err(error) = self.node.index().refresh(CHATS).await {
            tracing::warn!(%error, "the conversations could not be summarised");
            tokio::time::sleep(self.lease).await;
        }
    }

    async fn sweep(&self) {
        // A failed audit is retried at the next sweep, and then with exponential backoff.
        let (mut sweeps_until_audit, mut backoff) = (SWEEPS_PER_AUDIT, 1);
        loop {
            let has_failed = !self.claim_orphans().await;
            sweeps_until_audit -= 1;
            if self.launcher.dropped_runs.take_audit_request() || sweeps_until_audit == 0 {
                (sweeps_until_audit, backoff) = match self.audit().await {
                    true => (SWEEPS_PER_AUDIT, 1),
                    false => (backoff, (backoff * 2).min(SWEEPS_PER_AUDIT)),
                };
            }
            if has_failed {
                sweeps_until_audit = 1;
            }
            self.node.next_sweep().await;
        }
    }

    /// Takes over the runs of replicas whose lease has ended. Returns whether each run that it
    /// claimed was dealt with.
    async fn claim_orphans(&self) -> bool {
        let mut is_done = true;
        while let limit @ 1.. = self.capacity.available().min(BATCH) {
            // An outage is already logged as a warning when the lease cannot be renewed.
            let Ok(orphans) = self.node.claim(limit).await else {
                break;
            };
            let claimed = orphans.len();
            let failed = self.take_over_all(orphans).await;
            is_done &= failed == 0;
            // A replica that can take over nothing leaves the rest to others.
            if claimed < limit || failed == claimed {
                break;
            }
        }
        is_done
    }

    /// Takes over the runs that the store assigns to this replica but that it is not driving.
    /// Returns whether all of them were dealt with.
    async fn audit(&self) -> bool {
        match self.node.dropped_runs().await {
            Ok(dropped) => self.take_over_all(dropped).await == 0,
            Err(_) => false,
        }
    }

    /// Takes the runs over concurrently, and returns how many attempts failed.
    async fn take_over_all(&self, orphans: Vec<Orphan>) -> usize {
        let attempt = |orphan: Orphan| async move {
            let problem = self.take_over(&orphan).await.err();
            if let Some(problem) = problem.as_ref().filter(|problem| !problem.is_write_conflict) {
                let (key, cause) = (&orphan.key, &problem.message);
                tracing::warn!(key, cause, "a run was not taken over, and is tried again");
            }
            usize::from(problem.is_some())
        };
        let attempts = stream::iter(orphans).map(attempt).buffer_unordered(BATCH);
        attempts.collect::<Vec<_>>().await.into_iter().sum()
    }

    /// Resumes the run if its journal still names the orphan's driver, and stops tracking that
    /// driver.
    async fn take_over(&self, orphan: &Orphan) -> Result<(), Problem> {
        if let Some(chat) = Chat::of_marker(&orphan.key) {
            let journal = self.journals.recent(&chat).await?;
            let driver = journal.runs().last().and_then(|run| run.note(DRIVER_NOTE));
            if journal.status() == Status::Running
                && driver.and_then(Value::as_str) == Some(&orphan.driver)
            {
                self.resume(&chat, journal).await?;
                self.node.revoke(&orphan.driver);
            } else if self.launcher.dropped_runs.has_unconfirmed_claim(&orphan.driver) {
                // The claim may still be stored, so keep tracking it for a later audit.
                return Ok(());
            }
        }
        Ok(self.node.untrack(&orphan.driver).await?)
    }

    async fn resume(&self, chat: &Chat, mut journal: Journal) -> Result<(), Problem> {
        let Some(run) = journal.runs().last() else {
            return Ok(());
        };
        let (takeovers, steps) = (notes::takeovers(run), run.steps().len());
        if takeovers >= MAX_TAKEOVERS {
            let why =
                format!("the run was interrupted {MAX_TAKEOVERS} times; see the server's log");
            return fail(chat, journal, &why).await;
        }
        let runner = match self.agents.runner(&notes::choice(run)).await {
            Ok(runner) => runner,
            Err(problem) if problem.is_temporary() || self.may_wait_for_agent(run) => {
                return Err(problem);
            }
            Err(problem) => return fail(chat, journal, &problem.message).await,
        };
        journal.note(notes::TAKEOVERS, takeovers + 1)?;
        journal.note(notes::TAKEOVER_STEP, steps)?;
        self.launcher.launch(self.capacity.acquire()?, chat, journal, runner).await?;
        tracing::info!(chat = chat.id, "took over a run whose driver had gone");
        Ok(())
    }

    /// Whether to try again later to build the run's agent. Settings can be invalid for a moment,
    /// as while someone saves them.
    fn may_wait_for_agent(&self, run: &RunRecord) -> bool {
        let grace_period = self.lease.saturating_mul(LEASES_WITHOUT_AGENT);
        let mut runs = self.without_agent.lock().unwrap_or_else(PoisonError::into_inner);
        // An entry this old belongs to a run that has since gone on, or ended.
        runs.retain(|_, since| since.elapsed() < grace_period.saturating_mul(10));
        runs.entry(run.id().to_owned()).or_insert_with(Instant::now).elapsed() < grace_period
    }
}

/// Ends a run that cannot go on, so that its message says why.
async fn fail(chat: &Chat, mut journal: Journal, why: &str) -> Result<(), Problem> {
    tracing::warn!(why, chat = chat.id, "a run was given up");
    journal.note(notes::FAILURE, why)?;
    journal.cancel()?;
    Ok(journal.save().await?)
}
