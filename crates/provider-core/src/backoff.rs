//! When to send a failed request again.

use std::time::Duration;

use crate::Error;

/// Exponential backoff with jitter. A wait that the provider asks for comes first.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub retries: u32,
    pub first_wait: Duration,
    pub max_wait: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        Self {
            retries: 2,
            first_wait: Duration::from_millis(500),
            max_wait: Duration::from_secs(60),
        }
    }
}

impl Backoff {
    /// The wait before another try, if there is to be one. `jitter` is a random number from 0 to 1,
    /// which keeps requests that failed together from all coming back at the same moment.
    pub fn wait(&self, error: &Error, retries_so_far: u32, jitter: f64) -> Option<Duration> {
        if !error.is_retryable() || retries_so_far >= self.retries {
            return None;
        }
        if let Some(asked) = error.retry_after() {
            return (asked <= self.max_wait).then_some(asked);
        }
        let full =
            self.first_wait.saturating_mul(2u32.saturating_pow(retries_so_far)).min(self.max_wait);
        Some(full.saturating_sub((full / 4).mul_f64(jitter)))
    }
}
