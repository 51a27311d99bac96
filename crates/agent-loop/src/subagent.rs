//! An agent as a tool of another agent.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::machine::subagent_result;
use crate::{Agent, Context, RunInput, Tool, TypedAgent};

#[derive(Deserialize, JsonSchema)]
struct Task {
    /// What to do, with every fact that is needed. The agent sees nothing of this conversation.
    task: String,
}

impl Agent {
    /// This agent as a tool. The model gives it a task in words, and gets its answer back.
    ///
    /// Its entries go into the caller's journal, so it goes on where it was after a crash. Its
    /// approvals and client tools suspend the caller. It keeps its own model, tools, scheduler
    /// and limits, and is also under the caller's budgets, tool hooks, observers and cancel. The
    /// tool's time limit does not count a wait for a person. Sub-agents nest at most 8 deep.
    ///
    /// A [`Scheduler`](crate::Scheduler) with no agent runs it in memory, where it cannot suspend.
    pub fn as_tool(&self, name: impl Into<String>, description: impl Into<String>) -> Tool {
        let agent = self.clone();
        let alone = move |Task { task }, context: Context| {
            let mut input = RunInput::new(task).cancel_on(context.cancel_token());
            input.values = context.run().values().clone();
            let (run, output) = (agent.stream(input), agent.0.rules.output.clone());
            async move {
                let result = run.finish().await.unwrap_or_else(|ending| ending.into_result());
                subagent_result(&result, result.outcome(), output.as_ref())
            }
        };
        Tool::new_with_context(name, description, alone).with_agent(self.0.clone())
    }
}

impl<T> TypedAgent<T> {
    /// Like [`Agent::as_tool`]. The model gets the value as JSON.
    pub fn as_tool(&self, name: impl Into<String>, description: impl Into<String>) -> Tool {
        self.agent.as_tool(name, description)
    }
}
