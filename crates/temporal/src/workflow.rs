//! The two workflows, and all that passes through Temporal.
//!
//! Open workflows are replayed against this file, so the commands that it gives, and their order,
//! may change only behind `ctx.patched`. The test at its end replays saved histories. Decisions
//! belong in the activities, which can change freely.
#![allow(unreachable_pub, reason = "the SDK's macros make public items")]
#![allow(clippy::unimplemented, reason = "the SDK demands it as the body of a definition")]

use std::time::Duration;

use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{activity_definitions, workflow, workflow_methods};
use temporalio_sdk::activities::ActivityError;
use temporalio_sdk::workflows::select;
use temporalio_sdk::{
    ActivityOptions, ApplicationFailure, CancellableFuture, ContinueAsNewOptions, MemoValue,
    SyncWorkflowContext, WorkflowCancellationToken, WorkflowContext, WorkflowResult,
    WorkflowTermination,
};

/// A workflow continues as new once its history has this many events, which is about 60 kB.
const LONGEST_HISTORY: u32 = 300;
/// In effect no limit, because heartbeats already show whether an activity is alive.
const LONGEST_ACTIVITY: Duration = Duration::from_secs(365 * 24 * 3600);
/// The time between sweeps, in leases.
pub(crate) const SWEEP_LEASES: u32 = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subject {
    /// The journal's key.
    pub(crate) key: String,
    /// The agent's name, for Temporal's UI until the first report. The journal decides which agent
    /// really runs.
    pub(crate) agent: String,
}

/// What an activity found in the journal. It must hold nothing that a user, model or tool wrote.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub(crate) agent: Option<String>,
    pub(crate) next: Next,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub(crate) enum Next {
    /// The run needs another slice.
    Advance,
    /// The run is suspended. Look again when woken, or after `millis`.
    Wait { millis: u64, awaiting: Vec<String> },
    /// The run belongs to the workers of another task queue.
    Move { task_queue: String },
    /// No run is open. `error_kind` is that of a run that failed.
    End { status: String, error_kind: Option<String> },
}

/// What the workflows ask of a worker. `worker::activities` implements these.
pub struct Activities;

#[activity_definitions]
impl Activities {
    #[activity(name = "lariat.advance")]
    pub fn advance(key: String) -> Result<Report, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "lariat.cancel")]
    pub fn cancel(key: String) -> Result<(), ActivityError> {
        unimplemented!()
    }

    #[activity(name = "lariat.sweep")]
    pub fn sweep(input: ()) -> Result<(), ActivityError> {
        unimplemented!()
    }
}

// The macro makes a type for each definition, in a private module.
pub(crate) use activities::{Advance, Cancel, Sweep};

/// What Temporal's UI shows.
#[derive(Clone, PartialEq)]
struct Shown {
    agent: String,
    status: String,
    awaiting: Vec<String>,
}

/// Advances one conversation for as long as it has an open run.
#[workflow]
#[derive(Default)]
pub struct ConversationWorkflow {
    /// The lease of the worker that runs the workflow. Replay does not compare timeouts, so it may
    /// differ between workers.
    lease: Duration,
    /// Whether the journal may have changed since the last activity was scheduled.
    is_woken: bool,
    shown: Option<Shown>,
}

#[workflow_methods]
impl ConversationWorkflow {
    #[run(name = "lariat.conversation")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, subject: Subject) -> WorkflowResult<String> {
        converse(ctx, subject).await
    }

    #[signal(name = "wake")]
    pub fn wake(&mut self, _ctx: &mut SyncWorkflowContext<Self>, _input: ()) {
        self.is_woken = true;
    }
}

impl ConversationWorkflow {
    pub(crate) fn with_lease(lease: Duration) -> Self {
        Self { lease, ..Self::default() }
    }
}

type Context = WorkflowContext<ConversationWorkflow>;

async fn converse(ctx: &Context, mut subject: Subject) -> WorkflowResult<String> {
    let lease = ctx.state(|workflow| workflow.lease);
    loop {
        if ctx.cancellation_token().is_cancelled() {
            return cancel(ctx, subject).await;
        }
        if has_long_history(ctx) {
            ctx.continue_as_new(subject.clone(), ContinueAsNewOptions::default())?;
        }
        show(ctx, &subject, "running", Vec::new())?;
        ctx.state_mut(|workflow| workflow.is_woken = false);
        let advancing =
            ctx.execute_activity(Activities::advance, subject.key.clone(), options(lease));
        let report = match advancing.await {
            Err(_) if ctx.cancellation_token().is_cancelled() => continue,
            report => report?,
        };
        subject.agent = report.agent.unwrap_or(subject.agent);
        match report.next {
            _ if ctx.state(|workflow| workflow.is_woken) => {}
            Next::Advance => {}
            Next::Wait { millis, awaiting } => {
                show(ctx, &subject, "suspended", awaiting)?;
                let mut timer = ctx.timer(Duration::from_millis(millis));
                select! {
                    _ = timer => {}
                    _ = ctx.wait_condition(|workflow| workflow.is_woken) => timer.cancel(),
                }
            }
            Next::Move { task_queue } => {
                let options = ContinueAsNewOptions::builder().task_queue(task_queue).build();
                ctx.continue_as_new(subject.clone(), options)?;
            }
            Next::End { status, error_kind } => {
                show(ctx, &subject, &status, Vec::new())?;
                return match error_kind {
                    Some(kind) => Err(ApplicationFailure::non_retryable(format!(
                        "the run failed ({kind}); its journal has the error"
                    ))
                    .into()),
                    None => Ok(status),
                };
            }
        }
    }
}

