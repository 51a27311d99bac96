//! Every decision of a run: what to send, which calls start, when to retry, compact, suspend and end.
//!
//! The machine has no I/O, clock, randomness or user code. It takes one [`Input`] at a time, and
//! returns the entries to store and the commands to run after that. `docs/machine.md` follows one
//! tool call through it.

mod agent;
mod compaction;
mod diagnosis;
mod failure;
mod protocol;
mod rules;
#[cfg(test)]
mod simulation;
mod step;
mod summary;
mod tree;

pub(crate) use compaction::Size;
pub(crate) use protocol::{Answered, Command, Input, Request, StepPlan, SummaryRequest};
pub(crate) use rules::{OutputRules, Rules, Summariser, typed_agent_required};
pub(crate) use tree::{Effects, MachineTree, Path, SubagentStart, subagent_result};
