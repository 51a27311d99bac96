use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::Stream;

use crate::table::{Action, StepStatus, Table};
use crate::worker::Worker;
use crate::{Call, CallEvent};

/// Tool calls that run without a model, as a stream of their events. The calls advance only while
/// the stream is polled. It ends when every call has finished or is waiting for an answer. Dropping
/// it cancels the calls.
#[derive(Debug)]
#[must_use = "calls do nothing until the batch is polled"]
pub struct Batch {
    table: Table,
    worker: Worker,
    actions: VecDeque<Action>,
}

impl Batch {
    pub(crate) fn new(table: Table, worker: Worker) -> Self {
        Self { table, worker, actions: VecDeque::new() }
    }

    /// Adds a call. Until the batch is sealed, only read-only calls start.
    #[doc(hidden)]
    pub fn push(&mut self, call: Call) {
        self.actions.extend(self.table.push(call));
    }

    /// Lets every call start.
    #[doc(hidden)]
    pub fn seal(&mut self) {
        self.actions.extend(self.table.close(StepStatus::Finished));
    }

    /// Ends the calls that have not started as not run.
    #[doc(hidden)]
    pub fn halt(&mut self) {
        self.actions.extend(self.table.close(StepStatus::CutShort));
    }

    /// Cancels every call. The stream ends once they have stopped.
    pub fn cancel(&mut self) {
        self.actions.extend(self.table.cancel());
    }
}

impl Stream for Batch {
    type Item = CallEvent;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<CallEvent>> {
        let Self { table, worker, actions } = self.get_mut();
        loop {
            match actions.pop_front() {
                Some(Action::Order(index, order)) => {
                    if let Some(event) = worker.carry_out(index, order) {
                        return Poll::Ready(Some(*event));
                    }
                }
                // With no journal there is nowhere to store a fact.
                Some(Action::Fact(_)) => {}
                None if table.is_settled() => return Poll::Ready(None),
                None => {
                    let (index, report) = ready!(worker.poll_report(cx));
                    actions.extend(table.report(index, report));
                }
            }
        }
    }
}
