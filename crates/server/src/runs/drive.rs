//! Drives a run in a task of its own, whoever is or is not reading.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use lariat_agent_loop::{Agent, Event, Journal, RunInput};

use super::conversation::{Conversation, Status};
use super::keys::{Chat, Ticket, log};
use super::{Feed, Runs, Signals};
use crate::problem::Problem;
use crate::{Caller, ErrorKind, notes};

/// A place among this replica's runs. While it is held, the heartbeat covers its ticket.
pub(super) struct Lease {
    runs: Arc<Runs>,
    ticket: Ticket,
    signals: Signals,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.runs.active.send_modify(|active| drop(active.remove(&self.ticket.number)));
    }
}

/// Closes the feed however its driver ends, a panic included.
struct Closing(Arc<Feed>);

impl Drop for Closing {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Runs {
    pub(super) fn lease(self: &Arc<Self>) -> Result<Lease, Problem> {
        let number = self.last_ticket.fetch_add(1, Ordering::Relaxed) + 1;
        let ticket = Ticket { replica: self.replica.clone(), number };
        let lease = Lease { runs: self.clone(), ticket, signals: Signals::default() };
        self.active.send_modify(|active| drop(active.insert(number, lease.signals.clone())));
        self.check_draining()?;
        if self.active.borrow().len() > self.settings.max_runs {
            let limit = self.settings.max_runs;
            let message = format!("the server is at its limit of {limit} runs; try again shortly");
            return Err(Problem::unavailable(message));
        }
        Ok(lease)
    }

    pub(super) fn check_draining(&self) -> Result<(), Problem> {
        match self.draining.is_cancelled() {
            true => Err(Problem::unavailable("the server is shutting down; try again shortly")),
            false => Ok(()),
        }
    }
}

impl Lease {
    /// Stores the conversation's changes, and drives its open run.
    pub(super) async fn drive(
        self,
        conversation: Conversation,
        agent: Agent,
    ) -> Result<Arc<Feed>, Problem> {
        let Conversation { chat, mut journal, mut slot } = conversation;
        let marker = self.ticket.key(log::MARKER);
        journal.note(notes::DRIVER, self.ticket.to_note())?;
        self.runs.mark(&marker, &chat).await?;
        if let Err(error) = journal.save().await {
            // After any other failure the changes may be stored, and the marker must stay.
            if error.kind() == ErrorKind::Conflict {
                self.runs.forget(&marker).await;
            }
            return Err(error.into());
        }
        let feed = Arc::new(Feed::new(journal.runs().last().map_or("", |run| run.id())));
        *slot = Arc::downgrade(&feed);
        let closing = Closing(feed.clone());
        tokio::spawn(async move {
            let work = self.work(&chat, journal, agent, closing);
            self.runs.halted.until_cancelled(Box::pin(work)).await;
        });
        Ok(feed)
    }

    async fn work(&self, chat: &Chat, journal: Journal, agent: Agent, closing: Closing) {
        let (feed, ended) = (closing.0.clone(), lariat_agent_loop::CancelToken::new());
        let run = async {
            let stored = self.run(chat, journal, agent, closing).await;
            ended.cancel();
            stored
        };
        let relay = async {
            if ended.until_cancelled(self.signals.relay.cancelled()).await.is_some() {
                self.runs.relay(&self.ticket, &feed).await;
            }
        };
        // The relay is whole before the marker goes, which is what its readers wait for.
        if let (true, ()) = futures::future::join(run, relay).await {
            self.runs.forget(&self.ticket.key(log::MARKER)).await;
        }
    }

    /// Whether the run is known to need no driver any more.
    async fn run(&self, chat: &Chat, journal: Journal, agent: Agent, closing: Closing) -> bool {
        let feed = &closing.0;
        let Some(stored) = journal.runs().last() else {
            return true;
        };
        let mut translator = self.runs.settings.presenter.translator(stored, stored.steps().len());
        let input = RunInput::new(journal).value(Caller(chat.caller.clone()));
        let mut run = agent.stream(input.cancel_on(&self.signals.stop));
        let result = loop {
            feed.extend(translator.take());
            tokio::task::consume_budget().await;
            match run.next().await {
                Some(Event::RunEnd(result)) => break result,
                Some(event) => translator.event(event),
                None => return false,
            }
        };
        // Such an ending is only this copy's. The stored run is someone else's, or soon will be.
        let lost = [ErrorKind::Conflict, ErrorKind::Storage];
        if let Some(error) = result.error().filter(|error| lost.contains(&error.kind())) {
            tracing::warn!(%error, chat = chat.id, "this replica lost a run");
            return false;
        }
        let listed = match Status::of(result.journal()) {
            Status::Waiting(ticket) => self.runs.mark(&chat.waiting_since(&ticket), chat).await,
            _ => Ok(()),
        };
        translator.end(&result, &result.pending());
        feed.extend(translator.take());
        listed.is_ok()
    }
}
