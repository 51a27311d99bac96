use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Instant, Sleep};

/// A time limit that can be paused, such as while a person is asked for an approval.
pub(super) struct TimeLimit {
    pub(super) limit: Duration,
    expiry: Pin<Box<Sleep>>,
    paused_since: Option<Instant>,
}

impl TimeLimit {
    pub(super) fn start(limit: Duration) -> Self {
        Self { limit, expiry: Box::pin(tokio::time::sleep(limit)), paused_since: None }
    }

    pub(super) fn set_paused(&mut self, is_paused: bool) {
        if is_paused {
            self.paused_since.get_or_insert_with(Instant::now);
        } else if let Some(since) = self.paused_since.take()
            && let Some(later) = self.expiry.deadline().checked_add(since.elapsed())
        {
            self.expiry.as_mut().reset(later);
        }
    }

    pub(super) fn poll_expired(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.paused_since.is_some() { Poll::Pending } else { self.expiry.as_mut().poll(cx) }
    }
}
