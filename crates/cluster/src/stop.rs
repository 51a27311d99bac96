//! Stops a run from any node, or waits for its driver to leave it.

use std::time::Duration;

use lariat_agent_loop::extension::Status;
use lariat_agent_loop::{Error, ErrorKind, Journal};
use tokio::time::Instant;

use crate::address::Address;
use crate::mail::{Exchange, Mailbox, Reply, Request};

/// A request that gets no reply is sent again after at most this long.
const MAX_RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// A driver counts as dead only after this much silence, however short the lease is, because a
/// reply can take two mail polls to arrive.
const MIN_SILENCE: Duration = Duration::from_secs(1);

pub(crate) async fn stop_run(
    mailbox: &Mailbox,
    journal: &mut Journal,
    lease: Duration,
) -> Result<(), Error> {
    let last_run = |journal: &Journal| journal.runs().last().map(|run| run.id().to_owned());
    let run = last_run(journal);
    while let Some(driver) = driver_of(journal) {
        let exchange = Exchange::open(mailbox, driver.clone());
        wait_for_turn_end(exchange, Request::Stop, journal, lease).await?;
        // Do not stop a run that the caller has not seen. If one request was sent to two replicas,
        // it may be the very run that the caller wants to begin.
        if last_run(journal) != run {
            return Err(Error::new(ErrorKind::Conflict, "another run began meanwhile"));
        }
        if driver_of(journal) == Some(driver) {
            break;
        }
    }
    // This append makes the next append of any remaining driver fail with a conflict.
    journal.cancel()?;
    journal.save().await
}

pub(crate) async fn wait_for_driver(
    mailbox: &Mailbox,
    journal: &mut Journal,
    lease: Duration,
) -> Result<bool, Error> {
    while let Some(driver) = driver_of(journal) {
        let exchange = Exchange::open(mailbox, driver.clone());
        wait_for_turn_end(exchange, Request::Ping, journal, lease).await?;
        if driver_of(journal) == Some(driver) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn driver_of(journal: &Journal) -> Option<Address> {
    Address::of(journal).filter(|_| journal.status() == Status::Running)
}

/// Repeats `request` until the driver's turn ends. A driver that has been silent for a whole lease
/// counts as dead.
async fn wait_for_turn_end(
    mut exchange: Exchange,
    request: Request,
    journal: &mut Journal,
    lease: Duration,
) -> Result<(), Error> {
    // Count only the time spent waiting for replies, and not the time spent reading the journal: a
    // store that hangs delays the replies too.
    let retry_interval = (lease / 4).clamp(Duration::from_millis(10), MAX_RETRY_INTERVAL);
    let mut silence = Duration::ZERO;
    loop {
        exchange.ask(request);
        let ask_again = Instant::now() + retry_interval;
        silence += retry_interval;
        while let Some(reply) = exchange.reply(ask_again).await {
            match reply {
                Reply::Alive { .. } => silence = Duration::ZERO,
                _ => return journal.catch_up().await,
            }
        }
        journal.catch_up().await?;
        let is_dead = silence >= lease.max(MIN_SILENCE);
        if is_dead || driver_of(journal).as_ref() != Some(&exchange.driver) {
            return Ok(());
        }
    }
}
