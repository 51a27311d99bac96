//! The life of one call, from its arrival to its ending.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::batch::{Gate, Shared};
use crate::execute::{execute, panicked};
use crate::outbox::Reporter;
use crate::tool::invalid_arguments;
use crate::{Answer, Call, CallState, CancelToken, Context, Effect, Tool, ToolError, lock};

/// What a call means for the later calls of its step.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    /// Its tool is not known yet, and may be destructive.
    Unknown,
    Open {
        barrier: bool,
    },
    /// It waits for an answer, or for a call that does.
    Parked {
        barrier: bool,
    },
    Ended,
}

/// Why a call goes no further in this batch.
pub(crate) enum Stop {
    Ended(CallState),
    Parked,
}

impl From<ToolError> for Stop {
    fn from(error: ToolError) -> Self {
        Self::Ended(CallState::Error { error })
    }
}

pub(crate) struct Job {
    pub(crate) batch: Arc<Shared>,
    pub(crate) reporter: Arc<Reporter>,
    cancel: CancelToken,
    index: usize,
    place: watch::Sender<Place>,
    may_rediscover: bool,
    started: Option<Instant>,
}

impl Job {
    pub(crate) fn new(batch: Arc<Shared>, call: &Call, may_rediscover: bool) -> Self {
        // Before any call of the batch runs, so that an "always" covers the earlier ones too.
        if let Some((request, Some(answer))) = &call.earlier {
            batch.config.trust.remember(request, answer);
        }
        let cancel = batch.cancel.child();
        let activity = batch.config.activity.clone();
        let reporter = Reporter::new(
            call.id.clone(),
            call.name.clone(),
            cancel.clone(),
            batch.outbox.clone(),
            activity,
        );
        let (place, seen) = watch::channel(Place::Unknown);
        let index = {
            let mut places = lock(&batch.places);
            places.push(seen);
            places.len() - 1
        };
        Self {
            batch,
            reporter: Arc::new(reporter),
            cancel,
            index,
            place,
            may_rediscover,
            started: None,
        }
    }

    pub(crate) async fn run(mut self, call: Call) {
        // Rules, policies and approvers are the user's code too.
        let ending = match AssertUnwindSafe(self.steps(call)).catch_unwind().await {
            Ok(Ok(ending) | Err(Stop::Ended(ending))) => ending,
            Ok(Err(Stop::Parked)) => {
                let barrier = *self.place.borrow() == Place::Open { barrier: true };
                self.place.send_replace(Place::Parked { barrier });
                return;
            }
            Err(panic) => CallState::Error { error: panicked(&self.reporter.tool_name, &*panic) },
        };
        // Names that a model made up must not grow the statistics.
        if self.place.send_replace(Place::Ended) != Place::Unknown {
            let ran_for = self.started.map_or(Duration::ZERO, |started| started.elapsed());
            self.batch.config.activity.count(&self.reporter.tool_name, &ending, ran_for);
        }
        self.reporter.report(ending);
    }

    async fn steps(&mut self, call: Call) -> Result<CallState, Stop> {
        const UNSTARTED: CallState = CallState::Cancelled { started: false };
        self.reporter.report(CallState::Validating);
        if let Some((_, Some(Answer::Result(output)))) = call.earlier {
            return Ok(CallState::Success { output, artifacts: Vec::new() });
        }
        let (tool, input, function) =
            self.cancel.until_cancelled(self.admit(call)).await.ok_or(Stop::Ended(UNSTARTED))??;
        self.reporter.report(CallState::Scheduled);
        let Some(_slot) = self.cancel.until_cancelled(self.batch.running.acquire()).await else {
            return Ok(UNSTARTED);
        };
        self.check_gate()?;
        if let Some(checkpointer) =
            self.batch.config.checkpointer.as_ref().filter(|_| tool.effect() == Effect::Destructive)
        {
            let saved = self.cancel.until_cancelled(checkpointer.checkpoint(&tool, &input)).await;
            saved.transpose().map_err(|cause| {
                let message = format!(
                    "{} did not run, because the checkpoint before it failed: {cause}",
                    tool.name()
                );
                ToolError::new(ToolError::CHECKPOINT_FAILED, message).recoverable()
            })?;
        }
        if !self.cancel.is_cancelled() {
            self.reporter.report_and_wait(CallState::Executing { effect: tool.effect() }).await;
        }
        if self.cancel.is_cancelled() {
            return Ok(UNSTARTED);
        }
        self.started = Some(Instant::now());
        let context = Context {
            reporter: self.reporter.clone(),
            cancel: self.cancel.clone(),
            values: self.batch.values.clone(),
        };
        Ok(execute(self.batch.config.clone(), tool, function, input, context).await)
    }

