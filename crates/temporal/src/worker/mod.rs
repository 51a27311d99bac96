//! The process that runs agents.

pub(crate) mod activities;
mod slice;
mod sweep;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use activities::WorkerActivities;
use futures::FutureExt;
use futures::future::BoxFuture;
use lariat_agent_loop::provider_core::Values;
use lariat_agent_loop::{Agent, CancelToken, Error, ErrorKind, RunInfo};
use lariat_cluster::Node;
use temporalio_sdk::runtime::RuntimeOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};

use crate::Client;
use crate::errors::{invalid, root_cause};
use crate::workflow::{ConversationWorkflow, SWEEP_LEASES, SweepWorkflow};

type ValuesFn = Arc<dyn Fn(RunInfo) -> BoxFuture<'static, Result<Values, Error>> + Send + Sync>;

/// Takes runs from a task queue and advances them. Give every worker of a queue the same agents.
#[derive(Clone)]
#[must_use = "a worker does nothing until it is run"]
pub struct Worker {
    client: Client,
    agents: BTreeMap<String, Agent>,
    /// A name that was given to two agents.
    repeated_name: Option<String>,
    values: Option<ValuesFn>,
    concurrency: usize,
    slice: Duration,
}

impl Worker {
    /// A worker on the client's store and task queue. Each worker needs a client of its own.
    pub fn new(client: Client) -> Self {
        Self {
            client,
            agents: BTreeMap::new(),
            repeated_name: None,
            values: None,
            concurrency: 100,
            slice: Duration::from_secs(60),
        }
    }

    /// Adds an agent, which clients [ask for](Client::agent) by `name`. It may be a
    /// [`TypedAgent`](lariat_agent_loop::TypedAgent).
    pub fn agent(mut self, name: impl Into<String>, agent: impl Into<Agent>) -> Self {
        let name = name.into();
        if self.agents.insert(name.clone(), agent.into()).is_some() {
            self.repeated_name = Some(name);
        }
        self
    }

