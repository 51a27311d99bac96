//! The allowance of requests a minute.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use governor::clock::Clock;
use governor::middleware::NoOpMiddleware;
use governor::state::{InMemoryState, NotKeyed};
use governor::{Quota, RateLimiter};

pub(crate) struct RequestBucket(
    RateLimiter<NotKeyed, InMemoryState, TokioClock, NoOpMiddleware<Instant>>,
);

impl RequestBucket {
    pub(crate) fn new(per_minute: NonZeroU32, burst: Option<NonZeroU32>) -> Self {
        let burst = burst.unwrap_or(per_minute).min(per_minute);
        let quota = Quota::per_minute(per_minute).allow_burst(burst);
        Self(RateLimiter::direct_with_clock(quota, TokioClock))
    }

    /// Takes one request, or takes nothing and returns how long to wait for one.
    pub(crate) fn try_take(&self) -> Result<(), Duration> {
        self.0.check().map_err(|not_until| not_until.wait_time_from(TokioClock.now()))
    }
}

/// Makes governor read the clock that tokio's timers run on, which a test can pause.
struct TokioClock;

impl Clock for TokioClock {
    type Instant = Instant;

    fn now(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }
}
