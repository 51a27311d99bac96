//! Enforces the idle timeout, the output timeout and the size limit of a streamed answer.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use lariat_provider_core::Error;
use tokio::time::{Instant, Sleep, sleep};

use crate::Body;
use crate::body::{only_keep_alives, stalled, stream_too_large};
use crate::transport::Shared;

pub(crate) struct Watchdog {
    /// When the wait for the current line began. Time that the consumer takes is not counted.
    waiting_since: Option<Instant>,
    /// When the wait for the next part began. Comments, pings and empty deltas do not end it.
    silent_since: Option<Instant>,
    /// Whether a wait for a chunk is under way. The size limit and the output timeout are checked
    /// once at the start of each wait, and not on every poll.
    in_wait: bool,
    received: u64,
    /// Fires at or before the idle deadline, and is re-armed only then. Resetting it for each chunk
    /// would wake the runtime's timer driver each time, which costs two system calls.
    idle_timer: Pin<Box<Sleep>>,
}

impl Watchdog {
    pub(crate) fn new(limits: &Shared) -> Self {
        let idle_timer = Box::pin(sleep(limits.timeouts.idle));
        Self { waiting_since: None, silent_since: None, in_wait: false, received: 0, idle_timer }
    }

    /// Call this only for a complete line, so that a server that drips bytes still times out.
    pub(crate) fn reset_idle_timeout(&mut self) {
        self.waiting_since = None;
    }

    /// Call this only for real output, so that a server that sends only keep-alives still times
    /// out.
    pub(crate) fn reset_output_timeout(&mut self) {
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
            ready!(self.idle_timer.as_mut().poll(cx));
            let waited = self.waiting_since.map(|since| since.elapsed()).unwrap_or_default();
            if waited >= limits.timeouts.idle {
                return Poll::Ready(Err(stalled(limits.service.name, limits.timeouts.idle)));
            }
            self.idle_timer.set(sleep(limits.timeouts.idle - waited));
        }
    }

    fn begin_wait(&mut self, limits: &Shared) -> Result<(), Error> {
        let (name, now) = (limits.service.name, Instant::now());
        if self.received > limits.max_stream_size {
            return Err(stream_too_large(name, limits.max_stream_size));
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
