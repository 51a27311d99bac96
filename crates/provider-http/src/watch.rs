//! Holds a streamed answer to its limits of time and size.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use lariat_provider_core::Error;
use tokio::time::{Instant, Sleep, sleep};

use crate::Body;
use crate::body::{endless, only_keep_alives, stalled};
use crate::transport::Shared;

pub(crate) struct Watch {
    /// When the wait for the current line began. Time that the consumer takes is not counted.
    waiting_since: Option<Instant>,
    /// When the wait for the next part began. Comments, pings and empty deltas do not end it.
    silent_since: Option<Instant>,
    /// The limits are checked as the wait for a chunk begins, and not at each wake within it.
    in_wait: bool,
    received: u64,
    /// Rings at the idle timeout or before it, and only then is set again. A new timer for each
    /// chunk would also wake the runtime's driver for each, with two system calls.
    alarm: Pin<Box<Sleep>>,
}

impl Watch {
    pub(crate) fn new(limits: &Shared) -> Self {
        let alarm = Box::pin(sleep(limits.timeouts.idle));
        Self { waiting_since: None, silent_since: None, in_wait: false, received: 0, alarm }
    }

    /// Bytes that never end their line do not put the idle timeout off. This does.
    pub(crate) fn saw_line(&mut self) {
        self.waiting_since = None;
    }

    pub(crate) fn saw_part(&mut self) {
        self.silent_since = None;
    }

    pub(crate) fn poll_chunk(
        &mut self,
        body: &mut Body,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Bytes>, Error>> {
        if !self.in_wait {
            self.begin_wait(&body.transport.0)?;
        }
        if let Poll::Ready(chunk) = body.poll_chunk(cx)? {
            self.in_wait = false;
            self.received += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
            return Poll::Ready(Ok(chunk));
        }
        let limits = &body.transport.0;
        loop {
            ready!(self.alarm.as_mut().poll(cx));
            let waited = self.waiting_since.map(|since| since.elapsed()).unwrap_or_default();
            if waited >= limits.timeouts.idle {
                return Poll::Ready(Err(stalled(limits.service.name, limits.timeouts.idle)));
            }
            self.alarm.set(sleep(limits.timeouts.idle - waited));
        }
    }

    fn begin_wait(&mut self, limits: &Shared) -> Result<(), Error> {
        let (name, now) = (limits.service.name, Instant::now());
        if self.received > limits.max_stream_size {
            return Err(endless(name, limits.max_stream_size));
        }
        if self.silent_since.is_some_and(|since| now - since > limits.timeouts.output) {
            return Err(only_keep_alives(name, limits.timeouts.output));
        }
        self.silent_since.get_or_insert(now);
        self.waiting_since.get_or_insert(now);
        self.in_wait = true;
        Ok(())
    }
}
