//! Runs the commands of one agent's machine, and turns what comes of them into its inputs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::FutureExt;
use futures::future::BoxFuture;
use lariat_tools::panic_message;
use lariat_tools::table::{Order, Report, Work};
use lariat_tools::worker::{Scope, Worker};
use serde_json::Value;
use tracing::Span;

use super::attempt::{Attempt, Next, Purpose};
use super::request::{self, Prepared};
use super::setup::Setup;
use super::signals::Signals;
use super::spans;
use super::time_limit::TimeLimit;
use crate::config::Config;
use crate::errors::invalid;
use crate::journal::state::State;
use crate::machine::{Command, Input, Path};
use crate::{CallState, Error, ErrorKind, Event, LanguageModel, ToolError, ToolSet};

pub(super) struct Runner {
    pub(super) setup: Arc<Setup>,
    pub(super) path: Path,
    pub(super) signals: Signals,
    /// A sub-agent's own span. The outermost agent's is around the whole driver.
    pub(super) span: Span,
    /// Fixed for the run, unless a rediscovery changes them.
    tools: ToolSet,
    /// The only tools that the current step may call, if those are not the run's own.
    offered: Option<ToolSet>,
    /// The model of the latest request, which also writes summaries unless another is chosen.
    model: Arc<dyn LanguageModel>,
    task: Task,
    worker: Option<Worker>,
    /// The position of the call that is waiting for the approver.
    asking: Option<usize>,
    /// Whether a partial object has been emitted and not yet withdrawn.
    shows_partial: bool,
}

/// What the driver must do after a command was started.
pub(super) enum Started {
    /// Nothing. Any outcome arrives when the runner is polled.
    Work,
    /// Emit this event.
    Event(Event),
    /// Add this sub-agent.
    Child(Box<NewChild>),
}

pub(super) struct NewChild {
    pub(super) runner: Runner,
    /// The position of its call in the step.
    pub(super) index: usize,
    pub(super) task: String,
}

