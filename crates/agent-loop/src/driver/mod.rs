//! Does the I/O for the state machine. It always stores the machine's entries before it runs the
//! commands that came with them.

mod attempt;
mod ids;
mod meter;
mod request;
mod runner;
mod runners;
mod setup;
mod signals;
mod spans;
mod time_limit;

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use attempt::Next;
use runner::{Runner, Started};
use runners::Runners;
use setup::Setup;
use signals::Signals;
use time_limit::TimeLimit;
use tracing::Instrument;
use uuid::Uuid;

use crate::config::Config;
use crate::errors::invalid;
use crate::event::Events;
use crate::journal::entry::Entry;
use crate::machine::{
    Command, Effects, Input, MachineTree, Path, SubagentStart, typed_agent_required,
};
use crate::store_retry::StoreRetry;
use crate::{
    CancelToken, Error, Event, Journal, Message, Outcome, RunInfo, RunInput, RunResult, Steering,
};

struct Driver<'a> {
    journal: &'a mut Journal,
    machines: MachineTree,
    runners: Runners,
    /// `None` if nobody but the observers reads the events.
    events: Option<Events>,
    steering: Steering,
    store_retry: StoreRetry,
    /// Sub-agents whose calls have started, and which the machine has not been given yet.
    new_subagents: VecDeque<SubagentStart>,
}

/// What woke the driver.
enum Polled {
    Steering(Vec<Message>),
    Runner(Path, Next),
}

/// Drives a run, and returns its last event. `input` is boxed, because the future would otherwise
/// keep room for it beside its fields.
pub(crate) async fn drive(
    config: Arc<Config>,
    input: Box<RunInput>,
    events: Events,
    steering: Steering,
) -> Event {
    let RunInput {
        mut journal,
        messages,
        values,
        cancel,
        pause,
        store_retry_time,
        conversation_id,
        deadline,
    } = *input;
    let span = spans::agent(&config);
    span.record("gen_ai.conversation.id", conversation_id);
    let opened = open(&config, &mut journal, messages);
    let run_id = journal.runs().last().filter(|_| opened.is_ok()).map(|run| run.id().to_owned());
    let run = RunInfo::new(run_id.unwrap_or_default(), journal.key().map(str::to_owned), values);
    let setup = Arc::new(Setup::new(config, run, None));
    let result = match opened {
        Err(error) => RunResult::new(error.into(), journal, false),
        Ok(()) => {
            let store_retry = StoreRetry::of_run(store_retry_time, &cancel);
            let mut signals = Signals::new(cancel, pause, setup.config.timeout);
            signals.deadline = deadline.map(|(wait, error)| (TimeLimit::start(wait), error));
            let start = Input::Start { driver: Some(Uuid::new_v4().to_string()) };
            let mut driver =
                Driver::new(&mut journal, setup.clone(), signals, Some(events), steering.clone());
            driver.store_retry = store_retry;
            let ended = driver.run(start).instrument(span.clone()).await;
            drop(driver);
            for message in steering.close() {
                journal.record(Entry::Steered { message }).ok();
            }
            // An error means that the store is unreachable, or that another driver has claimed the
            // run. End the run in this in-memory journal only, so that the stored run stays open
            // for another driver.
            let outcome = ended.unwrap_or_else(|error| {
                journal.end(error.clone().into()).err().unwrap_or(error).into()
            });
            RunResult::new(outcome, journal, true)
        }
    };
    steering.close();
    spans::record_ending(&span, result.usage(), result.error());
    let end = Event::RunEnd(result);
    setup.observe(&end);
    end
}

/// Summarises a conversation that has no open run.
pub(crate) async fn compact(config: Arc<Config>, journal: &mut Journal) -> Result<bool, Error> {
    let run = match journal.runs().last() {
        None => return Ok(false),
        Some(run) if run.is_open() => {
            return Err(invalid("a run is still open; finish or cancel it before you compact"));
        }
        Some(run) => {
            RunInfo::new(run.id().to_owned(), journal.key().map(str::to_owned), Default::default())
        }
    };
    let (before, request) =
        (journal.state.view.compaction.from, request::for_compaction(&config, &journal.state));
    let signals = Signals::new(CancelToken::new(), None, config.timeout);
    let mut driver = Driver::new(
        journal,
        Arc::new(Setup::new(config, run, None)),
        signals,
        None,
        Steering::default(),
    );
    match driver.run(Input::Compact(request)).await? {
        Outcome::Failed { error } => Err(error),
        _ => Ok(driver.journal.state.view.compaction.from > before),
    }
}

