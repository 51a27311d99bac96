use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::config::Config;
use crate::sync::lock;
use crate::table::{Limits, Table};
use crate::worker::{Scope, Worker};
use crate::{
    ActiveCall, Approver, Batch, Call, CancelToken, Checkpointer, Recovery, Registry, Ruling,
    RunInfo, Tool, ToolError, ToolReply, ToolSet, ToolStats, Trust, Values,
};

/// Validates, approves and runs calls. Cheap to clone; clones share the active calls and the
/// statistics.
#[derive(Clone, Default)]
pub struct Scheduler(pub(crate) Arc<Config>);

impl Scheduler {
    /// A scheduler with the defaults and no tools.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets where tools come from.
    #[must_use]
    pub fn registry(self, registry: Registry) -> Self {
        self.edit(|config| config.registry = registry)
    }

    /// The most calls of one step that run at once: 5 by default, and at least 1.
    #[must_use]
    pub fn concurrency(self, calls: usize) -> Self {
        self.edit(|config| config.concurrency = calls.max(1))
    }

    /// The most calls that run at once in all the runs that use this scheduler or a later clone
    /// of it. There is no limit by default. A call to a sub-agent does not count, but its own do.
    #[must_use]
    pub fn total_concurrency(self, calls: usize) -> Self {
        let permits = Semaphore::new(calls.clamp(1, Semaphore::MAX_PERMITS));
        self.edit(|config| config.total_concurrency = Some(Arc::new(permits)))
    }

    /// The time limit of a tool that has none of its own. 5 minutes by default.
    #[must_use]
    pub fn timeout(self, limit: Duration) -> Self {
        self.edit(|config| config.timeout = limit)
    }

    /// Decides, by tool and arguments, what runs, asks or is refused.
    #[must_use]
    pub fn policy(self, policy: impl Fn(&Tool, &Value) -> Ruling + Send + Sync + 'static) -> Self {
        self.edit(|config| config.policy = Some(Arc::new(policy)))
    }

    /// Sets where answers of "always" are kept. Keep a clone to list, save and revoke them.
    #[must_use]
    pub fn trust(self, trust: Trust) -> Self {
        self.edit(|config| config.trust = trust)
    }

    /// Sets who answers approval requests while the run waits. Without an approver they stay
    /// pending, and the run suspends.
    #[must_use]
    pub fn approver(self, approver: impl Approver + 'static) -> Self {
        self.edit(|config| config.approver = Some(Arc::new(approver)))
    }

    /// Sets what takes a checkpoint before each destructive call.
    #[must_use]
    pub fn checkpointer(self, checkpointer: impl Checkpointer + 'static) -> Self {
        self.edit(|config| config.checkpointer = Some(Arc::new(checkpointer)))
    }

    /// Sets a handler for the errors with this code that a running tool ends in, including timeouts
    /// and panics. The handler runs at most once for each call.
    #[must_use]
    pub fn recover<Fut>(
        self,
        code: impl Into<String>,
        recover: impl Fn(ToolError) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Recovery> + Send + 'static,
    {
        self.edit(|config| {
            config.recoveries.insert(code.into(), Arc::new(move |error| recover(error).boxed()));
        })
    }

    /// The registry's tools, brought up to date where a source says that they have changed.
    pub async fn fresh_tools(&self) -> ToolSet {
        self.0.registry.fresh_tools().await
    }

    /// The registry's tools as they were last discovered.
    pub fn tools(&self) -> ToolSet {
        self.0.registry.tools()
    }

    /// Runs `calls` as the calls of one step, in their order, among the registry's tools. `cancel`
    /// cancels them all. To go on with a call that is left waiting, run it again with
    /// [`Call::resume`], followed by the calls that waited behind it.
    pub async fn run(&self, calls: impl IntoIterator<Item = Call>, cancel: &CancelToken) -> Batch {
        let calls: Vec<_> = calls.into_iter().collect();
        let tools = cancel.until_cancelled(self.fresh_tools()).await.unwrap_or_default();
        let mut batch = self.batch(tools, Values::default(), cancel);
        calls.into_iter().for_each(|call| batch.push(call));
        batch.seal();
        batch
    }

    /// Runs one call of a tool in the registry.
    pub async fn call(&self, name: &str, input: Value) -> Result<ToolReply, ToolError> {
        let mut batch = self.run([Call::new("call", name, input)], &CancelToken::new()).await;
        while let Some(event) = batch.next().await {
            if let Some(result) = event.state.to_result() {
                return result;
            }
        }
        let message = format!(
            "{name} waits for an approval or a client's result; set an approver, or run it in an agent"
        );
        Err(ToolError::new(ToolError::NOT_RUN, message).recoverable())
    }

    /// Starts a batch: the calls of one step, among `tools`. `cancel` cancels them all.
    #[doc(hidden)]
    pub fn batch(&self, tools: ToolSet, values: Values, cancel: &CancelToken) -> Batch {
        let run = RunInfo::new(uuid::Uuid::new_v4().to_string(), None, values);
        let scope = Scope {
            tools,
            run,
            may_rediscover: true,
            repairs: false,
            hooks: Vec::new(),
            delegates: false,
        };
        Batch::new(Table::new(self.limits()), self.worker(scope, cancel))
    }

    /// A worker for the calls of one step. `cancel` cancels them all.
    #[doc(hidden)]
    pub fn worker(&self, scope: Scope, cancel: &CancelToken) -> Worker {
        Worker::new(self.0.clone(), scope, cancel.child())
    }

    #[doc(hidden)]
    pub fn limits(&self) -> Limits {
        Limits { concurrency: self.0.concurrency, has_hooks: false }
    }

    /// The calls that are queued, waiting for the approver or running, oldest first.
    pub fn active(&self) -> Vec<ActiveCall> {
        lock(&self.0.activity.active).values().cloned().collect()
    }

    /// Counts and times, by tool name.
    pub fn stats(&self) -> BTreeMap<String, ToolStats> {
        lock(&self.0.activity.stats).clone()
    }

    /// Clears the statistics.
    pub fn reset_stats(&self) {
        lock(&self.0.activity.stats).clear();
    }

    fn edit(mut self, change: impl FnOnce(&mut Config)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduler").field("registry", &self.0.registry).finish_non_exhaustive()
    }
}