/// The command in progress. There is at most one, apart from tool calls, which the worker runs.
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
    pub(super) fn new(setup: Arc<Setup>, path: Path, signals: Signals) -> Self {
        let span = if path.is_empty() { Span::none() } else { spans::agent(&setup.config) };
        let (tools, model) = (setup.config.tools.clone(), setup.config.model.clone());
        Self {
            setup,
            path,
            signals,
            span,
            tools,
            offered: None,
            model,
            task: Task::None,
            worker: None,
            asking: None,
            shows_partial: false,
        }
    }

    pub(super) fn is_asking(&self) -> bool {
        self.asking.is_some()
    }

    pub(super) fn start(&mut self, command: Command, state: &State) -> Started {
        let (config, _entered) = (self.setup.config.clone(), self.span.clone().entered());
        match command {
            Command::Emit(Event::PartialObject { value: Value::Null }) => {
                return self.withdraw_partial();
            }
            Command::Emit(event) => return Started::Event(event),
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
                let preparing =
                    request::prepare(self.setup.clone(), state, plan, self.tools.clone());
                self.work(preparing.map(|prepared| match prepared {
                    Ok(prepared) => Done::Prepared(Box::new(prepared)),
                    Err(reason) => Done::Input(Input::Stop(reason.into())),
                }));
            }
            Command::Send { step } => {
                if let Task::Prepared(prepared) = std::mem::take(&mut self.task) {
                    let Prepared { model, call, offered, .. } = *prepared;
                    self.offered = offered;
                    let purpose = Purpose::Step { number: step };
                    self.task = Task::Streaming(Box::new(Attempt::new(
                        &self.setup,
                        model,
                        call,
                        purpose,
                        state,
                    )));
                }
                // The run goes on, so what an earlier step showed was not its value.
                return self.withdraw_partial();
            }
            Command::Summarise(summary) => {
                let (model, purpose) = (
                    config.summariser.as_ref().unwrap_or(&self.model).clone(),
                    Purpose::Summary { wait: summary.wait },
                );
                let call = request::for_summary(&self.setup, summary);
                self.task = Task::Streaming(Box::new(Attempt::new(
                    &self.setup,
                    model,
                    call,
                    purpose,
                    state,
                )));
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
                return self.carry_out(index, order, quietly);
            }
            Command::CheckAnswer(text) => self.work(async move {
                Done::Input(Input::Checked(
                    config.output.as_ref().map_or(Ok(()), |output| output.check(&text)),
                ))
            }),
            Command::End { .. } => {}
        }
        Started::Work
    }

    fn withdraw_partial(&mut self) -> Started {
        match std::mem::take(&mut self.shows_partial) {
            true => Started::Event(Event::PartialObject { value: Value::Null }),
            false => Started::Work,
        }
    }

    fn carry_out(&mut self, index: usize, order: Order, quietly: bool) -> Started {
        match order {
            Order::Delegate { call_id, input } => return self.delegate(index, call_id, &input),
            Order::Work(Work::Ask(_)) => self.asking = Some(index),
            _ => {}
        }
        let event = self.worker().carry_out(index, order).filter(|_| !quietly);
        event.map_or(Started::Work, |event| Started::Event(Event::ToolState(event)))
    }

    fn delegate(&mut self, index: usize, call_id: String, input: &Value) -> Started {
        let delegation = self.worker().delegate(index);
        let Some((Ok(config), call)) =
            delegation.map(|call| (call.agent.clone().downcast::<Config>(), call))
        else {
            let error = ToolError::new(
                ToolError::NOT_RUN,
                "The tool's agent is not one that this loop can run.",
            );
            self.work(std::future::ready(Done::Input(Input::Call(
                index,
                Report::Ended(CallState::ended(Err(error))),
            ))));
            return Started::Work;
        };
        // The sub-agent gets a child token, so that its own timeout is not mistaken for a cancel of
        // the call.
        let mut signals =
            Signals::new(call.cancel.child(), self.signals.pause.clone(), config.timeout);
        signals.tool_limit = Some(TimeLimit::start(call.timeout));
        let setup = Arc::new(Setup::new(config, call.run, Some(&self.setup)));
        let path = self.path.iter().cloned().chain([call_id]).collect();
        let task = input["task"].as_str().unwrap_or_default().to_owned();
        Started::Child(Box::new(NewChild { runner: Self::new(setup, path, signals), index, task }))
    }

    /// Polls cancellation and time limits first, then tool calls, and then the current task, so
    /// that a fast stream cannot starve the first two.
    pub(super) fn poll(&mut self, state: &State, cx: &mut Context<'_>) -> Poll<Next> {
        let _entered = self.span.clone().entered();
        if let Poll::Ready(input) = self.signals.poll(cx) {
            return Poll::Ready(Next::Input(input));
        }
        if let Some(Poll::Ready((index, report))) =
            self.worker.as_mut().map(|worker| worker.poll_report(cx))
        {
            self.asking.take_if(|asked| *asked == index);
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
                Next::Input(answered @ Input::Answered(_)) => Done::Input(answered),
                next => {
                    self.shows_partial |= matches!(next, Next::Event(Event::PartialObject { .. }));
                    return Poll::Ready(Ok(next));
                }
            },
        };
        self.task = Task::None;
        Poll::Ready(Ok(Next::Input(match done {
            Done::Input(input) => input,
            Done::Discovered(tools) => {
                self.tools = self.setup.config.tools.union(&tools);
                Input::Ready
            }
            Done::Prepared(prepared) => {
                let request = prepared.request.clone();
                self.model = prepared.model.clone();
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
            let (config, run, hooks) =
                (&self.setup.config, self.setup.run.clone(), self.setup.tool_hooks());
            let scope = Scope {
                tools,
                run,
                may_rediscover,
                repairs: config.repairs_calls,
                hooks,
                delegates: true,
            };
            config.scheduler.worker(scope, &self.signals.cancel)
        })
    }
}
