//! The runners of an agent and of its sub-agents that are at work.

use std::task::{Context, Poll};

use super::attempt::Next;
use super::runner::{NewChild, Runner, Started};
use super::spans;
use crate::Event;
use crate::journal::state::State;
use crate::machine::{Adoption, Command, Path};

pub(super) struct Team {
    /// The outermost agent comes first.
    runners: Vec<Runner>,
    /// Where the next poll starts, so that one fast stream cannot starve the others.
    turn: usize,
}

impl Team {
    pub(super) fn new(root: Runner) -> Self {
        Self { runners: vec![root], turn: 0 }
    }

    pub(super) fn add(&mut self, child: NewChild) -> Adoption {
        let NewChild { runner, index, task } = child;
        let adoption =
            Adoption { path: runner.path.clone(), index, rules: runner.setup.rules(), task };
        self.runners.push(runner);
        adoption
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
        // A sub-agent's state is gone once its parent's step is over, but its last events are not.
        self.runners[position].start(command, state.at(path).unwrap_or(state))
    }

    pub(super) fn poll(&mut self, state: &State, cx: &mut Context<'_>) -> Poll<(Path, Next)> {
        let count = self.runners.len();
        if count > 1 {
            self.hold_clocks();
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

    /// Shows an event to the observers of its agent and of each one above, nested once more for
    /// each. Returns it as the outermost agent sees it.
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

    /// A sub-agent's time limit stands still while it, or one below it, waits for a person.
    fn hold_clocks(&mut self) {
        let asking: Vec<_> = self
            .runners
            .iter()
            .filter(|runner| runner.is_asking())
            .map(|runner| runner.path.clone())
            .collect();
        for runner in &mut self.runners {
            if let Some(clock) = &mut runner.signals.tool_limit {
                clock.hold(asking.iter().any(|path| path.starts_with(&runner.path)));
            }
        }
    }
}
