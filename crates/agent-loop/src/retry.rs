use std::time::Duration;

use lariat_provider_core::backoff::Backoff;

use crate::Error;

/// How a failed step is tried again on the same model.
///
/// By default a step is retried twice, after half a second and then a second. Each wait is
/// shortened by up to a quarter at random. If the provider asks for a wait, that is used instead.
#[derive(Clone, Debug, Default)]
pub struct Retry(Backoff);

impl Retry {
    /// Up to this many more tries. 0 turns retrying off.
    pub fn times(times: u32) -> Self {
        Self(Backoff { retries: times, ..Backoff::default() })
    }

    /// The wait before the first retry, which doubles for each one after.
    #[must_use]
    pub fn first_wait(mut self, wait: Duration) -> Self {
        self.0.first_wait = wait;
        self
    }

    /// The longest wait, 60 seconds by default. If the provider asks for more, the step goes to
    /// the next model or fails.
    #[must_use]
    pub fn max_wait(mut self, wait: Duration) -> Self {
        self.0.max_wait = wait;
        self
    }

    /// Limits a stored wait to `max_wait`. It may come from an agent with other settings, or from a
    /// damaged journal.
    pub(crate) fn capped(&self, wait: Duration) -> Duration {
        wait.min(self.0.max_wait)
    }

    /// The wait before another try, if there is to be one. `jitter` is from 0 to 1.
    pub(crate) fn wait(&self, error: &Error, retries_so_far: u32, jitter: f64) -> Option<Duration> {
        self.0.wait(error, retries_so_far, jitter)
    }
}
