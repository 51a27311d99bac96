//! Does the I/O for the machine. Its one rule: store the entries, then run the commands.

mod attempt;
mod clock;
mod ids;
mod meter;
mod request;
mod runner;
mod setup;
mod signals;
mod spans;
mod team;

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use attempt::Next;
use clock::Clock;
use runner::{Runner, Started};
use setup::Setup;
use signals::Signals;
use team::Team;
use tracing::Instrument;
use uuid::Uuid;

use crate::config::Config;
use crate::errors::invalid;
use crate::event::Events;
use crate::journal::entry::Entry;
use crate::machine::{Adoption, Command, Effects, Family, Input, Path, needs_its_type};
use crate::patience::Patience;
use crate::{
    CancelToken, Error, Event, Journal, Message, Outcome, RunInfo, RunInput, RunResult, Steering,
};

struct Driver<'a> {
    journal: &'a mut Journal,
    family: Family,
    team: Team,
    /// `None` if nobody but the observers reads the events.
    events: Option<Events>,
    steering: Steering,
    patience: Patience,
    /// The sub-agents whose calls have started, and which the machine has not been told of yet.
    adoptions: VecDeque<Adoption>,
}

/// Drives a run, and returns its last event.
pub(crate) async fn drive(
    config: Arc<Config>,
    input: RunInput,
    events: Events,
    steering: Steering,
) -> Event {
    let RunInput {
        mut journal,
        messages,
        values,
        cancel,
        pause,
        store_patience,
        conversation_id,
        deadline,
    } = input;
    let span = spans::agent(&config);
    span.record("gen_ai.conversation.id", conversation_id);
    let opened = open(&config, &mut journal, messages);
    let run_id = journal.runs().last().filter(|_| opened.is_ok()).map(|run| run.id().to_owned());
    let run = RunInfo::new(run_id.unwrap_or_default(), journal.key().map(str::to_owned), values);
    let setup = Arc::new(Setup::new(config, run, None));
    let result = match opened {
        Err(error) => RunResult::new(error.into(), journal, false),
        Ok(()) => {
            let patience = Patience::of_run(store_patience, &cancel);
            let mut signals = Signals::new(cancel, pause, setup.config.timeout);
            signals.deadline = deadline.map(|(wait, error)| (Clock::start(wait), error));
            let start = Input::Start { driver: Some(Uuid::new_v4().to_string()) };
            let mut driver =
                Driver::new(&mut journal, setup.clone(), signals, Some(events), steering.clone());
            driver.patience = patience;
            let ended = driver.run(start).instrument(span.clone()).await;
            drop(driver);
            for message in steering.close() {
                journal.record(Entry::Steered { message }).ok();
            }
            // An error means that the store is lost, or that another driver has the run. Only this
            // copy is closed: the stored run stays open for whoever can go on with it.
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
            request::name_session(&*config.model, &mut messages, || Uuid::new_v4().to_string());
            journal.begin(messages)
        }
        None if journal.state.open_run().is_none() => Err(invalid(
            "the journal has no open run to resume; begin one, or retry one that failed",
        )),
        None if journal.state.progress.is_typed && config.output.is_none() => Err(needs_its_type()),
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
        let family = Family::new(setup.rules());
        let patience = Patience::of_run(None, &signals.cancel);
        let team = Team::new(Runner::new(setup, Path::new(), signals));
        Self { journal, family, team, events, steering, patience, adoptions: VecDeque::new() }
    }

    async fn run(&mut self, first: Input) -> Result<Outcome, Error> {
        let mut effects = self.family.handle(&mut self.journal.state, &[], first)?;
        loop {
            let Effects { entries, commands } = effects;
            self.journal.entries.extend(entries);
            self.journal.flush(&self.patience).await?;
            let mut is_steered = false;
            for (path, command) in commands {
                match command {
                    Command::End { outcome, entries } if path.is_empty() => {
                        if self.end(&outcome, &entries).await? {
                            return Ok(outcome);
                        }
                        is_steered = true;
                    }
                    command => match self.team.start(&path, command, &self.journal.state) {
                        Started::Work => {}
                        Started::Event(event) => self.show(&path, event).await,
                        Started::Child(child) => self.adoptions.push_back(self.team.add(*child)),
                    },
                }
            }
            effects = match self.adoptions.pop_front() {
                Some(adoption) => self.family.adopt(&mut self.journal.state, adoption)?,
                None if is_steered => {
                    self.family.handle(&mut self.journal.state, &[], Input::Steered)?
                }
                None => {
                    let (path, input) = self.next_input().await?;
                    self.family.handle(&mut self.journal.state, &path, input)?
                }
            };
        }
    }

    /// Waits for the machine's next input. Deltas go straight to the consumer meanwhile.
    async fn next_input(&mut self) -> Result<(Path, Input), Error> {
        loop {
            let polled = poll_fn(|cx| match self.steering.poll_messages(cx) {
                Poll::Ready(messages) => Poll::Ready(Err(messages)),
                Poll::Pending => self.team.poll(&self.journal.state, cx).map(Ok),
            });
            match polled.await {
                Ok((path, Next::Event(event))) => self.show(&path, event).await,
                Ok((path, Next::Input(input))) => return Ok((path, input)),
                Err(messages) => self.store_steering(messages).await?,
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
            if self.journal.commit(entries, &self.patience).await? {
                return Ok(true);
            }
        }
    }

    async fn store_steering(&mut self, messages: Vec<Message>) -> Result<(), Error> {
        let entries: Vec<_> =
            messages.into_iter().map(|message| Entry::Steered { message }).collect();
        loop {
            match self.journal.commit(&entries, &self.patience).await {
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

    async fn show(&mut self, path: &[String], event: Event) {
        let event = self.team.observed(path, event);
        if let Some(events) = &self.events {
            events.emit(event).await;
        }
    }
}
