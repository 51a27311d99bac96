//! Carries out a call table's orders and reports the outcomes. The table makes all the decisions.

mod execute;
mod hooks;
mod job;
mod reservation;

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::task::{Context as TaskContext, Poll};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
pub use job::Scope;
use job::{Job, Shared};
use reservation::Reservation;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::config::Config;
use crate::context::ProgressReports;
use crate::panic::panicked;
use crate::table::{Order, Report, Work};
use crate::{CallEvent, CancelToken, Context, RunInfo, Tool};

/// Runs the user code for the calls of one step. Dropping it cancels them.
pub struct Worker {
    shared: Arc<Shared>,
    cancel: CancelToken,
    open: HashMap<usize, OpenCall>,
    reports: FuturesUnordered<BoxFuture<'static, (usize, Report)>>,
    progress: Arc<ProgressReports>,
}

/// What the agent loop needs to run a call's sub-agent.
#[derive(Debug)]
pub struct Delegation {
    pub agent: Arc<dyn Any + Send + Sync>,
    pub tool_name: String,
    pub run: RunInfo,
    pub cancel: CancelToken,
    pub timeout: Duration,
}

struct OpenCall {
    job: Arc<Job>,
    /// Its key among the scheduler's active calls.
    activity_key: u64,
    started: Option<Instant>,
}

impl Worker {
    pub(crate) fn new(config: Arc<Config>, scope: Scope, cancel: CancelToken) -> Self {
        Self {
            shared: Arc::new(Shared { config, scope, rediscovered: OnceCell::new() }),
            cancel,
            open: HashMap::new(),
            reports: FuturesUnordered::new(),
            progress: Arc::default(),
        }
    }

    /// Carries out an order for the call at `index`. Returns the event to show, if it is one.
    pub fn carry_out(&mut self, index: usize, order: Order) -> Option<Box<CallEvent>> {
        match order {
            Order::Emit(event) => {
                self.track(index, &event);
                return Some(event);
            }
            Order::Remember(pending, answer) => {
                self.shared.config.trust.remember(&pending, &answer)
            }
            Order::Abort => self.open.get(&index)?.job.context.cancel.cancel(),
            Order::Work(work) => self.start(index, work),
            // The agent loop handles this order itself, and a `Batch` never produces it.
            Order::Delegate { .. } => {}
        }
        None
    }

    /// The sub-agent of the call at `index`, which counts as running from now on.
    pub fn delegate(&mut self, index: usize) -> Option<Delegation> {
        let call = self.open.get_mut(&index)?;
        call.started = Some(Instant::now());
        let (tool, context) = (call.job.tool.get()?, &call.job.context);
        Some(Delegation {
            agent: tool.0.agent.clone()?,
            tool_name: tool.name().to_owned(),
            run: context.run.inside(tool.name(), &context.call_id),
            cancel: cancel_for(tool, context),
            timeout: tool.0.timeout.unwrap_or(self.shared.config.timeout),
        })
    }

    /// The next report. It stays pending while there is no work.
    pub fn poll_report(&mut self, cx: &mut TaskContext<'_>) -> Poll<(usize, Report)> {
        if let Poll::Ready((index, progress)) = self.progress.poll_next(cx) {
            return Poll::Ready((index, Report::Progress(progress)));
        }
        match self.reports.poll_next_unpin(cx) {
            Poll::Ready(Some(report)) => Poll::Ready(report),
            _ => Poll::Pending,
        }
    }

    /// Whether an unknown tool made the registry ask its sources again.
    pub fn has_rediscovered(&self) -> bool {
        self.shared.rediscovered.initialized()
    }

    /// The call at `index`. On first use, this adds it to the scheduler's active calls and starts
    /// to watch its cancel token.
    fn open(&mut self, index: usize, call_id: &str, tool_name: &str) -> &mut OpenCall {
        self.open.entry(index).or_insert_with(|| {
            let cancel = self.cancel.child();
            let context = Context {
                call_id: call_id.to_owned(),
                index,
                progress: self.progress.clone(),
                cancel: cancel.clone(),
                run: self.shared.scope.run.clone(),
            };
            let activity_key = self.shared.config.activity.list(call_id, tool_name, cancel.clone());
            let requested = async move { cancel.cancelled().await };
            self.reports.push(requested.map(move |()| (index, Report::CancelRequested)).boxed());
            let job = Job {
                shared: self.shared.clone(),
                context,
                tool: OnceLock::new(),
                permit: Reservation::default(),
            };
            OpenCall { job: Arc::new(job), activity_key, started: None }
        })
    }

    /// Keeps the scheduler's active calls and statistics in step with what is shown.
    fn track(&mut self, index: usize, event: &CallEvent) {
        let call = self.open(index, &event.tool_call_id, &event.tool_name);
        let activity = &call.job.shared.config.activity;
        activity.update(call.activity_key, event);
        if !event.state.is_final() {
            return;
        }
        call.job.permit.take();
        // Only known tools are counted, so names that a model made up cannot grow the statistics.
        if let Some(tool) = call.job.tool.get() {
            let ran_for = call.started.map(|started| started.elapsed());
            activity.count(tool.name(), &event.state, ran_for.unwrap_or_default());
        }
    }

    fn start(&mut self, index: usize, work: Work) {
        if let Work::AfterHooks { call, .. } = &work {
            self.open(index, &call.id, &call.name);
        }
        let Some(call) = self.open.get_mut(&index) else {
            return;
        };
        let job = call.job.clone();
        let report = match (work, job.tool.get()) {
            (Work::Run(input), Some(tool)) if !job.context.cancel.is_cancelled() => {
                call.started = Some(Instant::now());
                let context =
                    Context { cancel: cancel_for(tool, &job.context), ..job.context.clone() };
                let (config, permit) = (self.shared.config.clone(), job.permit.take());
                execute::spawn(config, tool.clone(), input, context, permit)
                    .map(Report::Ended)
                    .boxed()
            }
            // The `after` hooks are not cancellable, because dropping them would lose the result.
            (Work::AfterHooks { call, ending }, _) => {
                async move { Report::AfterHooksDone(job.run_after_hooks(*call, *ending).await) }
                    .boxed()
            }
            (work, _) => async move {
                let work = AssertUnwindSafe(job.perform(work)).catch_unwind();
                match job.context.cancel.until_cancelled(work).await {
                    Some(Ok(report)) => report.unwrap_or_else(Report::Ended),
                    Some(Err(panic)) => Report::Ended(
                        panicked(job.tool.get().map_or("The tool", Tool::name), &*panic).into(),
                    ),
                    None => Report::Cancelled,
                }
            }
            .boxed(),
        };
        self.reports.push(report.map(move |report| (index, report)).boxed());
    }
}

/// The cancel token for a running tool. An uninterruptible tool gets one that only its timeout
/// fires.
fn cancel_for(tool: &Tool, context: &Context) -> CancelToken {
    if tool.0.uninterruptible { CancelToken::new() } else { context.cancel.clone() }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.cancel.cancel();
        self.open.values().for_each(|call| self.shared.config.activity.unlist(call.activity_key));
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("calls", &self.open.len()).finish_non_exhaustive()
    }
}
