//! Adapts a run's shared items to one client, according to what that client already has.

use std::collections::{HashSet, VecDeque};

use axum::body::Bytes;
use serde_json::json;

use super::item::{self, DONE, Item, Kind};

const START_STEP: &str = "data: {\"type\":\"start-step\"}\n\n";
const FINISH_STEP: &str = "data: {\"type\":\"finish-step\"}\n\n";
const RESET_STEP: &str = "data: {\"type\":\"reset-step\"}\n\n";

/// Smaller pieces are joined up to this size. Larger ones are shared, not copied.
const FRAME: usize = 16 * 1024;

/// What a client already has of the assistant's message. A client that posts answers keeps its
/// message, and the stream must only extend it.
#[derive(Default)]
pub(crate) struct ClientState {
    pub(crate) steps: usize,
    pub(crate) calls: HashSet<String>,
}

/// The state of one client's stream.
pub(crate) struct View {
    can_reset: bool,
    client: ClientState,
    /// How many more of the feed's steps to skip, because the client already has them.
    to_skip: usize,
    step: Step,
    /// The events that would close the open blocks.
    closers: Vec<String>,
    /// The calls that a retraction would take back.
    new_calls: Vec<String>,
    out: VecDeque<Bytes>,
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    None,
    /// The step has begun, and has no content yet.
    Empty,
    /// The step has content that is not stored yet, and so may be retracted.
    Provisional,
    Stored,
    /// The step was retracted, and its next attempt has not begun.
    Retracted,
    /// The stream is over.
    Ended,
}

impl View {
    pub(crate) fn new(message_id: &str, client: ClientState, can_reset: bool) -> Self {
        let start = item::event(&json!({"type": "start", "messageId": message_id}));
        Self {
            can_reset,
            to_skip: client.steps,
            client,
            step: Step::None,
            closers: Vec::new(),
            new_calls: Vec::new(),
            out: [start.into()].into(),
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.step == Step::Ended
    }

    pub(crate) fn push_item(&mut self, Item { kind, events }: Item) {
        match kind {
            _ if self.has_ended() => {}
            Kind::End => self.end(events),
            Kind::StepDone if self.to_skip > 0 => self.to_skip -= 1,
            _ if self.to_skip > 0 => {}
            Kind::StepStart => {
                match self.step {
                    Step::None => self.send(START_STEP),
                    Step::Provisional | Step::Stored => {
                        self.send([FINISH_STEP, START_STEP].concat())
                    }
                    _ => {}
                }
                self.new_calls.clear();
                self.step = Step::Empty;
            }
            Kind::StepDone => {
                self.client.steps += 1;
                self.step = Step::Stored;
            }
            Kind::Retract => self.retract(events),
            Kind::Opens(closer) => {
                self.closers.push(closer);
                self.show(events);
            }
            Kind::Closes => {
                self.closers.retain(|closer| closer.as_bytes() != events);
                self.show(events);
            }
            Kind::Call(id) => {
                if self.client.calls.insert(id.clone()) {
                    self.new_calls.push(id);
                    self.show(events);
                }
            }
            Kind::Content => self.show(events),
            Kind::Transient => self.send(events),
        }
    }

    /// Prepares for a new feed after a failover. The unstored step is retracted, and the new feed's
    /// items start from the beginning of the run.
    pub(crate) fn start_over(&mut self) {
        let text = "the answer was interrupted on the server, and goes on; reload to see it";
        self.retract(item::event(&item::error(text)).into());
        self.to_skip = self.client.steps;
    }

    /// Ends the stream with a chunk that does not come from the run, such as an abort.
    pub(crate) fn end_with(&mut self, chunk: &serde_json::Value) {
        self.end((item::event(chunk) + DONE).into());
    }

    pub(crate) fn next_frame(&mut self) -> Option<Bytes> {
        let mut frame = Vec::new();
        while let Some(piece) = self.out.pop_front_if(|piece| frame.len() + piece.len() <= FRAME) {
            frame.extend_from_slice(&piece);
        }
        if frame.is_empty() { self.out.pop_front() } else { Some(frame.into()) }
    }

    fn retract(&mut self, error: Bytes) {
        match self.step {
            Step::Provisional if self.can_reset => {
                self.send(RESET_STEP);
                self.closers.clear();
                for id in self.new_calls.drain(..) {
                    self.client.calls.remove(&id);
                }
                self.step = Step::Retracted;
            }
            Step::Provisional => self.end([&error, DONE.as_bytes()].concat().into()),
            Step::Empty => self.step = Step::Retracted,
            _ => {}
        }
    }

    /// Ends the stream with `events`. Open blocks are closed first, because the client ignores
    /// everything after an error.
    fn end(&mut self, events: Bytes) {
        self.out.extend(self.closers.drain(..).map(Bytes::from));
        if self.step != Step::None {
            self.send(FINISH_STEP);
        }
        self.send(events);
        self.step = Step::Ended;
    }

    fn show(&mut self, events: Bytes) {
        if self.step == Step::Empty {
            self.step = Step::Provisional;
        }
        self.send(events);
    }

    fn send(&mut self, events: impl Into<Bytes>) {
        self.out.push_back(events.into());
    }
}