/// Someone has cancelled the workflow through Temporal, so its run is cancelled too.
async fn cancel(ctx: &Context, subject: Subject) -> WorkflowResult<String> {
    let mut options = options(ctx.state(|workflow| workflow.lease));
    // The activity would otherwise inherit the workflow's cancellation.
    options.cancellation_token = Some(WorkflowCancellationToken::new());
    ctx.state_mut(|workflow| workflow.is_woken = false);
    ctx.execute_activity(Activities::cancel, subject.key.clone(), options).await?;
    if ctx.state(|workflow| workflow.is_woken) {
        ctx.continue_as_new(subject.clone(), ContinueAsNewOptions::default())?;
    }
    show(ctx, &subject, "cancelled", Vec::new())?;
    Err(WorkflowTermination::cancelled())
}

fn show(
    ctx: &Context,
    subject: &Subject,
    status: &str,
    awaiting: Vec<String>,
) -> WorkflowResult<()> {
    let shown = Shown { agent: subject.agent.clone(), status: status.to_owned(), awaiting };
    if ctx.state_mut(|workflow| workflow.shown.replace(shown.clone())).as_ref() == Some(&shown) {
        return Ok(());
    }
    let Shown { agent, status, awaiting } = shown;
    ctx.set_current_details(match &awaiting[..] {
        [] => format!("`{agent}`: {status}"),
        _ => format!("`{agent}`: {status}, awaiting `{}`", awaiting.join("`, `")),
    });
    Ok(ctx.upsert_memo([
        ("agent", Some(MemoValue::new(agent))),
        ("status", Some(MemoValue::new(status))),
        ("awaiting", Some(MemoValue::new(awaiting))),
    ])?)
}

/// Looks for stranded runs, for ever. As a workflow it runs once for all of a queue's workers.
#[workflow]
#[derive(Default)]
pub struct SweepWorkflow {
    lease: Duration,
}

#[workflow_methods]
impl SweepWorkflow {
    #[run(name = "lariat.sweep")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, _input: ()) -> WorkflowResult<()> {
        let lease = ctx.state(|workflow| workflow.lease);
        while !has_long_history(ctx) {
            ctx.execute_activity(Activities::sweep, (), options(lease)).await?;
            ctx.timer(lease * SWEEP_LEASES).await;
        }
        ctx.continue_as_new((), ContinueAsNewOptions::default())?;
        Ok(())
    }
}

impl SweepWorkflow {
    pub(crate) fn with_lease(lease: Duration) -> Self {
        Self { lease }
    }
}

fn has_long_history<W>(ctx: &WorkflowContext<W>) -> bool {
    ctx.history_length() >= LONGEST_HISTORY || ctx.continue_as_new_suggested()
}

/// Every activity is safe to repeat, so each is tried until it succeeds.
fn options(lease: Duration) -> ActivityOptions {
    let retry = RetryPolicy::builder().initial_interval(lease / 20).maximum_interval(lease).build();
    ActivityOptions::with_start_to_close_timeout(LONGEST_ACTIVITY)
        .heartbeat_timeout(lease)
        .retry_policy(retry)
        // Work goes through the queue, to whichever worker has room.
        .do_not_eagerly_execute(true)
        .build()
}

#[cfg(test)]
mod tests {
    use temporalio_client::WorkflowHistory;
    use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

    use super::*;

    async fn replay(json: &str) -> Result<(), String> {
        let lease = Duration::from_secs(7);
        let options = WorkflowReplayerOptions::new()
            .register_workflow_with_factory(move || ConversationWorkflow::with_lease(lease))
            .unwrap()
            .register_workflow_with_factory(move || SweepWorkflow::with_lease(lease))
            .unwrap();
        let history = WorkflowHistory::from_json(json.as_bytes()).unwrap();
        let replayer = WorkflowReplayer::new(options.build()).unwrap();
        replayer.replay_workflow(history).await.map_err(|error| format!("{error:?}"))
    }

    #[tokio::test]
    async fn every_saved_history_replays() {
        let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/histories"));
        let files = folder.unwrap().map(|file| file.unwrap().path());
        let files: Vec<_> = files.filter(|file| file.extension().unwrap() == "json").collect();
        assert!(files.len() >= 6);
        for file in files {
            let json = std::fs::read_to_string(&file).unwrap();
            assert_eq!(replay(&json).await, Ok(()), "{}", file.display());
        }
    }

    #[tokio::test]
    async fn a_history_of_other_commands_does_not_replay() {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/histories/0.1-waits.json");
        let json = std::fs::read_to_string(file).unwrap().replace("lariat.advance", "lariat.other");
        assert!(replay(&json).await.unwrap_err().contains("Nondeterminism"));
    }
}
