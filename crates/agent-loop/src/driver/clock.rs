use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Instant, Sleep};

/// A time limit that can be held, as while a person is asked.
pub(super) struct Clock {
    pub(super) limit: Duration,
    expiry: Pin<Box<Sleep>>,
    held_since: Option<Instant>,
}

impl Clock {
    pub(super) fn start(limit: Duration) -> Self {
        Self { limit, expiry: Box::pin(tokio::time::sleep(limit)), held_since: None }
    }

    pub(super) fn hold(&mut self, is_held: bool) {
        if is_held {
            self.held_since.get_or_insert_with(Instant::now);
        } else if let Some(since) = self.held_since.take()
            && let Some(later) = self.expiry.deadline().checked_add(since.elapsed())
        {
            self.expiry.as_mut().reset(later);
        }
    }

    pub(super) fn poll_expired(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.held_since.is_some() { Poll::Pending } else { self.expiry.as_mut().poll(cx) }
    }
}
