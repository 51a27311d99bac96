//! Feeds a translator with what a journal holds.

use lariat_agent_loop::provider_core::{Content, Warning};
use lariat_agent_loop::{Message, Pending, RunRecord, ToolOutput};

use super::Presenter;
use super::record::{self, Calls};
use super::translator::Translator;
use crate::notes;

impl Translator {
    /// A translator that has rendered the first `steps` steps of `run`, and is ready for the events
    /// that follow them.
    pub(crate) fn after_steps(presenter: &Presenter, run: &RunRecord, steps: usize) -> Self {
        Self::replay(presenter.clone(), run, steps, &[])
    }

    /// Starts with the first `steps` steps that `run` has stored.
    pub(super) fn replay(
        presenter: Presenter,
        run: &RunRecord,
        steps: usize,
        pending: &[Pending],
    ) -> Self {
        let calls = Calls::of(run, pending);
        let mut translator = Self::new(presenter, calls.denied());
        if let Some(warning) = notes::warning(run) {
            translator.warning(&Warning::other(warning));
        }
        for step in run.steps().iter().take(steps) {
            translator.start_step();
            translator.replay_message(&step.message, &calls);
            step.sources.iter().for_each(|source| translator.source(source));
            translator.end_step();
            translator.replay_calls(&step.message, &calls);
        }
        if let Some(message) = record::interrupted(run) {
            translator.start_step();
            translator.replay_message(message, &calls);
        }
        translator.set_artifacts(run.artifacts());
        translator.stored_calls = calls.results.keys().map(|id| (*id).to_owned()).collect();
        translator
    }

    fn replay_message(&mut self, message: &Message, calls: &Calls<'_>) {
        for (position, content) in message.content().iter().enumerate() {
            match content {
                Content::Text(piece) | Content::Reasoning(piece) => {
                    self.delta(content.kind(), &position.to_string(), &piece.text);
                }
                Content::File(file) => self.file(file),
                Content::ToolCall(call) if call.provider_executed => self.introduce(call),
                Content::ToolCall(call) => {
                    self.add_call(calls.as_shown(call));
                    if calls.has_begun(&call.tool_call_id) {
                        self.show(&call.tool_call_id);
                    }
                }
                Content::ToolResult(result) => {
                    self.end_call(&result.tool_call_id, &result.output, false);
                }
                _ => {}
            }
            self.close_blocks();
        }
    }

    /// Replays the approvals and results of a step's calls. A client that posted answers skips the
    /// step itself and resumes here, so the calls are introduced again in case it lacks one.
    fn replay_calls(&mut self, message: &Message, calls: &Calls<'_>) {
        for call in record::all_calls(message) {
            let id = &*call.tool_call_id;
            let is_due = match call.provider_executed {
                true => calls.approvals.contains_key(id),
                false => self.is_shown(id),
            };
            if !is_due {
                continue;
            }
            self.introduce(&calls.as_shown(call));
            if let Some(asked) = calls.approvals.get(id) {
                self.details(&asked.request);
            }
            if let Some(output) = calls.results.get(id) {
                self.end_call(id, output, false);
            } else if call.provider_executed && self.is_denied(id) {
                // A provider gives no result for a call that it was not allowed to run.
                self.end_call(id, &ToolOutput::error_text("The call was denied."), false);
            }
        }
        for request in calls.answered_in_sub_agents(message) {
            self.introduce(&record::call_of(request));
            self.details(request);
            self.end_call(&request.tool_call_id, &record::approved(), true);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::StreamExt;
    use lariat_agent_loop::{Agent, Artifact, Event, Tool, ToolReply};
    use lariat_artifacts::Collector;
    use lariat_testkit::{Script, ScriptedModel};

    use super::*;

    // Not through a server, where only a race lets the journal get ahead of the events.
    #[tokio::test]
    async fn an_artifact_that_is_both_stored_and_in_an_event_is_shown_once() {
        let reply =
            || ToolReply::text("saved").with_artifact(Artifact::new("text/plain", "A", "a"));
        let save = Tool::new("save", "Saves", move |(): ()| async move { Ok(reply()) });
        let scripts =
            [Script::new().call("save", serde_json::json!({})), Script::new().text("Done")];
        let agent = Agent::builder(ScriptedModel::new(scripts)).tool(save).build().unwrap();
        let mut events: Vec<Event> = agent.stream("Go").collect().await;
        let Some(Event::RunEnd(result)) = events.pop() else { panic!("the run has no ending") };
        let run = result.journal().runs().last().unwrap();

        let first_end = events.iter().position(|it| matches!(it, Event::StepEnd { .. })).unwrap();
        for (steps, seen) in [(0, 0), (1, first_end + 1)] {
            let mut translator =
                Translator::after_steps(&Presenter::new(Collector::new()), run, steps);
            events[seen..].iter().for_each(|event| translator.event(event.clone()));
            translator.end(run, &[]);
            let items = translator.take();
            let sent =
                String::from_iter(items.iter().map(|it| String::from_utf8_lossy(&it.events)));
            assert!(sent.contains("artifact-0") && !sent.contains("artifact-1"), "{sent}");
        }
    }
}
