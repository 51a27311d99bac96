//! Reads from a stored run the state of its tool calls, and how it ended.

use std::borrow::Cow;
use std::collections::HashMap;

use lariat_agent_loop::provider_core::{Content, Role, ToolCall, ToolContent};
use lariat_agent_loop::wording::CHANGE_NOTICE;
use lariat_agent_loop::{
    Answer, ApprovalRecord, Message, Outcome, Pending, RunRecord, StopReason, ToolOutput,
};
use serde_json::{Value, json};

use super::Redaction;
use super::item::with;
use crate::{Error, ErrorKind, notes};

/// The results and approvals of a run's calls, by call id.
pub(super) struct Calls<'a> {
    run: &'a RunRecord,
    pending: &'a [Pending],
    pub(super) results: HashMap<&'a str, Cow<'a, ToolOutput>>,
    /// The last approval that each call asked for.
    pub(super) approvals: HashMap<&'a str, &'a ApprovalRecord>,
    /// The approvals of sub-agents that were granted or denied, in order.
    answered_in_sub_agents: Vec<&'a Pending>,
}

impl<'a> Calls<'a> {
    pub(super) fn of(run: &'a RunRecord, pending: &'a [Pending]) -> Self {
        let results = run.messages().iter().flat_map(Message::tool_results);
        let mut results: HashMap<_, _> =
            results.map(|result| (&*result.tool_call_id, Cow::Borrowed(&result.output))).collect();
        let mut approvals = HashMap::new();
        let mut answered_in_sub_agents: Vec<&Pending> = Vec::new();
        for asked in run.approvals() {
            let id = &*asked.request.tool_call_id;
            if approvals.insert(id, asked).is_some() {
                answered_in_sub_agents.retain(|earlier| earlier.tool_call_id != id);
            }
            match &asked.answer {
                Some(Answer::Modify(_)) => {
                    if let Some(output) = results.get_mut(id)
                        && let Some(own) = without_change_notice(output)
                    {
                        *output = Cow::Owned(own);
                    }
                }
                Some(_) if !asked.request.path.is_empty() => {
                    answered_in_sub_agents.push(&asked.request)
                }
                _ => {}
            }
        }
        Self { run, pending, results, approvals, answered_in_sub_agents }
    }

    pub(super) fn results_in_order(&self) -> impl Iterator<Item = (&str, &ToolOutput)> {
        let stored = self.run.messages().iter().flat_map(Message::tool_results);
        let results = stored.filter_map(|it| self.results.get_key_value(&*it.tool_call_id));
        results.map(|(id, output)| (*id, &**output))
    }

    /// The approvals that a person refused.
    pub(super) fn denied(&self) -> HashMap<String, Pending> {
        let refused =
            self.approvals.iter().filter(|(_, it)| matches!(it.answer, Some(Answer::Deny(_))));
        refused.map(|(id, asked)| ((*id).to_owned(), asked.request.clone())).collect()
    }

    /// The call with the arguments that a person last saw or gave.
    pub(super) fn as_shown(&self, call: &ToolCall) -> ToolCall {
        let input = match self.approvals.get(&*call.tool_call_id) {
            Some(ApprovalRecord { answer: Some(Answer::Modify(input)), .. }) => input,
            Some(asked) => &asked.request.input,
            None => &call.input,
        };
        ToolCall::new(&call.tool_call_id, &call.tool_name, input.clone())
    }

