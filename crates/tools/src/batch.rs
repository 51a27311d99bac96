use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::Stream;

use crate::table::{Gate, Move, Table};
use crate::worker::Worker;
use crate::{Call, CallEvent};

/// Calls under way with no model, as a stream of their events. They move only while it is polled,
/// and it ends when each has ended or waits for an answer. Dropping it cancels them.
#[derive(Debug)]
#[must_use = "calls do nothing until the batch is polled"]
pub struct Batch {
    table: Table,
    worker: Worker,
    moves: VecDeque<Move>,
}

impl Batch {
    pub(crate) fn new(table: Table, worker: Worker) -> Self {
        Self { table, worker, moves: VecDeque::new() }
    }

    /// Adds a call. Until the batch is sealed, only read-only calls start.
    #[doc(hidden)]
    pub fn push(&mut self, call: Call) {
        self.moves.extend(self.table.push(call));
    }

    /// Lets every call start.
    #[doc(hidden)]
    pub fn seal(&mut self) {
        self.moves.extend(self.table.close(Gate::Sealed));
    }

    /// Ends the calls that have not started as not run.
    #[doc(hidden)]
    pub fn halt(&mut self) {
        self.moves.extend(self.table.close(Gate::Halted));
    }

    /// Cancels every call. The stream ends once they have stopped.
    pub fn cancel(&mut self) {
        self.moves.extend(self.table.cancel());
    }
}

impl Stream for Batch {
    type Item = CallEvent;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<CallEvent>> {
        let Self { table, worker, moves } = self.get_mut();
        loop {
            match moves.pop_front() {
                Some(Move::Order(index, order)) => {
                    if let Some(event) = worker.obey(index, order) {
                        return Poll::Ready(Some(*event));
                    }
                }
                // With no journal there is nowhere to store a fact.
                Some(Move::Fact(_)) => {}
                None if table.is_settled() => return Poll::Ready(None),
                None => {
                    let (index, report) = ready!(worker.poll_report(cx));
                    moves.extend(table.report(index, report));
                }
            }
        }
    }
}
