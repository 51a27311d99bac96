//! Keeps a node's lease alive.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use lariat_agent_loop::Error;
use lariat_agent_loop::extension::Coordinator;
use tokio::time::{Instant, sleep, sleep_until};

use crate::lock;

/// How often a lease is renewed within its length.
pub(crate) const RENEWALS_PER_LEASE: u32 = 5;
/// A short lease on a busy machine should not make a healthy replica drop its runs.
const MIN_GRACE: Duration = Duration::from_secs(1);

pub(crate) struct Lease {
    pub(crate) length: Duration,
    coordinator: Arc<dyn Coordinator>,
    /// When the lease expires. This counts from the sending of the last renewal, so it is never
    /// later than the expiry that the store has.
    expires: Mutex<Instant>,
    /// Held while a request renews an expired lease, so that concurrent requests share one attempt.
    /// It holds the time and the error of the last failed attempt.
    renewing: tokio::sync::Mutex<Option<(Instant, Error)>>,
}

impl Lease {
    pub(crate) fn new(coordinator: Arc<dyn Coordinator>, length: Duration) -> Self {
        let expires = Mutex::new(Instant::now());
        Self { length, coordinator, expires, renewing: tokio::sync::Mutex::default() }
    }

    /// Renews the lease if it has expired. Other replicas would at once fail over a run that began
    /// without a valid lease.
    pub(crate) async fn ensure(&self) -> Result<(), Error> {
        let asked = Instant::now();
        if self.expires() > asked {
            return Ok(());
        }
        let mut last_failure = self.renewing.lock().await;
        match &*last_failure {
            _ if self.expires() > Instant::now() => Ok(()),
            Some((failed, error)) if *failed > asked => Err(error.clone()),
            _ => (self.renew().await)
                .inspect_err(|error| *last_failure = Some((Instant::now(), error.clone()))),
        }
    }

    /// Renews the lease for ever. If renewals keep failing, it calls `expiring` just before the
    /// lease ends, so that this node stops its runs before another node takes them over.
    pub(crate) async fn keep(&self, expiring: impl Fn()) {
        loop {
            let started = Instant::now();
            // A process that wakes from a pause gets time to renew before it drops its runs.
            let grace = started + (self.length / 2).max(MIN_GRACE);
            let watchdog = async {
                sleep_until(grace).await;
                loop {
                    let last_moment = Instant::now() + self.length / 10;
                    let left = self.expires().saturating_duration_since(last_moment);
                    if left.is_zero() {
                        expiring();
                    }
                    sleep(left.max(self.length / 20)).await;
                }
            };
            tokio::select! {
                biased;
                () = self.renew_until_done() => {}
                () = watchdog => {}
            }
            sleep_until(started + self.length / RENEWALS_PER_LEASE).await;
        }
    }

    async fn renew_until_done(&self) {
        while let Err(error) = self.renew().await {
            tracing::warn!(%error, "the lease was not renewed");
            sleep(self.length / 20).await;
        }
    }

    async fn renew(&self) -> Result<(), Error> {
        let sent = Instant::now();
        self.coordinator.renew().await?;
        let mut expires = lock(&self.expires);
        *expires = (sent + self.length).max(*expires);
        Ok(())
    }

    fn expires(&self) -> Instant {
        *lock(&self.expires)
    }
}