fn open(
    config: &Config,
    journal: &mut Journal,
    messages: Option<Vec<Message>>,
) -> Result<(), Error> {
    match messages {
        Some(mut messages) => {
            request::add_session_id(&*config.model, &mut messages, || Uuid::new_v4().to_string());
            journal.begin(messages)
        }
        None if journal.state.open_run().is_none() => Err(invalid(
            "the journal has no open run to resume; begin one, or retry one that failed",
        )),
        None if journal.state.progress.is_typed && config.output.is_none() => {
            Err(typed_agent_required())
        }
        None => Ok(()),
    }
}

impl<'a> Driver<'a> {
    fn new(
        journal: &'a mut Journal,
        setup: Arc<Setup>,
        signals: Signals,
        events: Option<Events>,
        steering: Steering,
    ) -> Self {
        let machines = MachineTree::new(setup.rules());
        let store_retry = StoreRetry::of_run(None, &signals.cancel);
        let runners = Runners::new(Runner::new(setup, Path::new(), signals));
        Self {
            journal,
            machines,
            runners,
            events,
            steering,
            store_retry,
            new_subagents: VecDeque::new(),
        }
    }

    async fn run(&mut self, first: Input) -> Result<Outcome, Error> {
        let mut effects = self.machines.handle(&mut self.journal.state, &[], first)?;
        loop {
            let Effects { entries, commands } = effects;
            self.journal.entries.extend(entries);
            self.journal.flush(&self.store_retry).await?;
            let mut is_steered = false;
            for (path, command) in commands {
                match command {
                    Command::End { outcome, entries } if path.is_empty() => {
                        if self.end(&outcome, &entries).await? {
                            return Ok(outcome);
                        }
                        is_steered = true;
                    }
                    command => match self.runners.start(&path, command, &self.journal.state) {
                        Started::Work => {}
                        Started::Event(event) => self.emit(&path, event).await,
                        Started::Child(child) => {
                            self.new_subagents.push_back(self.runners.add(*child))
                        }
                    },
                }
            }
            effects = match self.new_subagents.pop_front() {
                Some(subagent) => {
                    self.machines.start_subagent(&mut self.journal.state, subagent)?
                }
                None if is_steered => {
                    self.machines.handle(&mut self.journal.state, &[], Input::Steered)?
                }
                None => {
                    let (path, input) = self.next_input().await?;
                    self.machines.handle(&mut self.journal.state, &path, input)?
                }
            };
        }
    }

    /// Waits for the machine's next input. Deltas go straight to the consumer meanwhile.
    async fn next_input(&mut self) -> Result<(Path, Input), Error> {
        loop {
            let polled = poll_fn(|cx| match self.steering.poll_messages(cx) {
                Poll::Ready(messages) => Poll::Ready(Polled::Steering(messages)),
                Poll::Pending => self
                    .runners
                    .poll(&self.journal.state, cx)
                    .map(|(path, next)| Polled::Runner(path, next)),
            });
            match polled.await {
                Polled::Runner(path, Next::Event(event)) => self.emit(&path, event).await,
                Polled::Runner(path, Next::Input(input)) => return Ok((path, input)),
                Polled::Steering(messages) => self.store_steering(messages).await?,
            }
        }
    }

    /// Stores the ending. Returns false, with the run still open, if the run would have completed
    /// and a steering message came first.
    async fn end(&mut self, outcome: &Outcome, entries: &[Entry]) -> Result<bool, Error> {
        self.store_steering(self.steering.close()).await?;
        loop {
            let is_steered = self.journal.state.open_run().is_some()
                && !self.journal.state.progress.inbox.is_empty();
            if is_steered && *outcome == Outcome::Completed {
                self.steering.reopen();
                return Ok(false);
            }
            if self.journal.commit(entries, &self.store_retry).await? {
                return Ok(true);
            }
        }
    }

    async fn store_steering(&mut self, messages: Vec<Message>) -> Result<(), Error> {
        let entries: Vec<_> =
            messages.into_iter().map(|message| Entry::Steered { message }).collect();
        loop {
            match self.journal.commit(&entries, &self.store_retry).await {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(error) => {
                    // The caller still finds the messages in the journal that it gets back.
                    entries.into_iter().try_for_each(|entry| self.journal.record(entry))?;
                    return Err(error);
                }
            }
        }
    }

    async fn emit(&mut self, path: &[String], event: Event) {
        let event = self.runners.observed(path, event);
        if let Some(events) = &self.events {
            events.emit(event).await;
        }
    }
}