    /// The approvals that the sub-agents of this step's calls asked for, and that were answered.
    pub(super) fn answered_in_sub_agents(&self, step: &Message) -> Vec<&'a Pending> {
        let is_of_step = |request: &&Pending| {
            step.tool_calls().any(|call| is_from_sub_agent(request, &call.tool_call_id))
                && self.pending.iter().all(|it| it.tool_call_id != request.tool_call_id)
        };
        self.answered_in_sub_agents.iter().copied().filter(is_of_step).collect()
    }

    /// Whether the call started a sub-agent that waits for an answer.
    pub(super) fn is_delegating(&self, id: &str) -> bool {
        self.pending.iter().any(|request| is_from_sub_agent(request, id))
    }

    /// Whether the journal shows that the call was scheduled: it has a result, or it or its
    /// sub-agent has asked for an answer.
    pub(super) fn has_begun(&self, id: &str) -> bool {
        let mut requests = self.pending.iter().chain(self.answered_in_sub_agents.iter().copied());
        self.results.contains_key(id)
            || self.approvals.contains_key(id)
            || requests.any(|request| request.tool_call_id == id || is_from_sub_agent(request, id))
    }
}

/// Removes the loop's notice of changed arguments from a result, to match what the live stream
/// showed. The notice is meant for the model, and quotes an input that the application may want to
/// hide.
fn without_change_notice(output: &ToolOutput) -> Option<ToolOutput> {
    if let ToolOutput::Content { value, .. } = output {
        let (ToolContent::Text { text, .. }, rest) = value.split_first()? else {
            return None;
        };
        return text.starts_with(CHANGE_NOTICE).then(|| ToolOutput::content(rest.to_vec()));
    }
    let text = output.to_text();
    let (_, own) = text.strip_prefix(CHANGE_NOTICE)?.split_once('\n')?;
    Some(match serde_json::from_str(own) {
        _ if output.is_error() => ToolOutput::error_text(own),
        Ok(json @ (Value::Object(_) | Value::Array(_))) => ToolOutput::json(json),
        _ => ToolOutput::text(own),
    })
}

/// A step's calls, with those that the provider runs, since these can ask for approval too.
pub(super) fn all_calls(step: &Message) -> impl Iterator<Item = &ToolCall> {
    step.content().iter().filter_map(|content| match content {
        Content::ToolCall(call) => Some(call),
        _ => None,
    })
}

/// Whether `request` comes from the sub-agent that this call started, or from one further down.
fn is_from_sub_agent(request: &Pending, call_id: &str) -> bool {
    let rest = request.tool_call_id.strip_prefix(call_id);
    !request.path.is_empty() && rest.is_some_and(|rest| rest.starts_with(':'))
}

/// The call that `request` is about.
pub(super) fn call_of(request: &Pending) -> ToolCall {
    ToolCall::new(&request.tool_call_id, &request.tool_name, request.input.clone())
}

/// The output that is shown for a sub-agent's approved call. The real result goes to the sub-agent,
/// and only the sub-agent's final answer is in this conversation.
pub(super) fn approved() -> ToolOutput {
    ToolOutput::json(json!({"approved": true}))
}

/// The partial message of a step that a cancel or a failure cut short.
pub(super) fn interrupted(run: &RunRecord) -> Option<&Message> {
    let last_step = run.steps().last().map(|step| &step.message);
    let cut_short = matches!(run.outcome(), Some(Outcome::Cancelled | Outcome::Failed { .. }));
    // Skip undelivered steering messages, which are stored after the partial one.
    let last = run.messages().iter().rfind(|it| it.role() != Role::User).filter(|_| cut_short)?;
    (last.role() == Role::Assistant && Some(last) != last_step).then_some(last)
}

/// How a run ended, in the client's terms.
pub(super) enum Ending {
    Finish(&'static str),
    Abort,
    Error(String),
}

/// The ending, and the metadata of the run's message.
pub(super) fn ending(run: &RunRecord, redaction: &Redaction) -> (Ending, Value) {
    let failed = |error: &Error| ("failed", Ending::Error(redaction.shown_error(error)));
    let mut reason = None;
    let (status, ending) = match (notes::failure(run), run.outcome()) {
        (Some(why), _) => failed(&Error::new(ErrorKind::Server, why)),
        (_, Some(Outcome::Failed { error, .. })) => failed(error),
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
