//! The calls of one step, and every decision about them. There is no I/O, clock or user code here.
//!
//! Each change returns [`Move`]s. The host stores the facts among them and then hands the orders
//! to a worker, whose reports are the next changes. After a crash, [`Table::restore`] rebuilds the
//! table from the stored facts.

mod moves;
mod slot;

pub use moves::{Fact, Kind, Move, Order, Profile, Report, Work};
use serde_json::Value;
use slot::{Asking, Slot, Stage};

use crate::tool::invalid_arguments;
use crate::{Answer, Call, CallState, Pending, ToolError, ToolOutput, ToolReply};

pub const NOT_RUN: &str = "The call was not run.";
const WITHHELD: &str = "The result is withheld, because the run ended before it could be checked.";
const STOPPED: &str =
    "The sub-agent was stopped before it finished, and may have done part of its work.";
const OUTCOME_UNKNOWN: &str = "The call was interrupted while it ran, so its outcome is unknown. Check its effects before you try it again.";

/// How far the step that holds the calls has come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Gate {
    /// More calls may come, and the step may yet fail, so only read-only calls start.
    #[default]
    Streaming,
    /// The step has finished well.
    Sealed,
    /// The step was cut short, so no more calls start.
    Halted,
}

/// The settings that a table's decisions depend on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub concurrency: usize,
    /// There are hooks that must see each ending.
    pub reviews: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    slots: Vec<Slot>,
    gate: Gate,
    limits: Limits,
}

/// One call as a table's host sees it.
#[derive(Debug)]
pub struct Row<'a> {
    pub id: &'a str,
    /// The name that the model called.
    pub name: &'a str,
    pub reply: Option<&'a ToolReply>,
    /// Its request, while that is unanswered.
    pub pending: Option<&'a Pending>,
    /// The arguments, if a person changed them.
    pub modified_input: Option<&'a Value>,
}