    /// Sets the function that supplies a run's [values](lariat_agent_loop::RunInput::value). They
    /// are never stored, so it is called for each slice of the run.
    ///
    /// After a [retryable](Error::is_retryable) error it is called again. Any other fails the run.
    pub fn values<Fut>(mut self, supply: impl Fn(RunInfo) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<Values, Error>> + Send + 'static,
    {
        self.values = Some(Arc::new(move |run| supply(run).boxed()));
        self
    }

    /// The most runs that it advances at once. 100 by default. Suspended runs do not count.
    pub fn concurrency(mut self, runs: usize) -> Self {
        self.concurrency = runs;
        self
    }

    /// How long a run keeps this worker before it goes back to the queue, at the end of a step.
    /// One minute by default. Each slice reads the journal again, from its last compaction.
    ///
    /// An agent with a [`timeout`](lariat_agent_loop::AgentBuilder::timeout) is not sliced, since
    /// its time would begin again.
    pub fn slice(mut self, length: Duration) -> Self {
        self.slice = length;
        self
    }

    /// Works until SIGTERM or Ctrl-C, and then ends as [`run_until`](Self::run_until) does.
    pub async fn run(self) -> Result<(), Error> {
        self.run_until(termination()?).await
    }

    /// Works until `shutdown` completes. Each run then finishes its current step, with that step's
    /// calls, and goes back to the queue. If the future is dropped instead, other workers may
    /// get its runs only after a lease.
    pub async fn run_until(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        self.check()?;
        let client = self.client.clone();
        // Starting the sweep also checks that the namespace exists, and that the API key may use
        // it.
        client.temporal().start_sweep(client.task_queue()).await?;
        let (stopping, runtime) = (CancelToken::new(), tokio::runtime::Handle::current());
        let (report, ended) = tokio::sync::oneshot::channel();
        let token = stopping.clone();
        // The SDK's future is not `Send`, so it gets a thread. Activities run on the runtime.
        std::thread::Builder::new()
            .name("lariat-temporal".to_owned())
            .spawn(move || runtime.block_on(self.work_while_awaited(token, report)))
            .map_err(|cause| broken(&cause))?;
        let watch = async {
            tokio::select! {
                () = shutdown => stopping.cancel(),
                () = keep_sweep(&client) => {}
            }
            std::future::pending().await
        };
        tokio::select! {
            ended = ended => ended.map_err(|cause| broken(&cause))?,
            never = watch => never,
        }
    }

    async fn work_while_awaited(
        self,
        stopping: CancelToken,
        mut report: tokio::sync::oneshot::Sender<Result<(), Error>>,
    ) {
        tokio::select! {
            // Check for a dropped caller first. The runtime may be shutting down, and its timers
            // then panic if they are polled.
            biased;
            () = report.closed() => {}
            ended = self.work(stopping.clone()) => drop(report.send(ended)),
        }
        stopping.cancel();
    }

    fn check(&self) -> Result<(), Error> {
        if let Some(name) = &self.repeated_name {
            return Err(invalid(format!("two agents are named '{name}'")));
        }
        if self.agents.is_empty() {
            return Err(invalid("the worker has no agent; add one"));
        }
        if self.concurrency == 0 {
            return Err(invalid("the worker's concurrency is 0; allow at least one run"));
        }
        Ok(())
    }

    async fn work(self, stopping: CancelToken) -> Result<(), Error> {
        let (lease, sdk_client) = (self.client.lease(), self.client.temporal().0.clone());
        let node = Node::start(self.client.store().clone(), lease);
        let slots = FixedSizeSlotSupplier::new;
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(slots(self.concurrency))
            .workflow_task_slot_supplier(slots(100))
            .local_activity_task_slot_supplier(slots(1))
            .nexus_task_slot_supplier(slots(1))
            .build();
        let options = WorkerOptions::new(self.client.task_queue())
            .tuner(tuner)
            .max_heartbeat_throttle_interval(lease / 4)
            // A workflow waits this long for the worker that had it last, which may be dead.
            .sticky_queue_schedule_to_start_timeout(Duration::from_secs(1))
            .register_workflow_with_factory(move || ConversationWorkflow::with_lease(lease))
            .and_then(|it| {
                it.register_workflow_with_factory(move || SweepWorkflow::with_lease(lease))
            })
            .map_err(|cause| broken(&cause))?
            .register_activities(WorkerActivities::new(self, node.clone(), stopping.clone()))
            .build();
        let runtime = Runtime::from_current_tokio(RuntimeOptions::default())
            .map_err(|cause| broken(&cause))?;
        let mut worker = temporalio_sdk::Worker::new(&runtime, sdk_client, options)
            .map_err(|cause| broken(&cause))?;
        let stop_polling = OnDrop(worker.shutdown_handle());
        let watch = async {
            stopping.cancelled().await;
            drop(stop_polling);
            std::future::pending().await
        };
        let ended = tokio::select! {
            ended = worker.run() => ended,
            never = watch => never,
        };
        node.close().await;
        ended.map_err(|cause| broken(&cause))
    }
}

fn termination() -> Result<impl Future<Output = ()>, Error> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let listen = |kind| signal(kind).map_err(|cause| broken(&cause));
        let mut terminate = listen(SignalKind::terminate())?;
        let mut interrupt = listen(SignalKind::interrupt())?;
        Ok(async move {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        })
    }
    #[cfg(not(unix))]
    Ok(tokio::signal::ctrl_c().map(drop))
}

/// Starts the sweep again if someone has ended it, or if Temporal has lost it.
async fn keep_sweep(client: &Client) {
    loop {
        tokio::time::sleep(client.lease() * SWEEP_LEASES * 2).await;
        if let Err(error) = client.temporal().start_sweep(client.task_queue()).await {
            tracing::warn!(%error, "the sweep for stranded runs may not be running");
        }
    }
}

fn broken(cause: &(dyn std::error::Error + 'static)) -> Error {
    Error::new(ErrorKind::Server, format!("the Temporal worker failed: {}", root_cause(cause)))
}

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker")
            .field("client", &self.client)
            .field("agents", &self.agents.keys())
            .finish_non_exhaustive()
    }
}
