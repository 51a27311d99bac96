//! The runners of an agent and of its active sub-agents.

use std::task::{Context, Poll};

use super::attempt::Next;
use super::runner::{NewChild, Runner, Started};
use super::spans;
use crate::Event;
use crate::journal::state::State;
use crate::machine::{Command, Path, SubagentStart};

pub(super) struct Runners {
    /// The outermost agent comes first.
    runners: Vec<Runner>,
    /// Where the next poll starts, so that one fast stream cannot starve the others.
    turn: usize,
}

impl Runners {
    pub(super) fn new(root: Runner) -> Self {
        Self { runners: vec![root], turn: 0 }
    }

    pub(super) fn add(&mut self, child: NewChild) -> SubagentStart {
        let NewChild { runner, index, task } = child;
        let subagent =
            SubagentStart { path: runner.path.clone(), index, rules: runner.setup.rules(), task };
        self.runners.push(runner);
        subagent
    }

    /// Starts a command of the agent at `path`.
    pub(super) fn start(&mut self, path: &[String], command: Command, state: &State) -> Started {
        let Some(position) = self.runners.iter().position(|runner| runner.path == path) else {
            return Started::Work;
        };
        if let Command::End { outcome, .. } = &command {
            let usage = state.at(path).and_then(|child| child.runs.last()).map(|run| run.usage());
            spans::record_ending(
                &self.runners.remove(position).span,
                usage.unwrap_or_default(),
                outcome.error(),
            );
            return Started::Work;
        }
        // A sub-agent's state is dropped when its parent's step ends, while its last events may
        // still be queued. Those need no state, so the parent's will do.
        self.runners[position].start(command, state.at(path).unwrap_or(state))
    }

    pub(super) fn poll(&mut self, state: &State, cx: &mut Context<'_>) -> Poll<(Path, Next)> {
        let count = self.runners.len();
        if count > 1 {
            self.pause_time_limits();
        }
        self.turn = (self.turn + 1) % count.max(1);
        for position in (self.turn..count).chain(0..self.turn) {
            let runner = &mut self.runners[position];
            if let Poll::Ready(next) = runner.poll(state.at(&runner.path).unwrap_or(state), cx) {
                return Poll::Ready((runner.path.clone(), next));
            }
        }
        Poll::Pending
    }

    /// Passes an event to the observers of the agent at `path` and of each of its ancestors,
    /// wrapping it in `Event::Child` at each level. Returns the event as the outermost agent sees
    /// it.
    pub(super) fn observed(&self, path: &[String], mut event: Event) -> Event {
        for depth in (0..=path.len()).rev() {
            let Some(runner) = self.runners.iter().find(|runner| runner.path == path[..depth])
            else {
                continue;
            };
            runner.setup.observe(&event);
            if let (Some(call_id), Some(name)) =
                (runner.path.last(), runner.setup.run.path().last())
            {
                event = Event::Child {
                    tool_call_id: call_id.clone(),
                    tool_name: name.clone(),
                    event: Box::new(event),
                };
            }
        }
        event
    }

    /// Pauses the time limit of each sub-agent that is waiting for a person, or has a descendant
    /// that is.
    fn pause_time_limits(&mut self) {
        let asking: Vec<_> = self
            .runners
            .iter()
            .filter(|runner| runner.is_asking())
            .map(|runner| runner.path.clone())
            .collect();
        for runner in &mut self.runners {
            if let Some(time_limit) = &mut runner.signals.tool_limit {
                time_limit.set_paused(asking.iter().any(|path| path.starts_with(&runner.path)));
            }
        }
    }
}
