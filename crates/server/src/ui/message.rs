//! A stored conversation as the UI messages that `useChat` starts from.

use lariat_agent_loop::provider_core::{Content, ToolCall};
use lariat_agent_loop::{Answer, Message, Pending, RunRecord};
use lariat_artifacts::Collector;
use serde_json::{Value, json};

use super::item::{self, with};
use super::record::{self, Calls};
use crate::notes;

/// The user's message that began `run`.
pub(crate) fn question(run: &RunRecord) -> Value {
    let content = run.input().iter().flat_map(Message::content);
    let parts = content.filter_map(|content| match content {
        Content::Text(piece) => Some(json!({"type": "text", "text": piece.text})),
        Content::File(file) => Some(with(item::file(file), "filename", file.filename.as_deref())),
        _ => None,
    });
    let parts: Vec<_> = parts.chain(notes::data_parts(run).iter().cloned()).collect();
    let message = json!({"id": notes::message_id(run), "role": "user", "parts": parts});
    with(message, "metadata", run.note(notes::METADATA).cloned())
}

/// The assistant's message of a run that has ended or is suspended.
pub(crate) fn answer(run: &RunRecord, pending: &[Pending], collector: &Collector) -> Value {
    let calls = Calls::of(run);
    let mut parts = Vec::new();
    let steps = run.steps().iter().map(|step| (&step.message, &*step.sources));
    for (message, sources) in steps.chain(record::interrupted(run).map(|cut| (cut, &[][..]))) {
        parts.push(json!({"type": "step-start"}));
        parts.extend(message.content().iter().filter_map(|piece| part(piece, &calls, pending)));
        parts.extend(sources.iter().filter_map(item::source));
        let asked =
            record::all_calls(message).filter_map(|call| calls.approvals.get(&*call.tool_call_id));
        parts.extend(asked.map(|asked| item::approval(&asked.request)));
        let waits =
            |request: &Pending| pending.iter().any(|it| it.tool_call_id == request.tool_call_id);
        let answered = calls.answered_below(message).into_iter().filter(|request| !waits(request));
        parts.extend(answered.flat_map(|request| parts_below(request, &calls, pending)));
    }
    // As in the stream, the requests of sub-agents have a step of their own.
    let mut below = pending.iter().filter(|request| !request.path.is_empty()).peekable();
    parts.extend(below.peek().map(|_| json!({"type": "step-start"})));
    parts.extend(below.flat_map(|request| parts_below(request, &calls, pending)));
    let artifacts = collector.collect(run.artifacts()).artifacts;
    parts.extend(artifacts.iter().enumerate().map(|(at, artifact)| item::artifact(at, artifact)));
    json!({"id": run.id(), "role": "assistant", "metadata": record::ending(run).1, "parts": parts})
}

/// The parts that show a request of a sub-agent.
fn parts_below(request: &Pending, calls: &Calls<'_>, pending: &[Pending]) -> Vec<Value> {
    let details = request.approval.is_some().then(|| item::approval(request));
    tool_part(&record::call_of(request), calls, pending).into_iter().chain(details).collect()
}

fn part(content: &Content, calls: &Calls<'_>, pending: &[Pending]) -> Option<Value> {
    match content {
        Content::Text(piece) | Content::Reasoning(piece) if !piece.text.is_empty() => {
            Some(json!({"type": content.kind(), "text": piece.text, "state": "done"}))
        }
        Content::File(file) => Some(item::file(file)),
        Content::ToolCall(call) => tool_part(call, calls, pending),
        _ => None,
    }
}

/// `None` for a call that has not had its turn, which the stream does not show either.
fn tool_part(call: &ToolCall, calls: &Calls<'_>, pending: &[Pending]) -> Option<Value> {
    let id = &*call.tool_call_id;
    let waits = pending.iter().find(|pending| pending.tool_call_id == id);
    let approval = calls.approvals.get(id).and_then(|asked| match &asked.answer {
        Some(Answer::Deny(reason)) => Some(with(
            json!({"id": asked.request.id, "approved": false}),
            "reason",
            reason.as_deref(),
        )),
        Some(_) => Some(json!({"id": asked.request.id, "approved": true})),
        None => None,
    });
    let is_denied = approval.as_ref().is_some_and(|approval| approval["approved"] == false);
    let is_below = calls.approvals.get(id).is_some_and(|asked| !asked.request.path.is_empty());
    let approved = (is_below && waits.is_none()).then(record::approved);
    let is_delegating = pending.iter().any(|request| record::is_below(request, call));
    let mut fields = match (calls.results.get(id).copied().or(approved.as_ref()), waits) {
        (None, None) if is_denied && call.provider_executed => {
            json!({"state": "output-denied", "providerExecuted": true})
        }
        (Some(_), _) if is_denied => json!({"state": "output-denied", "providerExecuted": true}),
        (Some(output), _) => {
            let (state, field, value) = item::ending(output);
            json!({"state": state, field: value, "providerExecuted": true})
        }
        (None, Some(waits)) if waits.approval.is_some() => {
            json!({"state": "approval-requested", "approval": {"id": waits.id}})
        }
        (None, Some(_)) => json!({"state": "input-available"}),
        (None, None) if approval.is_some() && !is_delegating => {
            json!({"state": "approval-responded"})
        }
        (None, None) if call.provider_executed || is_delegating => {
            json!({"state": "input-available", "providerExecuted": true})
        }
        (None, None) => return None,
    };
    fields["type"] = format!("tool-{}", call.tool_name).into();
    fields["toolCallId"] = id.into();
    fields["input"] = calls.as_shown(call).input;
    Some(with(fields, "approval", approval.filter(|_| waits.is_none())))
}
