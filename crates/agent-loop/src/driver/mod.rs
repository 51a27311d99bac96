//! Does the I/O that the plan asks for, and writes what came of it into the journal.

mod calls;
mod ids;
mod request;
mod step;

use std::pin::pin;
use std::sync::Arc;

use lariat_tools::{ToolSet, Values};
use tokio::time::Instant;
use tracing::field::Empty;
use tracing::{Instrument, Span};

use crate::agent::Config;
use crate::journal::entry::Entry;
use crate::plan::{self, Next};
use crate::run::Events;
use crate::{
    CancelToken, Error, ErrorKind, Journal, Message, Outcome, RunInput, RunResult, Usage, invalid,
};

struct Driver {
    config: Arc<Config>,
    journal: Journal,
    events: Events,
    values: Values,
    cancel: CancelToken,
    deadline: Option<Instant>,
    /// Fixed for the run, unless a rediscovery changes them.
    tools: ToolSet,
}

pub(crate) async fn drive(config: Arc<Config>, input: RunInput, events: Events) -> RunResult {
    let span = tracing::info_span!(
        "invoke_agent",
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.name = config.name,
        gen_ai.provider.name = config.model.provider(),
        gen_ai.request.model = config.model.model_id(),
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        error.r#type = Empty,
    );
    let RunInput { journal, messages, values, cancel } = input;
    let deadline = config.timeout.and_then(|limit| Instant::now().checked_add(limit));
    let driver = Driver {
        config,
        journal,
        events,
        values,
        cancel: cancel.clone(),
        deadline,
        tools: ToolSet::default(),
    };
    let mut run = pin!(driver.run(messages).instrument(span.clone()));
    let result = match deadline {
        Some(deadline) => match tokio::time::timeout_at(deadline, &mut run).await {
            Ok(result) => result,
            Err(_) => {
                cancel.cancel();
                run.await
            }
        },
        None => run.await,
    };
    record_ending(&span, result.usage(), result.error());
    result
}

fn record_ending(span: &Span, usage: Usage, error: Option<&Error>) {
    span.record("gen_ai.usage.input_tokens", usage.input_tokens.total);
    span.record("gen_ai.usage.output_tokens", usage.output_tokens.total);
    span.record("error.type", error.map(|error| error.kind().as_str()));
}

impl Driver {
    async fn run(mut self, messages: Option<Vec<Message>>) -> RunResult {
        let opened = match messages {
            Some(messages) => self.journal.begin(messages),
            None if self.journal.state.open_run().is_some() => Ok(()),
            None => Err(invalid(
                "the journal has no open run to resume; begin one, or retry one that failed",
            )),
        };
        if let Err(error) = opened {
            return RunResult::new(error.into(), self.journal, false);
        }
        let outcome = self.run_to_end().await.unwrap_or_else(|error| {
            // The store is lost, or another driver has the run. Only this copy is closed: the
            // stored run stays open for whoever can go on with it.
            self.journal.end(error.clone().into()).err().unwrap_or(error).into()
        });
        RunResult::new(outcome, self.journal, true)
    }

    async fn run_to_end(&mut self) -> Result<Outcome, Error> {
        let interrupted =
            self.journal.state.calls().map(|calls| calls.abandon(false)).unwrap_or_default();
        self.write([Entry::Claimed].into_iter().chain(interrupted)).await?;
        let discovered = self.cancel.until_cancelled(self.config.scheduler.fresh_tools()).await;
        self.tools = self.config.tools.union(&discovered.unwrap_or_default());
        let outcome = loop {
            let state = &self.journal.state;
            let run = state.open_run().ok_or_else(|| invalid("the run has ended"))?;
            let ending = match plan::next(&self.config, state, run) {
                Next::End(outcome) => Some(outcome),
                _ if self.cancel.is_cancelled() => Some(self.cancellation()),
                Next::Step(plan) => self.step(plan).await?,
                Next::Calls => self.resume_calls().await?,
                Next::Record(entry) => self.write([entry]).await.map(|()| None)?,
            };
            if let Some(outcome) = ending {
                break outcome;
            }
        };
        self.write(self.journal.state.ending(outcome.clone())).await?;
        Ok(outcome)
    }

    /// Records entries and stores them, all or none, before anything else happens.
    async fn write(&mut self, entries: impl IntoIterator<Item = Entry>) -> Result<(), Error> {
        entries.into_iter().try_for_each(|entry| self.journal.record(entry))?;
        self.journal.save().await
    }

    /// The time limit works through the cancel signal, and this tells the two apart.
    fn cancellation(&self) -> Outcome {
        match self.deadline.zip(self.config.timeout) {
            Some((deadline, limit)) if Instant::now() >= deadline => {
                let message =
                    format!("the run did not finish within {limit:?}; raise the agent's timeout");
                Error::new(ErrorKind::Timeout, message).with_retryable(false).into()
            }
            _ => Outcome::Cancelled,
        }
    }
}
