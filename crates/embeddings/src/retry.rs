//! When to send a failed request again.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use lariat_provider_core::Error;

const FIRST_WAIT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug)]
pub(crate) struct RetryPolicy {
    pub(crate) retries: u32,
    pub(crate) max_wait: Duration,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self { retries: 2, max_wait: Duration::from_secs(60) }
    }
}

impl RetryPolicy {
    /// How long to wait before the next attempt, or `None` if there is to be none.
    pub(crate) fn wait(&self, error: &Error, retries_so_far: u32) -> Option<Duration> {
        if !error.is_retryable() || retries_so_far >= self.retries {
            return None;
        }
        if let Some(asked) = error.retry_after() {
            return (asked <= self.max_wait).then_some(asked);
        }
        let backoff = FIRST_WAIT.saturating_mul(2u32.saturating_pow(retries_so_far));
        // Jitter keeps batches that failed together from all coming back at the same moment.
        let jitter = RandomState::new().hash_one(()) as f64 / u64::MAX as f64;
        Some(backoff.min(self.max_wait).mul_f64(1.0 - jitter / 4.0))
    }
}
