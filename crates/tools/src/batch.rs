use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, Stream, StreamExt};
use tokio::sync::{OnceCell, Semaphore, oneshot, watch};

use crate::job::{Job, Place};
use crate::outbox::Outbox;
use crate::scheduler::Config;
use crate::{Call, CallEvent, CancelToken, ToolSet, Values, lock};

/// The calls of one step, as a stream of their events.
///
/// [`push`](Self::push) calls as they arrive: read-only ones start at once. [`seal`](Self::seal)
/// lets the rest start. The stream then ends when every call has ended or waits for an answer.
///
/// A tool starts only after its `Executing` event has been taken and the next is asked for, so
/// the intent can be stored first. Dropping the batch cancels its calls.
pub struct Batch {
    shared: Arc<Shared>,
    jobs: FuturesUnordered<BoxFuture<'static, ()>>,
    may_rediscover: bool,
    /// Holds back the call whose event was taken last.
    held: Option<oneshot::Sender<()>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Gate {
    /// More calls may come, and the step may yet fail.
    Streaming,
    Sealed,
    /// The step was cut short.
    Halted,
}

pub(crate) struct Shared {
    pub(crate) config: Arc<Config>,
    pub(crate) tools: ToolSet,
    pub(crate) values: Values,
    pub(crate) cancel: CancelToken,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) gate: watch::Sender<Gate>,
    /// Where each call stands, in the order of the step.
    pub(crate) places: Mutex<Vec<watch::Receiver<Place>>>,
    pub(crate) running: Semaphore,
    pub(crate) asking: tokio::sync::Mutex<()>,
    pub(crate) rediscovered: OnceCell<ToolSet>,
}

impl Batch {
    pub(crate) fn new(
        config: Arc<Config>,
        tools: ToolSet,
        values: Values,
        cancel: CancelToken,
    ) -> Self {
        let shared = Shared {
            running: Semaphore::new(config.concurrency),
            config,
            tools,
            values,
            cancel,
            outbox: Arc::default(),
            gate: watch::Sender::new(Gate::Streaming),
            places: Mutex::default(),
            asking: tokio::sync::Mutex::default(),
            rediscovered: OnceCell::new(),
        };
        Self {
            shared: Arc::new(shared),
            jobs: FuturesUnordered::new(),
            may_rediscover: true,
            held: None,
        }
    }

    /// Keeps to the batch's own tools: an unknown one fails with no look at the registry.
    #[must_use]
    pub fn without_rediscovery(mut self) -> Self {
        self.may_rediscover = false;
        self
    }

    /// Adds the step's next call.
    pub fn push(&mut self, call: Call) {
        self.jobs.push(Job::new(self.shared.clone(), &call, self.may_rediscover).run(call).boxed());
    }

    /// The step has finished well: every call may start.
    pub fn seal(&self) {
        self.close(Gate::Sealed);
    }

    /// The step was cut short: calls that have not started end as not run.
    pub fn halt(&self) {
        self.close(Gate::Halted);
    }

    /// Cancels every call. The stream ends once they have stopped.
    pub fn cancel(&self) {
        self.shared.cancel.cancel();
        self.halt();
    }

    /// Whether an unknown tool made the registry ask its sources again.
    pub fn has_rediscovered(&self) -> bool {
        self.shared.rediscovered.initialized()
    }

    fn close(&self, gate: Gate) {
        self.shared.gate.send_replace(gate);
        self.shared.outbox.waker.wake();
    }

    fn take_event(&mut self) -> Option<CallEvent> {
        let (event, held) = lock(&self.shared.outbox.events).pop_front()?;
        self.held = held;
        Some(event)
    }
}

impl Stream for Batch {
    type Item = CallEvent;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<CallEvent>> {
        self.held = None;
        self.shared.outbox.waker.register(cx.waker());
        // Jobs go first, so that a call whose event was just dealt with starts without delay.
        while let Poll::Ready(Some(())) = self.jobs.poll_next_unpin(cx) {}
        match self.take_event() {
            Some(event) => Poll::Ready(Some(event)),
            None if self.jobs.is_empty() && *self.shared.gate.borrow() != Gate::Streaming => {
                Poll::Ready(None)
            }
            None => Poll::Pending,
        }
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.shared.cancel.cancel();
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("unfinished", &self.jobs.len()).finish_non_exhaustive()
    }
}
