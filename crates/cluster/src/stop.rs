//! Stops a run from any node, or waits for its driver to leave it.

use std::time::Duration;

use lariat_agent_loop::extension::Status;
use lariat_agent_loop::{Error, ErrorKind, Journal};
use tokio::time::Instant;

use crate::address::Address;
use crate::mail::{Exchange, Postbox, Reply, Request};

const LONGEST_SILENCE: Duration = Duration::from_secs(1);

pub(crate) async fn stop_run(
    postbox: &Postbox,
    journal: &mut Journal,
    lease: Duration,
) -> Result<(), Error> {
    let last_run = |journal: &Journal| journal.runs().last().map(|run| run.id().to_owned());
    let run = last_run(journal);
    while let Some(driver) = driver_of(journal) {
        let exchange = Exchange::open(postbox, driver.clone());
        wait_for_turn_end(exchange, Request::Stop, journal, lease).await?;
        // The caller has not seen a run that began meanwhile. It may be the very one that the
        // caller means to begin, if a request was sent to two replicas.
        if last_run(journal) != run {
            return Err(Error::new(ErrorKind::Conflict, "another run began meanwhile"));
        }
        if driver_of(journal) == Some(driver) {
            break;
        }
    }
    // Whoever may still drive the run finds their next append refused.
    journal.cancel()?;
    journal.save().await
}

pub(crate) async fn wait_for_driver(
    postbox: &Postbox,
    journal: &mut Journal,
    lease: Duration,
) -> Result<bool, Error> {
    while let Some(driver) = driver_of(journal) {
        let exchange = Exchange::open(postbox, driver.clone());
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

/// Waits for as long as the driver has the run and answers. One that has been silent for a lease
/// counts as dead.
async fn wait_for_turn_end(
    mut exchange: Exchange,
    request: Request,
    journal: &mut Journal,
    lease: Duration,
) -> Result<(), Error> {
    // Only the time spent listening counts, since a store that hangs keeps the replies back too.
    let round = (lease / 4).clamp(Duration::from_millis(10), LONGEST_SILENCE);
    let mut silence = Duration::ZERO;
    loop {
        exchange.ask(request);
        let ask_again = Instant::now() + round;
        silence += round;
        while let Some(reply) = exchange.reply(ask_again).await {
            match reply {
                Reply::Alive { .. } => silence = Duration::ZERO,
                _ => return journal.catch_up().await,
            }
        }
        journal.catch_up().await?;
        // A reply can take two polls to arrive, however short the lease is.
        let is_dead = silence >= lease.max(LONGEST_SILENCE);
        if is_dead || driver_of(journal).as_ref() != Some(&exchange.driver) {
            return Ok(());
        }
    }
}
