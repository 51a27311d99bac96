//! The state machine for the tool calls of one step. It decides when each call may start, and has
//! no I/O, clock or user code.
//!
//! Each method that changes the table returns [`Action`]s. The caller, which is the agent loop or a
//! `Batch`, first stores the [`Fact`]s and then passes the [`Order`]s to a worker. The worker's
//! [`Report`]s go back into [`Table::report`]. After a crash, [`Table::restore`] rebuilds the table
//! from the stored facts.

mod actions;
mod slot;

pub use actions::{Action, Fact, Kind, Order, Report, ToolInfo, Work};
use serde_json::Value;
use slot::{Asking, Slot, Stage};

use crate::tool::invalid_arguments;
use crate::{Answer, Call, CallState, Pending, ToolError, ToolOutput, ToolReply};

pub const NOT_RUN: &str = "The call was not run.";
const WITHHELD: &str = "The result is withheld, because the run ended before it could be checked.";
const STOPPED: &str =
    "The sub-agent was stopped before it finished, and may have done part of its work.";
const OUTCOME_UNKNOWN: &str = "The call was interrupted while it ran, so its outcome is unknown. Check its effects before you try it again.";

/// The state of the model's response that contains the calls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum StepStatus {
    /// More calls may come, and the step may yet fail, so only read-only calls start.
    #[default]
    Streaming,
    /// The response finished normally, so any call may start.
    Finished,
    /// The step was cut short, so no more calls start.
    CutShort,
}

/// The settings that a table's decisions depend on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub concurrency: usize,
    /// Whether each call's result must pass through the `after` hooks.
    pub has_hooks: bool,
}

/// The calls of one step, in the order that the model made them.
#[derive(Clone, Debug, Default)]
pub struct Table {
    slots: Vec<Slot>,
    step_status: StepStatus,
    limits: Limits,
}

