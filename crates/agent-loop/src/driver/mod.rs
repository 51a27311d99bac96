//! Does the I/O for the machine. Its one rule: store the entries, then run the commands.

mod attempt;
mod ids;
mod request;
mod runner;
mod spans;

use std::future::poll_fn;
use std::sync::Arc;

use attempt::Next;
use runner::Runner;
use tracing::Instrument;

use crate::config::Config;
use crate::errors::invalid;
use crate::event::Events;
use crate::machine::{Command, Input, Machine};
use crate::{Error, Journal, Outcome, RunInput, RunResult};

pub(crate) async fn drive(config: Arc<Config>, input: RunInput, events: Events) -> RunResult {
    let RunInput { mut journal, messages, values, cancel } = input;
    let span = spans::agent(&config);
    let opened = match messages {
        Some(messages) => journal.begin(messages),
        None if journal.state.open_run().is_some() => Ok(()),
        None => Err(invalid(
            "the journal has no open run to resume; begin one, or retry one that failed",
        )),
    };
    let result = match opened {
        Err(error) => RunResult::new(error.into(), journal, false),
        Ok(()) => {
            let (machine, runner) =
                (Machine::new(config.rules.clone()), Runner::new(config, values, cancel));
            let ended = run(&mut journal, machine, runner, events).instrument(span.clone()).await;
            // An error means that the store is lost, or that another driver has the run. Only this
            // copy is closed: the stored run stays open for whoever can go on with it.
            let outcome = ended.unwrap_or_else(|error| {
                journal.end(error.clone().into()).err().unwrap_or(error).into()
            });
            RunResult::new(outcome, journal, true)
        }
    };
    spans::record_ending(&span, result.usage(), result.error());
    result
}

async fn run(
    journal: &mut Journal,
    mut machine: Machine,
    mut runner: Runner,
    events: Events,
) -> Result<Outcome, Error> {
    let mut input = Input::Start;
    loop {
        let (entries, commands) = machine.handle(&mut journal.state, input)?;
        journal.entries.extend(entries);
        journal.save().await?;
        for command in commands {
            if let Command::End { outcome, entries } = command {
                entries.into_iter().try_for_each(|entry| journal.record(entry))?;
                return journal.save().await.map(|()| outcome);
            }
            if let Some(event) = runner.run(command, &journal.state) {
                events.emit(event).await;
            }
        }
        input = loop {
            match poll_fn(|cx| runner.poll(&journal.state, cx)).await {
                Next::Event(event) => events.emit(event).await,
                Next::Input(input) => break input,
            }
        };
    }
}
