//! Runs the commands of one agent's machine, and turns what comes of them into its inputs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::FutureExt;
use futures::future::BoxFuture;
use lariat_tools::worker::{Scope, Worker};
use lariat_tools::{Values, panic_message};

use super::attempt::{Attempt, Next};
use super::request::{self, Prepared};
use crate::config::Config;
use crate::errors::invalid;
use crate::journal::state::State;
use crate::machine::{Command, Input};
use crate::{CancelToken, Error, ErrorKind, Event, Outcome, ToolSet};

pub(super) struct Runner {
    config: Arc<Config>,
    values: Values,
    cancel: CancelToken,
    /// Gives the ending when a cancel or the time limit comes. It is `None` after that.
    stopped: Option<BoxFuture<'static, Outcome>>,
    /// Fixed for the run, unless a rediscovery changes them.
    tools: ToolSet,
    /// The only tools that the current step may call, if those are not the run's own.
    offered: Option<ToolSet>,
    task: Task,
    worker: Option<Worker>,
}

/// The one command, other than calls, that is under way.
#[derive(Default)]
enum Task {
    #[default]
    None,
    Working(BoxFuture<'static, Done>),
    /// The request waits for the machine to send it.
    Prepared(Box<Prepared>),
    Streaming(Box<Attempt>),
}

enum Done {
    Input(Input),
    Discovered(ToolSet),
    Prepared(Box<Prepared>),
}

impl Runner {
    pub(super) fn new(config: Arc<Config>, values: Values, cancel: CancelToken) -> Self {
        let stopped = Some(stopped(&config, cancel.clone()).boxed());
        let tools = config.tools.clone();
        Self {
            config,
            values,
            cancel,
            stopped,
            tools,
            offered: None,
            task: Task::None,
            worker: None,
        }
    }

    /// Starts a command. Returns the event to show, if it has one.
    pub(super) fn run(&mut self, command: Command, state: &State) -> Option<Event> {
        let config = self.config.clone();
        match command {
            Command::Emit(event) => return Some(event),
            Command::Discover => {
                self.work(async move { Done::Discovered(config.scheduler.fresh_tools().await) })
            }
            Command::Sleep(wait) => {
                self.work(tokio::time::sleep(wait).map(|()| Done::Input(Input::Ready)))
            }
            Command::Prepare(plan) => {
                if self.worker.take().is_some_and(|worker| worker.has_rediscovered()) {
                    self.tools = config.tools.union(&config.scheduler.tools());
                }
                let (tools, values) = (self.tools.clone(), self.values.clone());
                self.work(request::prepare(config, state, plan, tools, values).map(|prepared| {
                    match prepared {
                        Ok(prepared) => Done::Prepared(Box::new(prepared)),
                        Err(reason) => Done::Input(Input::Stop(reason.into())),
                    }
                }));
            }
            Command::Send { step } => {
                if let Task::Prepared(mut prepared) = std::mem::take(&mut self.task) {
                    self.offered = prepared.offered.take();
                    self.task = Task::Streaming(Box::new(Attempt::new(*prepared, step)));
                }
            }
            Command::Abort => {
                if let Task::Streaming(attempt) = std::mem::take(&mut self.task) {
                    self.work(std::future::ready(Done::Input(attempt.aborted())));
                }
            }
            Command::ResumeCalls { offered } => {
                self.offered = offered.map(|names| {
                    self.tools.filter(|tool| names.iter().any(|name| name == tool.name()))
                });
            }
            Command::Call { index, order, quietly } => {
                return self.worker().obey(index, order).filter(|_| !quietly).map(Event::ToolState);
            }
            Command::CheckAnswer(text) => self.work(async move {
                Done::Input(Input::Checked(
                    config.output.as_ref().map_or(Ok(()), |output| output.check(&text)),
                ))
            }),
            Command::End { .. } => {}
        }
        None
    }

    /// A stop comes first, and then calls, so that neither waits behind a fast stream.
    pub(super) fn poll(&mut self, state: &State, cx: &mut Context<'_>) -> Poll<Next> {
        if let Some(Poll::Ready(outcome)) =
            self.stopped.as_mut().map(|stopped| stopped.poll_unpin(cx))
        {
            self.stopped = None;
            return Poll::Ready(Next::Input(Input::Stop(outcome)));
        }
        if let Some(Poll::Ready((index, report))) =
            self.worker.as_mut().map(|worker| worker.poll_report(cx))
        {
            return Poll::Ready(Next::Input(Input::Call(index, report)));
        }
        // Hooks, tool sources, models and output types are the user's code, and may panic.
        let error = match catch_unwind(AssertUnwindSafe(|| self.poll_task(state, cx))) {
            Ok(Poll::Pending) => return Poll::Pending,
            Ok(Poll::Ready(Ok(next))) => return Poll::Ready(next),
            Ok(Poll::Ready(Err(error))) => error,
            Err(panic) if matches!(self.task, Task::Streaming(_)) => Error::new(
                ErrorKind::Protocol,
                format!("the model's backend panicked: {}", panic_message(&*panic)),
            ),
            Err(panic) => invalid(format!(
                "a hook, a tool source or the output type panicked: {}",
                panic_message(&*panic)
            )),
        };
        Poll::Ready(Next::Input(match std::mem::take(&mut self.task) {
            Task::Streaming(attempt) => attempt.failed(error),
            _ => Input::Stop(error.into()),
        }))
    }

    fn poll_task(&mut self, state: &State, cx: &mut Context<'_>) -> Poll<Result<Next, Error>> {
        let done = match &mut self.task {
            Task::None | Task::Prepared(_) => return Poll::Pending,
            Task::Working(work) => ready!(work.poll_unpin(cx)),
            Task::Streaming(attempt) => match ready!(attempt.poll(&state.call_ids, cx))? {
                Next::Input(replied @ Input::Replied(_)) => Done::Input(replied),
                next => return Poll::Ready(Ok(next)),
            },
        };
        self.task = Task::None;
        Poll::Ready(Ok(Next::Input(match done {
            Done::Input(input) => input,
            Done::Discovered(tools) => {
                self.tools = self.config.tools.union(&tools);
                Input::Ready
            }
            Done::Prepared(prepared) => {
                let request = prepared.request.clone();
                self.task = Task::Prepared(prepared);
                Input::Prepared(request)
            }
        })))
    }

    fn work(&mut self, work: impl Future<Output = Done> + Send + 'static) {
        self.task = Task::Working(work.boxed());
    }

    fn worker(&mut self) -> &mut Worker {
        self.worker.get_or_insert_with(|| {
            let may_rediscover = self.offered.is_none();
            let tools = self.offered.as_ref().unwrap_or(&self.tools).clone();
            let scope = Scope { tools, may_rediscover, values: self.values.clone() };
            self.config.scheduler.worker(scope, &self.cancel)
        })
    }
}

/// The time limit counts from now, and works through the cancel signal so that tools see it too.
fn stopped(config: &Config, cancel: CancelToken) -> impl Future<Output = Outcome> + use<> {
    let timeout = config.timeout.map(|limit| (limit, Box::pin(tokio::time::sleep(limit))));
    async move {
        let Some((limit, expired)) = timeout else {
            cancel.cancelled().await;
            return Outcome::Cancelled;
        };
        if cancel.until_cancelled(expired).await.is_none() {
            return Outcome::Cancelled;
        }
        cancel.cancel();
        let message = format!("the run did not finish within {limit:?}; raise the agent's timeout");
        Error::new(ErrorKind::Timeout, message).with_retryable(false).into()
    }
}
