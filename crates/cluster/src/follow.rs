//! The receiving side of the relay. It follows a run's events from one driver to the next.

use std::fmt;
use std::time::Duration;

use lariat_agent_loop::extension::Status;
use lariat_agent_loop::{Error, Event, Journal, RunRecord};
use tokio::time::Instant;

use crate::address::Address;
use crate::mail::{self, Exchange, Mailbox, Reply, Request};

/// While the run has no known driver, the journal is polled, first after this long and then with
/// backoff.
const FIRST_POLL_DELAY: Duration = Duration::from_millis(20);
/// A watch expires at the driver after this many renewal periods without a renewal.
const WATCH_PERIODS: u32 = 4;
/// The bounds of the renewal period, which is otherwise a quarter of the lease.
const PERIODS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(500)..=Duration::from_secs(5);

/// What a [`Follower`] learns.
#[derive(Debug)]
pub enum Update {
    /// The caller should show the first `steps` steps of [`Follower::run`]; later events continue
    /// from there. This is the first update, and is sent again whenever events were missed.
    Stored {
        /// How many steps to take from the journal.
        steps: usize,
    },
    /// An event of the run, other than its end.
    Event(Event),
    /// The run has ended or is suspended, as [`Follower::journal`] now shows.
    Ended,
}

/// Follows one run. Dropping it tells the driver to stop sending events.
pub struct Follower {
    mailbox: Mailbox,
    journal: Journal,
    run_id: String,
    /// How often the watch is renewed.
    period: Duration,
    watch: Option<Watch>,
    /// The last driver that is known to have ended its turn.
    ended_driver: Option<Address>,
    /// How many steps the caller has been given. It is `None` before the first update and after
    /// lost mail, so that the next update is `Stored`.
    steps_seen: Option<usize>,
    /// The wait before the journal is read again, while no driver answers.
    poll_delay: Duration,
}

/// A subscription to one driver's events.
struct Watch {
    exchange: Exchange,
    /// How many events have come. It is `None` until the driver has answered.
    received: Option<u64>,
    renew_at: Instant,
    /// Whether the driver has sent anything since the last renewal.
    has_replied: bool,
    /// Whether the driver's turn has ended, so that there is no need to unsubscribe.
    is_over: bool,
}

impl Drop for Watch {
    fn drop(&mut self) {
        if !self.is_over {
            self.exchange.ask(Request::Unwatch);
        }
    }
}

impl Follower {
    pub(crate) fn new(mailbox: Mailbox, journal: Journal, lease: Duration) -> Self {
        Self {
            mailbox,
            run_id: journal.runs().last().map(|run| run.id().to_owned()).unwrap_or_default(),
            journal,
            period: (lease / 4).clamp(*PERIODS.start(), *PERIODS.end()),
            watch: None,
            ended_driver: None,
            steps_seen: None,
            poll_delay: FIRST_POLL_DELAY,
        }
    }

    /// The journal as it was last read.
    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// The run, unless an edit or a regeneration has removed it from the journal.
    pub fn run(&self) -> Option<&RunRecord> {
        self.journal.runs().iter().rfind(|run| run.id() == self.run_id)
    }

    /// Waits for the next update. Once it has returned `Ended`, it always does.
    pub async fn next(&mut self) -> Result<Update, Error> {
        loop {
            let update = match self.watch {
                Some(_) => self.listen().await?,
                None if !self.is_running() => Some(self.ending()),
                None => self.find_driver().await.map(|()| None)?,
            };
            if let Some(update) = update {
                return Ok(update);
            }
        }
    }

    fn is_running(&self) -> bool {
        let is_last = self.journal.runs().last().is_some_and(|run| run.id() == self.run_id);
        is_last && self.journal.status() == Status::Running
    }

    /// The next update for a run that is no longer running: `Stored` if the caller is behind the
    /// journal, and otherwise `Ended`.
    fn ending(&mut self) -> Update {
        let steps = self.run().map_or(0, |run| run.steps().len());
        let is_last = self.journal.runs().last().is_some_and(|run| run.id() == self.run_id);
        // A later driver may have stored tool results without adding a step.
        let had_another_driver = is_last && self.ended_driver != Address::of(&self.journal);
        if self.steps_seen == Some(steps) && !had_another_driver {
            return Update::Ended;
        }
        (self.steps_seen, self.ended_driver) = (Some(steps), Address::of(&self.journal));
        Update::Stored { steps }
    }

