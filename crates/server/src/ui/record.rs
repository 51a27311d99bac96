//! What the stream and the stored messages both read from a run.

use std::collections::HashMap;

use lariat_agent_loop::provider_core::{Content, Role, ToolCall};
use lariat_agent_loop::{
    ApprovalRecord, Message, Outcome, Pending, RunRecord, StopReason, ToolOutput,
};
use serde_json::{Value, json};

use super::item::with;
use crate::notes;

/// How a run's calls fared, by call id.
pub(super) struct Calls<'a> {
    pub(super) results: HashMap<&'a str, &'a ToolOutput>,
    /// The last approval that each asked for.
    pub(super) approvals: HashMap<&'a str, &'a ApprovalRecord>,
    answered_below: Vec<&'a ApprovalRecord>,
}

impl<'a> Calls<'a> {
    pub(super) fn of(run: &'a RunRecord) -> Self {
        let results = run.messages().iter().flat_map(Message::tool_results);
        let approvals = run.approvals().iter();
        Self {
            results: results.map(|result| (&*result.tool_call_id, &result.output)).collect(),
            approvals: approvals.map(|asked| (&*asked.request.tool_call_id, asked)).collect(),
            answered_below: (run.approvals().iter())
                .filter(|asked| !asked.request.path.is_empty() && asked.answer.is_some())
                .collect(),
        }
    }

    /// The call with the arguments that a person last saw.
    pub(super) fn as_shown(&self, call: &ToolCall) -> ToolCall {
        let asked = self.approvals.get(&*call.tool_call_id);
        let input = asked.map_or(&call.input, |asked| &asked.request.input);
        ToolCall::new(&call.tool_call_id, &call.tool_name, input.clone())
    }

    /// The approvals that the sub-agents of this step's calls asked for, and that were answered.
    pub(super) fn answered_below(&self, step: &Message) -> Vec<&'a Pending> {
        let requests = self.answered_below.iter().map(|asked| &asked.request);
        requests.filter(|request| step.tool_calls().any(|call| is_below(request, call))).collect()
    }

    pub(super) fn has_news_of(&self, id: &str) -> bool {
        self.results.contains_key(id) || self.approvals.contains_key(id)
    }
}

/// A step's calls, with those that the provider runs, since these can ask for approval too.
pub(super) fn all_calls(step: &Message) -> impl Iterator<Item = &ToolCall> {
    step.content().iter().filter_map(|content| match content {
        Content::ToolCall(call) => Some(call),
        _ => None,
    })
}

/// Whether `request` comes from the sub-agent that `call` started, or from one further down.
pub(super) fn is_below(request: &Pending, call: &ToolCall) -> bool {
    let rest = request.tool_call_id.strip_prefix(&call.tool_call_id);
    !request.path.is_empty() && rest.is_some_and(|rest| rest.starts_with(':'))
}

/// The call that `request` is about.
pub(super) fn call_of(request: &Pending) -> ToolCall {
    ToolCall::new(&request.tool_call_id, &request.tool_name, request.input.clone())
}

/// What ends the part of a sub-agent's approved call. The result itself is the sub-agent's, and
/// the conversation holds only its answer.
pub(super) fn approved() -> ToolOutput {
    ToolOutput::json(json!({"approved": true}))
}

/// The text of a step that a cancel cut short.
pub(super) fn interrupted(run: &RunRecord) -> Option<&Message> {
    let last_step = run.steps().last().map(|step| &step.message);
    let cut_short = matches!(run.outcome(), Some(Outcome::Cancelled | Outcome::Failed { .. }));
    let last = run.messages().last().filter(|_| cut_short)?;
    (last.role() == Role::Assistant && Some(last) != last_step).then_some(last)
}

/// How a run ended, in the client's terms.
pub(super) enum Ending {
    Finish(&'static str),
    Abort,
    Error(String),
}

/// The ending, and the metadata of the run's message.
pub(super) fn ending(run: &RunRecord) -> (Ending, Value) {
    let mut reason = None;
    let (status, ending) = match (notes::failure(run), run.outcome()) {
        (Some(why), _) => ("failed", Ending::Error(why.to_owned())),
        (_, Some(Outcome::Failed { error, .. })) => ("failed", Ending::Error(error.to_string())),
        (_, Some(Outcome::Completed)) => ("completed", Ending::Finish("stop")),
        (_, Some(Outcome::Suspended)) => ("suspended", Ending::Finish("tool-calls")),
        (_, Some(Outcome::Stopped { reason: why, details, .. })) => {
            reason = Some(details.clone().unwrap_or_else(|| why.to_string()));
            let finish = match why {
                StopReason::Length => "length",
                StopReason::ContentFilter => "content-filter",
                _ => "other",
            };
            ("stopped", Ending::Finish(finish))
        }
        _ => ("cancelled", Ending::Abort),
    };
    if let Ending::Error(why) = &ending {
        reason = Some(why.clone());
    }
    let metadata = with(json!({"status": status, "usage": run.usage()}), "reason", reason);
    (ending, with(metadata, "model", run.steps().last().map(|step| &*step.model)))
}