/// A read-only view of one call.
#[derive(Debug)]
pub struct Row<'a> {
    pub id: &'a str,
    /// The name that the model called.
    pub name: &'a str,
    pub reply: Option<&'a ToolReply>,
    /// The call's unanswered request for an approval or a client's result.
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
    pub fn stored(calls: impl IntoIterator<Item = Call>, step_status: StepStatus) -> Self {
        let slots = calls.into_iter().enumerate().map(|(index, call)| Slot::new(index, call));
        Self { slots: slots.collect(), step_status, limits: Limits::default() }
    }

    /// Applies a stored fact. Returns false if it matches no open call.
    pub fn restore(&mut self, fact: Fact) -> bool {
        let id = match &fact {
            Fact::Asked(pending) => &pending.tool_call_id,
            Fact::Started { call_id } | Fact::Finished { call_id, .. } => call_id,
        };
        let is_target = |slot: &&mut Slot| {
            slot.call.id == *id
                && match slot.stage {
                    Stage::Finished(_) => false,
                    Stage::ClientResult(_) => matches!(fact, Fact::Finished { .. }),
                    _ => true,
                }
        };
        let Some(slot) = self.slots.iter_mut().find(is_target) else {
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

    /// Applies an answer from outside the run. Returns false if no call was waiting for it.
    pub fn answer(&mut self, id: &str, answer: &Answer) -> bool {
        let fits = |pending: &Pending| pending.id == id && pending.accepts(answer);
        let Some(slot) = self.slots.iter_mut().find(|slot| slot.pending().is_some_and(fits)) else {
            return false;
        };
        match (answer, &mut slot.call.request) {
            (Answer::Result(output), _) => {
                slot.stage = Stage::ClientResult(ToolReply::new(output.clone()))
            }
            (_, Some((_, given))) => *given = Some(answer.clone()),
            (_, None) => {}
        }
        true
    }

    /// Resumes calls that were stored or suspended. Each is validated again, because its tool or
    /// the policy may have changed since.
    pub fn resume(&mut self, limits: Limits) -> Vec<Action> {
        self.limits = limits;
        let mut out = Vec::new();
        for slot in &mut self.slots {
            slot.has_hooks = limits.has_hooks;
            match &slot.stage {
                Stage::ClientResult(reply) if limits.has_hooks => {
                    slot.end(CallState::ended(Ok(reply.clone())), &mut out)
                }
                Stage::ClientResult(_) | Stage::Finished(_) => {}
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
    pub fn push(&mut self, call: Call) -> Vec<Action> {
        let mut slot = Slot::new(self.slots.len(), call);
        slot.has_hooks = self.limits.has_hooks;
        self.slots.push(slot);
        self.advance(Vec::new())
    }

    /// Records how the model's response ended.
    pub fn close(&mut self, step_status: StepStatus) -> Vec<Action> {
        self.step_status = step_status;
        self.advance(Vec::new())
    }

    /// Cancels every call. Those that are running still report their ending.
    pub fn cancel(&mut self) -> Vec<Action> {
        self.step_status = if self.step_status == StepStatus::Streaming {
            StepStatus::CutShort
        } else {
            self.step_status
        };
        let mut out = Vec::new();
        self.slots.iter_mut().for_each(|slot| slot.cancel(&mut out));
        out
    }

    /// Applies a worker's report about the call at `index`.
    pub fn report(&mut self, index: usize, report: Report) -> Vec<Action> {
        let mut out = Vec::new();
        if let Some(slot) = self.slots.get_mut(index) {
            slot.report(report, self.step_status != StepStatus::CutShort, &mut out);
        }
        self.advance(out)
    }

    /// Whether nothing more will happen without an answer from outside.
    pub fn is_settled(&self) -> bool {
        self.step_status != StepStatus::Streaming && !self.slots.iter().any(Slot::is_working)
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

    /// A result for each unfinished call, for a run that ends with no driver to finish them.
    ///
    /// A client's result that the hooks have not seen is withheld if it is longer than
    /// `unchecked_bytes`. With `Some(0)` every such result is withheld, and with `None` none is.
    pub fn abandon(
        &self,
        unchecked_bytes: Option<usize>,
    ) -> impl Iterator<Item = (&str, ToolOutput)> {
        let needs_result = move |slot: &&Slot| match &slot.stage {
            Stage::ClientResult(reply) => {
                unchecked_bytes.is_some_and(|most| most == 0 || reply.output.to_text().len() > most)
            }
            _ => slot.reply().is_none(),
        };
        self.slots.iter().filter(needs_result).map(|slot| {
            let output = match (&slot.stage, &slot.call.request) {
                (Stage::ClientResult(_), _) => ToolOutput::error_text(WITHHELD),
                _ if slot.is_delegated => ToolOutput::error_text(STOPPED),
                (Stage::Running | Stage::InAfterHooks, _) => {
                    ToolOutput::error_text(OUTCOME_UNKNOWN)
                }
                (_, Some((_, Some(Answer::Deny(reason))))) => ToolOutput::denied(reason.clone()),
                _ => ToolOutput::error_text(NOT_RUN),
            };
            (&*slot.call.id, output)
        })
    }

    /// Advances every call that can advance. A destructive call is a barrier: it waits for all
    /// earlier calls, and all later calls wait for it.
    fn advance(&mut self, mut out: Vec<Action>) -> Vec<Action> {
        let count =
            |is: fn(&Stage) -> bool| self.slots.iter().filter(|slot| is(&slot.stage)).count();
        let mut running = count(|stage| matches!(stage, Stage::Preparing | Stage::Running));
        let mut is_asking = count(|stage| matches!(stage, Stage::Asking(_))) > 0;
        let (is_step_finished, mut after_open, mut after_barrier) =
            (self.step_status == StepStatus::Finished, false, false);
        for slot in &mut self.slots {
            let must_wait = after_barrier || (after_open && slot.is_barrier());
            match &slot.stage {
                Stage::New => {
                    // Record an "always" answer before any policy check, so that it also covers
                    // earlier calls of this step.
                    slot.remember(&mut out);
                    slot.emit(CallState::Validating, &mut out);
                    match &slot.call.request {
                        Some((_, Some(Answer::Result(output)))) => {
                            slot.end(CallState::ended(Ok(ToolReply::new(output.clone()))), &mut out)
                        }
                        _ => slot.inspect(false, &mut out),
                    }
                }
                Stage::ClientResult(_) | Stage::Finished(_) => {}
                _ if slot.is_working() => {}
                _ if self.step_status == StepStatus::CutShort => {
                    slot.end(slot::not_run().into(), &mut out)
                }
                Stage::Missing if is_step_finished => slot.inspect(true, &mut out),
                Stage::Malformed(why) if is_step_finished => {
                    slot.end(invalid_arguments(&slot.call.name, why).into(), &mut out)
                }
                Stage::Queued if !must_wait && (is_step_finished || slot.may_start_early()) => {
                    slot.work(Stage::CheckingPolicy, Work::CheckPolicy(slot.input()), &mut out)
                }
                Stage::QueuedForApproval if is_step_finished && !is_asking => {
                    is_asking = true;
                    slot.work(
                        Stage::Asking(Asking::CheckingPolicy),
                        Work::CheckPolicy(slot.input()),
                        &mut out,
                    );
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
