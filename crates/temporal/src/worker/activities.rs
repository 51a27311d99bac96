//! What the workflows ask a worker to do. Each activity is safe to repeat.
#![allow(unreachable_pub, dead_code, reason = "the SDK's macros make public and unused items")]

use std::sync::Arc;

use lariat_agent_loop::{CancelToken, Error, ErrorKind, Journal};
use lariat_cluster::Node;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

use super::slice::{Setback, Slice};
use super::{OnDrop, Worker, sweep};
use crate::workflow::{Advance, Cancel, Next, Report, Sweep};

pub struct WorkerActivities {
    worker: Worker,
    node: Node,
    stopping: CancelToken,
}

#[temporalio_macros::activities]
impl WorkerActivities {
    #[activity(definition = Advance)]
    pub async fn advance(
        self: Arc<Self>,
        ctx: ActivityContext,
        key: String,
    ) -> Result<Report, ActivityError> {
        let (pause, attempt) = (self.stopping.child(), ctx.info().attempt);
        let slice =
            Slice { worker: &self.worker, node: &self.node, key: &key, attempt, pause: &pause };
        match with_heartbeats(&ctx, &pause, Box::pin(slice.advance())).await {
            Ok(report) => Ok(report),
            // Someone else has changed the journal, so the next slice looks again.
            Err(Setback::Error(error)) if error.kind() == ErrorKind::Conflict => {
                Ok(Report { agent: None, next: Next::Advance })
            }
            Err(Setback::Error(error)) => Err(failure(&key, &error)),
            Err(Setback::NoSuchAgent(error)) => {
                tracing::warn!(%error, key, "a run was given back to the queue");
                Err(ActivityError::application(ApplicationFailure::new(error.to_string())))
            }
        }
    }

    #[activity(definition = Cancel)]
    pub async fn cancel(
        self: Arc<Self>,
        ctx: ActivityContext,
        key: String,
    ) -> Result<(), ActivityError> {
        let stopped = with_heartbeats(&ctx, &CancelToken::new(), self.stop_run(&key)).await;
        stopped.map_err(|error| failure(&key, &error))
    }

    #[activity(definition = Sweep)]
    pub async fn sweep(
        self: Arc<Self>,
        ctx: ActivityContext,
        _input: (),
    ) -> Result<(), ActivityError> {
        let stop = self.stopping.child();
        let sweeping = stop.until_cancelled(sweep::sweep(&self.worker.client, self.node.index()));
        let swept = with_heartbeats(&ctx, &stop, sweeping).await;
        swept.unwrap_or(Ok(())).map_err(|error| failure("", &error))
    }
}

impl WorkerActivities {
    pub(super) fn new(worker: Worker, node: Node, stopping: CancelToken) -> Self {
        Self { worker, node, stopping }
    }

    /// Cancels the conversation's open run. A conflict is retried here and not by Temporal, whose
    /// next attempt would not know which run was meant and could stop a later one.
    async fn stop_run(&self, key: &str) -> Result<(), Error> {
        let open = || Journal::open_recent(self.worker.client.store().clone(), key);
        let last_run = |journal: &Journal| journal.runs().last().map(|run| run.id().to_owned());
        let mut journal = open().await?;
        let run = last_run(&journal);
        while last_run(&journal) == run {
            match self.node.stop_run(&mut journal).await {
                Err(error) if error.kind() == ErrorKind::Conflict => journal = open().await?,
                done => return done,
            }
        }
        Ok(())
    }
}

/// Sends heartbeats while `work` runs. If Temporal cancels the activity, as it does after an outage
/// of its own, this cancels `pause` and does not drop `work`, because a running tool must finish.
async fn with_heartbeats<T>(
    ctx: &ActivityContext,
    pause: &CancelToken,
    work: impl Future<Output = T>,
) -> T {
    // Send heartbeats from a task of their own, so that a step that computes for long does not look
    // like a dead worker.
    let (ctx, pause) = (ctx.clone(), pause.clone());
    let beating = tokio::spawn(async move {
        let period = ctx.info().heartbeat_timeout.unwrap_or_default() / 8;
        while tokio::time::timeout(period, ctx.cancelled()).await.is_err() {
            ctx.record_heartbeat(()).await.ok();
        }
        pause.cancel();
    });
    let _beating = OnDrop(move || beating.abort());
    work.await
}

/// An error's text may quote the conversation, so Temporal gets only its kind.
fn failure(key: &str, error: &Error) -> ActivityError {
    tracing::warn!(%error, key, "an activity failed, and Temporal will try it again");
    let kind = error.kind().as_str();
    let message = format!("the activity failed ({kind}); the worker's log has the error");
    ActivityError::application(ApplicationFailure::new(message))
}
