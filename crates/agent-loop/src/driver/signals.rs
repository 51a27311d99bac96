//! What can stop or pause an agent from outside: a token, or a time limit.

use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::time_limit::TimeLimit;
use crate::machine::Input;
use crate::{CancelToken, Error, ErrorKind, Outcome};

pub(super) struct Signals {
    pub(super) cancel: CancelToken,
    pub(super) pause: Option<CancelToken>,
    /// This and `paused` become `None` once they have been reported to the machine.
    cancelled: Option<BoxFuture<'static, ()>>,
    paused: Option<BoxFuture<'static, ()>>,
    run_limit: Option<TimeLimit>,
    /// For a sub-agent, the time limit of its tool.
    pub(super) tool_limit: Option<TimeLimit>,
    /// A time limit that whoever drives the run has set, and the error for it.
    pub(super) deadline: Option<(TimeLimit, Error)>,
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
            run_limit: run_limit.map(TimeLimit::start),
            tool_limit: None,
            deadline: None,
        }
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Input> {
        let Some(cancelled) = &mut self.cancelled else {
            return Poll::Pending;
        };
        let mut expired = |time_limit: &mut Option<TimeLimit>| {
            time_limit.as_mut().and_then(|time_limit| {
                time_limit.poll_expired(cx).is_ready().then_some(time_limit.limit)
            })
        };
        let late = expired(&mut self.run_limit)
            .map(|limit| too_slow(limit, "agent"))
            .or_else(|| Some(too_slow(expired(&mut self.tool_limit)?, "tool")));
        let late = late.or_else(|| {
            Some(self.deadline.take_if(|(time_limit, _)| time_limit.poll_expired(cx).is_ready())?.1)
        });
        let outcome = match late {
            _ if cancelled.poll_unpin(cx).is_ready() => Outcome::Cancelled,
            Some(error) => {
                // Tools learn of the time limit through the cancel signal.
                self.cancel.cancel();
                error.into()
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

fn too_slow(limit: Duration, owner: &str) -> Error {
    let message = format!("the run did not finish within {limit:?}; raise the {owner}'s timeout");
    Error::new(ErrorKind::Timeout, message).with_retryable(false)
}
