//! Carries out the orders of a call table, and reports what came of them. It decides nothing.

mod execute;
mod job;

use std::collections::HashMap;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::task::{Context as TaskContext, Poll};

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
pub use job::Scope;
use job::{Job, Shared};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::config::Config;
use crate::context::ProgressReports;
use crate::panic::panicked;
use crate::table::{Order, Report, Work};
use crate::{CallEvent, CallState, CancelToken, Context};

/// Works for the calls of one step. Dropping it cancels them.
pub struct Worker {
    shared: Arc<Shared>,
    cancel: CancelToken,
    open: HashMap<usize, OpenCall>,
    reports: FuturesUnordered<BoxFuture<'static, (usize, Report)>>,
    progress: Arc<ProgressReports>,
}

struct OpenCall {
    job: Arc<Job>,
    name: String,
    /// Its key among the scheduler's active calls.
    listing: u64,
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
    pub fn obey(&mut self, index: usize, order: Order) -> Option<Box<CallEvent>> {
        match (order, self.open.get(&index)) {
            (Order::Show(event), _) => {
                self.track(index, &event);
                return Some(event);
            }
            (Order::Remember(pending, answer), _) => {
                self.shared.config.trust.remember(&pending, &answer)
            }
            (Order::Abort, Some(call)) => call.job.cancel.cancel(),
            (Order::Work(work), Some(_)) => self.start(index, work),
            (_, None) => {}
        }
        None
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

    /// Keeps the scheduler's active calls and statistics in step with what is shown.
    fn track(&mut self, index: usize, event: &CallEvent) {
        let activity = &self.shared.config.activity;
        let call = self.open.entry(index).or_insert_with(|| {
            let cancel = self.cancel.child();
            let (shared, call_id) = (self.shared.clone(), event.tool_call_id.clone());
            let job =
                Arc::new(Job { shared, call_id, cancel: cancel.clone(), tool: OnceLock::new() });
            let listing = activity.list(event, cancel.clone());
            let requested = async move { cancel.cancelled().await };
            self.reports.push(requested.map(move |()| (index, Report::CancelRequested)).boxed());
            OpenCall { job, name: event.tool_name.clone(), listing, started: None }
        });
        activity.update(call.listing, event);
        // Only known tools are counted, so names that a model made up cannot grow the statistics.
        if let Some(tool) = call.job.tool.get().filter(|_| event.state.is_final()) {
            let ran_for = call.started.map(|started| started.elapsed());
            activity.count(tool.name(), &event.state, ran_for.unwrap_or_default());
        }
    }

    fn start(&mut self, index: usize, work: Work) {
        let Some(call) = self.open.get_mut(&index) else {
            return;
        };
        let (job, name) = (call.job.clone(), call.name.clone());
        let report = match (work, job.tool.get()) {
            (Work::Run(input), Some(tool)) if !job.cancel.is_cancelled() => {
                call.started = Some(Instant::now());
                let context = Context {
                    call_id: job.call_id.clone(),
                    index,
                    progress: self.progress.clone(),
                    cancel: job.cancel.clone(),
                    values: self.shared.scope.values.clone(),
                };
                let config = self.shared.config.clone();
                execute::spawn(config, tool.clone(), input, context).map(Report::Ended).boxed()
            }
            (work, _) => async move {
                let work = AssertUnwindSafe(job.perform(work)).catch_unwind();
                match job.cancel.until_cancelled(work).await {
                    Some(Ok(report)) => report.unwrap_or_else(Report::Ended),
                    Some(Err(panic)) => Report::Ended(panicked(&name, &*panic).into()),
                    None => Report::Ended(CallState::Cancelled { started: false }),
                }
            }
            .boxed(),
        };
        self.reports.push(report.map(move |report| (index, report)).boxed());
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.cancel.cancel();
        self.open.values().for_each(|call| self.shared.config.activity.unlist(call.listing));
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("calls", &self.open.len()).finish_non_exhaustive()
    }
}
