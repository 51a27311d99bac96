use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use futures::{FutureExt, Stream, StreamExt};

use crate::config::Config;
use crate::errors::invalid;
use crate::event::Events;
use crate::{CancelToken, Event, Journal, RunError, RunInput, RunResult, Steering, driver};

/// A run under way: a stream of [`Event`]s that ends with `RunEnd`.
///
/// Dropping it signals its request and its tools to stop. [`cancel`](Self::cancel) also waits
/// for them.
#[must_use = "a run does nothing until it is polled"]
pub struct Run {
    driver: Option<BoxFuture<'static, Event>>,
    events: Events,
    cancel: CancelToken,
    steering: Steering,
}

impl Run {
    pub(crate) fn new(config: Arc<Config>, input: RunInput) -> Self {
        let (events, cancel) = (Events::default(), input.cancel.clone());
        let steering = Steering::default();
        let driver = driver::drive(config, Box::new(input), events.clone(), steering.clone());
        Self { driver: Some(driver.boxed()), events, cancel, steering }
    }

    /// The next event, with no need to import a stream trait.
    pub async fn next(&mut self) -> Option<Event> {
        StreamExt::next(self).await
    }

    /// Skips the remaining events. `Ok` only if the run completed.
    pub async fn finish(self) -> Result<RunResult, RunError> {
        self.drain().await.completed()
    }

    /// Cancels the run, and waits for its request and its tools to stop.
    pub async fn cancel(self) -> RunResult {
        self.cancel.cancel();
        self.drain().await
    }

    /// A token that cancels this run from elsewhere. Keep polling to see it end.
    pub fn cancel_token(&self) -> CancelToken {
        self.cancel.clone()
    }

    /// A handle that gives this run more messages while it goes on.
    pub fn steering(&self) -> Steering {
        self.steering.clone()
    }

    async fn drain(mut self) -> RunResult {
        while let Some(event) = self.next().await {
            if let Event::RunEnd(result) = event {
                return result;
            }
        }
        RunResult::new(
            invalid("the run's result was already taken, with its RunEnd event").into(),
            Journal::new(),
            false,
        )
    }
}

impl Stream for Run {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        let Some(driver) = &mut self.driver else {
            return Poll::Ready(None);
        };
        match driver.poll_unpin(cx) {
            Poll::Ready(end) => {
                self.driver = None;
                Poll::Ready(Some(end))
            }
            Poll::Pending => {
                self.events.slot().take().map_or(Poll::Pending, |event| Poll::Ready(Some(event)))
            }
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.steering.close();
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("ended", &self.driver.is_none()).finish_non_exhaustive()
    }
}