impl Table {
    /// A table for a step that is still streaming.
    pub fn new(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    /// The table of a stored step. Nothing moves until it is [resumed](Self::resume).
    pub fn stored(calls: impl IntoIterator<Item = Call>, gate: Gate) -> Self {
        let slots = calls.into_iter().enumerate().map(|(index, call)| Slot::new(index, call));
        Self { slots: slots.collect(), gate, limits: Limits::default() }
    }

    /// Takes in a stored fact. Returns whether it fits an open call.
    pub fn restore(&mut self, fact: Fact) -> bool {
        let id = match &fact {
            Fact::Asked(pending) => &pending.tool_call_id,
            Fact::Started { call_id } | Fact::Finished { call_id, .. } => call_id,
        };
        let is_meant = |slot: &&mut Slot| {
            slot.call.id == *id
                && match slot.stage {
                    Stage::Finished(_) => false,
                    Stage::Supplied(_) => matches!(fact, Fact::Finished { .. }),
                    _ => true,
                }
        };
        let Some(slot) = self.slots.iter_mut().find(is_meant) else {
            return false;
        };
        match fact {
            Fact::Asked(pending) => slot.set_request(*pending),
            Fact::Started { .. } => slot.stage = Stage::Running,
            Fact::Finished { reply, .. } => slot.stage = Stage::Finished(reply),
        }
        true
    }

    /// Notes that the sub-agent of an open call has begun. Returns whether there is such a call.
    pub fn delegate(&mut self, call_id: &str) -> bool {
        let open =
            self.slots.iter_mut().find(|slot| slot.call.id == call_id && slot.reply().is_none());
        open.map(|slot| slot.is_delegated = true).is_some()
    }

    /// Takes in an answer from outside the run. Returns whether a call waited for it.
    pub fn answer(&mut self, id: &str, answer: &Answer) -> bool {
        let fits = |pending: &Pending| pending.id == id && pending.accepts(answer);
        let Some(slot) = self.slots.iter_mut().find(|slot| slot.pending().is_some_and(fits)) else {
            return false;
        };
        match (answer, &mut slot.call.request) {
            (Answer::Result(output), _) => {
                slot.stage = Stage::Supplied(ToolReply::new(output.clone()))
            }
            (_, Some((_, given))) => *given = Some(answer.clone()),
            (_, None) => {}
        }
        true
    }

    /// Goes on with calls that were stored or suspended. Their tools and the policy may have
    /// changed since, so each is inspected again.
    pub fn resume(&mut self, limits: Limits) -> Vec<Move> {
        self.limits = limits;
        let mut out = Vec::new();
        for slot in &mut self.slots {
            slot.reviews = limits.reviews;
            match &slot.stage {
                Stage::Supplied(reply) if limits.reviews => {
                    slot.end(CallState::ended(Ok(reply.clone())), &mut out)
                }
                Stage::Supplied(_) | Stage::Finished(_) => {}
                Stage::Running => slot.end(
                    ToolError::new(ToolError::OUTCOME_UNKNOWN, OUTCOME_UNKNOWN).into(),
                    &mut out,
                ),
                _ => (slot.stage, slot.tool) = (Stage::New, None),
            }
        }
        self.advance(out)
    }

    /// Adds the step's next call.
    pub fn push(&mut self, call: Call) -> Vec<Move> {
        let mut slot = Slot::new(self.slots.len(), call);
        slot.reviews = self.limits.reviews;
        self.slots.push(slot);
        self.advance(Vec::new())
    }

    /// Says how the step ended.
    pub fn close(&mut self, gate: Gate) -> Vec<Move> {
        self.gate = gate;
        self.advance(Vec::new())
    }

    /// Cancels every call. Those that are running still report their ending.
    pub fn cancel(&mut self) -> Vec<Move> {
        self.gate = if self.gate == Gate::Streaming { Gate::Halted } else { self.gate };
        let mut out = Vec::new();
        self.slots.iter_mut().for_each(|slot| slot.cancel(&mut out));
        out
    }

    /// Takes in a worker's report on the call at `index`.
    pub fn report(&mut self, index: usize, report: Report) -> Vec<Move> {
        let mut out = Vec::new();
        if let Some(slot) = self.slots.get_mut(index) {
            slot.report(report, self.gate != Gate::Halted, &mut out);
        }
        self.advance(out)
    }

    /// Whether nothing more will happen without an answer from outside.
    pub fn is_settled(&self) -> bool {
        self.gate != Gate::Streaming && !self.slots.iter().any(Slot::is_working)
    }

    /// Whether every call has its result.
    pub fn is_finished(&self) -> bool {
        self.slots.iter().all(|slot| slot.reply().is_some())
    }

    /// The calls, in the order of the step.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.slots.iter().map(|slot| Row {
            id: &slot.call.id,
            name: &slot.call.name,
            reply: slot.reply(),
            pending: slot.pending(),
            modified_input: slot.modified_input(),
        })
    }

    /// A result for each open call, for a run that ends with nobody to drive them. A client's result
    /// that no hook has seen is replaced too, if it is longer than `unchecked_bytes`.
    pub fn abandon(
        &self,
        unchecked_bytes: Option<usize>,
    ) -> impl Iterator<Item = (&str, ToolOutput)> {
        let needs_result = move |slot: &&Slot| match &slot.stage {
            Stage::Supplied(reply) => {
                unchecked_bytes.is_some_and(|most| most == 0 || reply.output.to_text().len() > most)
            }
            _ => slot.reply().is_none(),
        };
        self.slots.iter().filter(needs_result).map(|slot| {
            let output = match (&slot.stage, &slot.call.request) {
                (Stage::Supplied(_), _) => ToolOutput::error_text(WITHHELD),
                _ if slot.is_delegated => ToolOutput::error_text(STOPPED),
                (Stage::Running | Stage::Reviewing, _) => ToolOutput::error_text(OUTCOME_UNKNOWN),
                (_, Some((_, Some(Answer::Deny(reason))))) => ToolOutput::denied(reason.clone()),
                _ => ToolOutput::error_text(NOT_RUN),
            };
            (&*slot.call.id, output)
        })
    }

    /// Moves on every call that may move. A destructive call is a barrier: it waits for all
    /// earlier calls, and all later calls wait for it.
    fn advance(&mut self, mut out: Vec<Move>) -> Vec<Move> {
        let count =
            |is: fn(&Stage) -> bool| self.slots.iter().filter(|slot| is(&slot.stage)).count();
        let mut running = count(|stage| matches!(stage, Stage::Preparing | Stage::Running));
        let mut is_asking = count(|stage| matches!(stage, Stage::Asking(_))) > 0;
        let (is_sealed, mut after_open, mut after_barrier) =
            (self.gate == Gate::Sealed, false, false);
        for slot in &mut self.slots {
            let must_wait = after_barrier || (after_open && slot.is_barrier());
            match &slot.stage {
                Stage::New => {
                    // An "always" is kept before any call is ruled on, so it covers earlier ones too.
                    slot.remember(&mut out);
                    slot.show(CallState::Validating, &mut out);
                    match &slot.call.request {
                        Some((_, Some(Answer::Result(output)))) => {
                            slot.end(CallState::ended(Ok(ToolReply::new(output.clone()))), &mut out)
                        }
                        _ => slot.inspect(false, &mut out),
                    }
                }
                Stage::Supplied(_) | Stage::Finished(_) => {}
                _ if slot.is_working() => {}
                _ if self.gate == Gate::Halted => slot.end(slot::not_run().into(), &mut out),
                Stage::Missing if is_sealed => slot.inspect(true, &mut out),
                Stage::Malformed(why) if is_sealed => {
                    slot.end(invalid_arguments(&slot.call.name, why).into(), &mut out)
                }
                Stage::Queued if !must_wait && (is_sealed || slot.may_start_early()) => {
                    slot.work(Stage::Ruling, Work::Rule(slot.input()), &mut out)
                }
                Stage::WantsToAsk if is_sealed && !is_asking => {
                    is_asking = true;
                    slot.work(Stage::Asking(Asking::Ruling), Work::Rule(slot.input()), &mut out);
                }
                Stage::Scheduled if running < self.limits.concurrency => {
                    running += 1;
                    match slot.is_delegated {
                        true => slot.start(&mut out),
                        false => slot.work(Stage::Preparing, Work::Prepare(slot.input()), &mut out),
                    }
                }
                _ => {}
            }
            if slot.reply().is_none() {
                after_open = true;
                after_barrier |= slot.is_barrier();
            }
        }
        out
    }
}