    /// All that comes before a call may run: its tool, its arguments, its turn and its approval.
    async fn admit(&self, call: Call) -> Result<(Tool, Value, crate::tool::Function), Stop> {
        let tool = self.find_tool(&call.name).await?;
        let barrier = tool.effect() == Effect::Destructive;
        self.place.send_replace(Place::Open { barrier });
        let input = match call.input {
            Ok(input) => input,
            Err(why) => {
                // If the step turns out to be cut, that is the cause to name.
                self.step_finished().await?;
                let message = format!(
                    "Invalid arguments for {}: {why}. Correct them and call it again.",
                    call.name
                );
                return Err(invalid_arguments(message).into());
            }
        };
        tool.validate(&input)?;
        let starts_early = tool.effect() == Effect::ReadOnly
            && tool.0.function.is_some()
            && !self.must_ask(&tool, &input)?;
        if !starts_early {
            self.step_finished().await?;
        }
        self.turn(barrier).await?;
        let input = self.permission(&tool, input, call.earlier).await?;
        match tool.0.function.clone() {
            Some(function) => Ok((tool, input, function)),
            None => {
                self.reporter.report(CallState::AwaitingResult {
                    pending: Box::new(self.pending(&tool, input)),
                });
                Err(Stop::Parked)
            }
        }
    }

    async fn find_tool(&self, name: &str) -> Result<Tool, Stop> {
        const MOST_NAMED: usize = 50;
        let Shared { tools, config, rediscovered, .. } = &*self.batch;
        if let Some(tool) = tools.get(name) {
            return Ok(tool.clone());
        }
        if self.may_rediscover {
            self.step_finished().await?;
            let refresh = || async {
                config.registry.refresh().await;
                config.registry.tools()
            };
            if let Some(tool) = rediscovered.get_or_init(refresh).await.get(name) {
                return Ok(tool.clone());
            }
        }
        let names: Vec<_> = tools.iter().take(MOST_NAMED).map(Tool::name).collect();
        let message = match tools.iter().len() {
            0 => format!(
                "There is no tool named '{name}'. No tools are available; answer without one."
            ),
            1..=MOST_NAMED => {
                format!("There is no tool named '{name}'. The tools are: {}.", names.join(", "))
            }
            _ => format!("There is no tool named '{name}'. Use one of those that were offered."),
        };
        Err(ToolError::new(ToolError::UNKNOWN_TOOL, message).recoverable().into())
    }

    pub(crate) async fn step_finished(&self) -> Result<(), Stop> {
        self.batch.gate.subscribe().wait_for(|gate| *gate != Gate::Streaming).await.ok();
        self.check_gate()
    }

    fn check_gate(&self) -> Result<(), Stop> {
        if *self.batch.gate.borrow() != Gate::Halted {
            return Ok(());
        }
        let message = "The call was not run, because the answer that held it was cut short.";
        Err(ToolError::new(ToolError::NOT_RUN, message).recoverable().into())
    }

    /// A barrier waits for every earlier call, and any call waits for every earlier barrier.
    async fn turn(&self, is_barrier: bool) -> Result<(), Stop> {
        for earlier in 0..self.index {
            let Some(mut place) = lock(&self.batch.places).get(earlier).cloned() else {
                break;
            };
            let settled = |place: &Place| match place {
                Place::Unknown => false,
                Place::Open { barrier } => !barrier && !is_barrier,
                Place::Parked { .. } | Place::Ended => true,
            };
            let place = place.wait_for(settled).await.map_or(Place::Ended, |place| *place);
            if matches!(place, Place::Parked { barrier } if barrier || is_barrier) {
                return Err(Stop::Parked);
            }
        }
        Ok(())
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.reporter.close();
    }
}
