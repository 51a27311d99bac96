//! What can stop or pause an agent from outside: a token, or a time limit.

use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::clock::Clock;
use crate::machine::Input;
use crate::{CancelToken, Error, ErrorKind, Outcome};

pub(super) struct Signals {
    pub(super) cancel: CancelToken,
    pub(super) pause: Option<CancelToken>,
    /// Each of these is `None` once it has been reported.
    cancelled: Option<BoxFuture<'static, ()>>,
    paused: Option<BoxFuture<'static, ()>>,
    run_limit: Option<Clock>,
    /// For a sub-agent, the time limit of its tool.
    pub(super) tool_limit: Option<Clock>,
}

impl Signals {
    pub(super) fn new(
        cancel: CancelToken,
        pause: Option<CancelToken>,
        run_limit: Option<Duration>,
    ) -> Self {
        let watch = |token: CancelToken| async move { token.cancelled().await }.boxed();
        Self {
            cancelled: Some(watch(cancel.clone())),
            paused: pause.clone().map(watch),
            cancel,
            pause,
            run_limit: run_limit.map(Clock::start),
            tool_limit: None,
        }
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Input> {
        let Some(cancelled) = &mut self.cancelled else {
            return Poll::Pending;
        };
        let mut expired = |clock: &mut Option<Clock>| {
            clock
                .as_mut()
                .and_then(|clock| clock.poll_expired(cx).is_ready().then_some(clock.limit))
        };
        let late = expired(&mut self.run_limit)
            .map(|limit| (limit, "agent"))
            .or_else(|| Some((expired(&mut self.tool_limit)?, "tool")));
        let outcome = match late {
            _ if cancelled.poll_unpin(cx).is_ready() => Outcome::Cancelled,
            Some((limit, owner)) => {
                // Tools learn of the time limit through the cancel signal.
                self.cancel.cancel();
                let message =
                    format!("the run did not finish within {limit:?}; raise the {owner}'s timeout");
                Error::new(ErrorKind::Timeout, message).with_retryable(false).into()
            }
            None if self.paused.take_if(|paused| paused.poll_unpin(cx).is_ready()).is_some() => {
                return Poll::Ready(Input::Pause);
            }
            None => return Poll::Pending,
        };
        self.cancelled = None;
        Poll::Ready(Input::Stop(outcome))
    }
}
