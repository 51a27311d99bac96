use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use crate::errors::invalid;
use crate::journal::history::check_steering;
use crate::{Error, Message};

/// Gives messages to a run in progress, from any task. Made by
/// [`Run::steering`](crate::Run::steering). From another process, use
/// [`Journal::steer`](crate::Journal::steer).
#[derive(Clone, Debug, Default)]
pub struct Steering(Arc<Mutex<Inbox>>);

#[derive(Debug, Default)]
struct Inbox {
    messages: Vec<Message>,
    is_closed: bool,
    driver: Option<Waker>,
}

impl Steering {
    /// Gives the run a user message. The run stores it when it is next polled, and the model gets
    /// it at the next step, after the results of the open calls. Nothing is cancelled.
    ///
    /// Fails once the run has ended, been suspended or been dropped.
    pub fn send(&self, message: Message) -> Result<(), Error> {
        check_steering(&message)?;
        let mut inbox = self.inbox();
        if inbox.is_closed {
            return Err(invalid(
                "the run has ended or is suspended; give the message to its journal",
            ));
        }
        inbox.messages.push(message);
        if let Some(driver) = inbox.driver.take() {
            driver.wake();
        }
        Ok(())
    }

    pub(crate) fn poll_messages(&self, cx: &Context<'_>) -> Poll<Vec<Message>> {
        let mut inbox = self.inbox();
        if !inbox.messages.is_empty() {
            return Poll::Ready(std::mem::take(&mut inbox.messages));
        }
        if !inbox.driver.as_ref().is_some_and(|driver| driver.will_wake(cx.waker())) {
            inbox.driver = Some(cx.waker().clone());
        }
        Poll::Pending
    }

    /// Refuses further messages, and returns those that are still waiting.
    pub(crate) fn close(&self) -> Vec<Message> {
        let mut inbox = self.inbox();
        inbox.is_closed = true;
        std::mem::take(&mut inbox.messages)
    }

    pub(crate) fn reopen(&self) {
        self.inbox().is_closed = false;
    }

    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