    async fn find_driver(&mut self) -> Result<(), Error> {
        let driver = Address::of(&self.journal).filter(|it| Some(it) != self.ended_driver.as_ref());
        let Some(driver) = driver else {
            tokio::time::sleep(self.next_poll_delay()).await;
            return self.journal.catch_up_if_stored().await;
        };
        let exchange = Exchange::open(&self.mailbox, driver);
        let renew_at = Instant::now();
        self.watch =
            Some(Watch { exchange, received: None, renew_at, has_replied: true, is_over: false });
        Ok(())
    }

    fn next_poll_delay(&mut self) -> Duration {
        let poll_delay = self.poll_delay;
        self.poll_delay = (poll_delay * 3 / 2).min(self.period);
        poll_delay
    }

    async fn listen(&mut self) -> Result<Option<Update>, Error> {
        let Some(watch) = &mut self.watch else {
            return Ok(None);
        };
        let reply = match Instant::now() < watch.renew_at {
            true => watch.exchange.reply(watch.renew_at).await,
            false => None,
        };
        let Some(reply) = reply else {
            return self.renew().await.map(|()| None);
        };
        watch.has_replied = true;
        match reply {
            Reply::Start { steps } => return self.start(steps).await,
            Reply::Event { sent, event } if watch.received == Some(sent) => {
                watch.received = Some(sent + 1);
                let event = mail::decode(&event);
                if let (Some(Event::StepEnd { .. }), Some(steps)) = (&event, &mut self.steps_seen) {
                    *steps += 1;
                }
                return Ok(event.map(Update::Event));
            }
            Reply::Alive { sent } if watch.received == Some(sent) => {}
            Reply::Finished { sent } if watch.received == Some(sent) => {
                self.end_watch(true).await?
            }
            Reply::Gone | Reply::Finished { .. } => self.end_watch(false).await?,
            // The event count has a gap, so mail was lost. Subscribe again from the stored steps.
            _ => (self.watch, self.steps_seen) = (None, None),
        }
        Ok(None)
    }

    /// Renews the watch. If the driver has been silent and the journal no longer names it, the
    /// watch is dropped instead.
    async fn renew(&mut self) -> Result<(), Error> {
        if self.watch.as_ref().is_some_and(|watch| !watch.has_replied) {
            self.journal.catch_up_if_stored().await?;
            let driver = Address::of(&self.journal).filter(|_| self.is_running());
            if self.watch.take_if(|watch| Some(&watch.exchange.driver) != driver.as_ref()).is_some()
            {
                self.steps_seen = None;
            }
        }
        if let Some(watch) = &mut self.watch {
            let millis = (self.period * WATCH_PERIODS).as_millis().try_into().unwrap_or(u64::MAX);
            watch.exchange.ask(Request::Watch { millis });
            (watch.renew_at, watch.has_replied) = (Instant::now() + self.period, false);
        }
        Ok(())
    }

    async fn start(&mut self, steps: usize) -> Result<Option<Update>, Error> {
        // A second start means that the watch had expired, and events were missed.
        let is_second =
            self.watch.as_mut().is_some_and(|watch| watch.received.replace(0).is_some());
        self.poll_delay = FIRST_POLL_DELAY;
        if self.steps_seen == Some(steps) && !is_second {
            return Ok(None);
        }
        self.steps_seen = None;
        // The last step's tool results may have been stored since the journal was read.
        if steps > 0 {
            self.journal.catch_up_if_stored().await?;
        }
        if !self.is_running() {
            self.watch = None;
            return Ok(None);
        }
        self.steps_seen = Some(steps);
        Ok(Some(Update::Stored { steps }))
    }

    /// Ends the watch because the driver's turn is over. `is_complete` says that all its events
    /// have arrived.
    async fn end_watch(&mut self, is_complete: bool) -> Result<(), Error> {
        if let Some(mut watch) = self.watch.take() {
            (watch.is_over, self.ended_driver) = (true, Some(watch.exchange.driver.clone()));
        }
        self.steps_seen = self.steps_seen.filter(|_| is_complete);
        self.poll_delay = FIRST_POLL_DELAY;
        self.journal.catch_up_if_stored().await
    }
}

impl fmt::Debug for Follower {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Follower").field("run_id", &self.run_id).finish_non_exhaustive()
    }
}
