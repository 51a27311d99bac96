//! The machines of an agent and of its sub-agents, which share one journal.

use std::collections::BTreeMap;

use lariat_tools::table::Report;

use super::agent::Machine;
use super::protocol::{Command, Input};
use super::rules::{Budget, OutputRules, Rules};
use crate::errors::{damaged, invalid};
use crate::journal::entry::Entry;
use crate::journal::state::{MAX_DEPTH, State};
use crate::output::find_json;
use crate::{CallState, Error, Message, Outcome, RunRecord, ToolError, ToolOutput, ToolReply};

/// The ids of the calls that lead to a sub-agent. It is empty for the outermost agent.
pub(crate) type Path = Vec<String>;

#[derive(Debug)]
pub(crate) struct MachineTree {
    root: Machine,
    children: BTreeMap<Path, Child>,
}

#[derive(Debug)]
struct Child {
    machine: Machine,
    /// The position of its call in its parent's step.
    index: usize,
}

/// A sub-agent whose call has started, or has been resumed.
#[derive(Debug)]
pub(crate) struct SubagentStart {
    pub(crate) path: Path,
    pub(crate) index: usize,
    pub(crate) rules: Rules,
    pub(crate) task: String,
}

/// What to store, and then what to do for which agent.
#[derive(Debug, Default)]
pub(crate) struct Effects {
    pub(crate) entries: Vec<Entry>,
    pub(crate) commands: Vec<(Path, Command)>,
}

impl MachineTree {
    pub(crate) fn new(rules: Rules) -> Self {
        Self { root: Machine::new(rules), children: BTreeMap::new() }
    }

    /// Handles one input for the agent at `path`. The entries have already been applied to `state`.
    pub(crate) fn handle(
        &mut self,
        state: &mut State,
        path: &[String],
        input: Input,
    ) -> Result<Effects, Error> {
        let mut effects = Effects::default();
        self.dispatch(state, path, input, &mut effects)?;
        Ok(effects)
    }

    /// Starts a sub-agent, or resumes it from its stored entries.
    pub(crate) fn start_subagent(
        &mut self,
        state: &mut State,
        subagent: SubagentStart,
    ) -> Result<Effects, Error> {
        let (SubagentStart { path, index, rules, task }, mut effects) =
            (subagent, Effects::default());
        let is_typed = rules.output.is_some();
        self.children.insert(path.clone(), Child { machine: Machine::new(rules), index });
        let ending = match state.at(&path) {
            None if path.len() > MAX_DEPTH => Some(
                invalid(format!(
                    "sub-agents nest more than {MAX_DEPTH} deep; do this task yourself"
                ))
                .into(),
            ),
            None => {
                let began =
                    Entry::Began { run_id: path.join(":"), messages: vec![Message::user(task)] };
                record(state, [began], &path, &mut effects)?;
                None
            }
            Some(child) if child.progress.is_typed && !is_typed => {
                Some(super::rules::typed_agent_required().into())
            }
            // If the sub-agent has an outcome, a crash came before its call was given the result.
            Some(child) => child.run()?.outcome.clone(),
        };
        match ending {
            Some(outcome) => self.report_to_parent(state, &path, outcome, &mut effects)?,
            None => self.dispatch(state, &path, Input::Start { driver: None }, &mut effects)?,
        }
        Ok(effects)
    }

    fn dispatch(
        &mut self,
        state: &mut State,
        path: &[String],
        input: Input,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        let budget = self.budget_from_above(state, path);
        let (Some(machine), Some(own)) = (self.machine(path), state.at_mut(path)) else {
            return Ok(());
        };
        machine.inherited = budget;
        let (entries, commands) = machine.handle(own, input)?;
        for entry in entries {
            if !path.is_empty() {
                state.account(path, &entry);
            }
            effects.entries.push(entry.at(path));
        }
        for command in commands {
            match command {
                Command::End { outcome, entries } if !path.is_empty() => {
                    // Only the outermost agent is suspended. A sub-agent stays open under it.
                    if outcome != Outcome::Suspended {
                        record(state, entries, path, effects)?;
                    }
                    self.report_to_parent(state, path, outcome, effects)?;
                }
                command => effects.commands.push((path.to_vec(), command)),
            }
        }
        Ok(())
    }

    /// Gives the ending of the sub-agent at `path` to the call that started it.
    fn report_to_parent(
        &mut self,
        state: &mut State,
        path: &[String],
        outcome: Outcome,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        let (Some(child), Some((_, parent))) = (self.children.remove(path), path.split_last())
        else {
            return Ok(());
        };
        let (unbegun, run) =
            (RunRecord::default(), state.at(path).and_then(|child| child.runs.last()));
        let run = run.unwrap_or(&unbegun);
        let report = match &outcome {
            Outcome::Suspended | Outcome::Paused => Report::Suspended,
            Outcome::Cancelled if run.artifacts.is_empty() => {
                Report::Ended(CallState::cancelled_while_running())
            }
            _ => Report::Ended(CallState::ended(subagent_result(
                run,
                &outcome,
                child.machine.rules.output.as_ref(),
            ))),
        };
        if let Some(parent) = self.machine(parent) {
            parent.has_paused_child |= outcome == Outcome::Paused;
        }
        effects.commands.push((path.to_vec(), Command::End { outcome, entries: Vec::new() }));
        self.dispatch(state, parent, Input::Call(child.index, report), effects)
    }

    /// The total that the agent at `path` may spend before one of its ancestors reaches a budget.
    fn budget_from_above(&mut self, state: &State, path: &[String]) -> Budget {
        let mut left = Budget::default();
        for depth in 0..path.len() {
            if let (Some(machine), Some(above)) =
                (self.machine(&path[..depth]), state.at(&path[..depth]))
            {
                left = left.min(machine.rules.budget_left(above));
            }
        }
        left.on_top_of(state.at(path).and_then(|own| own.runs.last()))
    }

    fn machine(&mut self, path: &[String]) -> Option<&mut Machine> {
        match path {
            [] => Some(&mut self.root),
            _ => self.children.get_mut(path).map(|child| &mut child.machine),
        }
    }
}

fn record(
    state: &mut State,
    entries: impl IntoIterator<Item = Entry>,
    path: &[String],
    effects: &mut Effects,
) -> Result<(), Error> {
    for entry in entries.into_iter().map(|entry| entry.at(path)) {
        state.apply(&entry).map_err(damaged)?;
        effects.entries.push(entry);
    }
    Ok(())
}

/// The result of a call to a sub-agent. It has the sub-agent's artifacts, however the run ended.
pub(crate) fn subagent_result(
    run: &RunRecord,
    outcome: &Outcome,
    output: Option<&OutputRules>,
) -> Result<ToolReply, ToolError> {
    if *outcome != Outcome::Completed {
        let code = match outcome {
            Outcome::Cancelled => ToolError::CANCELLED,
            Outcome::Failed { error } if error.kind() == crate::ErrorKind::Timeout => {
                ToolError::TIMEOUT
            }
            _ => ToolError::FAILED,
        };
        let message =
            format!("The sub-agent did not finish, and may have done part of its work: {outcome}.");
        return Err(ToolError::new(code, message).with_artifacts(run.artifacts.iter().cloned()));
    }
    let text = run.text();
    let value = output.and_then(|output| Some(output.unwrapped(find_json(&text).ok()?)));
    let mut reply = ToolReply::new(value.map_or(ToolOutput::text(text), ToolOutput::json));
    reply.artifacts.extend(run.artifacts.iter().cloned().chain(run.files()));
    Ok(reply)
}
