//! Validates and repairs messages that the application supplies, so that every provider accepts
//! them.

use lariat_provider_core::nesting::{MAX_DEPTH, is_too_deep};
use lariat_provider_core::{Content, Role, ToolCall, ToolResult};
use lariat_tools::table::NOT_RUN;

use super::entry::Entry;
use crate::errors::invalid;
use crate::{Error, Message, ToolOutput};

/// Gives a "not run" result to each call that lacks one. A result with no call is an error.
pub(crate) fn repair(messages: &[Message]) -> Result<Vec<Message>, Error> {
    let mut repaired = Vec::with_capacity(messages.len());
    let mut open: Vec<&ToolCall> = Vec::new();
    for message in messages {
        if message.content().iter().any(holds_too_deep) {
            return Err(invalid(format!(
                "a call or result in the history nests deeper than {MAX_DEPTH}; flatten it"
            )));
        }
        if message.role() == Role::Tool {
            for result in message.tool_results() {
                let id = &result.tool_call_id;
                let position = open.iter().position(|call| call.tool_call_id == *id).ok_or_else(|| {
                    invalid(format!("the history has a result for '{id}' with no open call just before it; keep calls and results together"))
                })?;
                open.remove(position);
            }
        } else {
            repaired.extend(not_run(&open));
            open = message.tool_calls().collect();
        }
        repaired.push(message.clone());
    }
    repaired.extend(not_run(&open));
    Ok(repaired)
}

/// Whether an entry's messages leave the conversation valid. Those that a run writes always do,
/// so this finds a journal that was damaged or edited.
pub(super) fn fits(entry: &Entry) -> bool {
    let plain =
        |message: &Message, role| message.role() == role && message.tool_calls().count() == 0;
    match entry {
        Entry::Began { messages, .. } => {
            repair(messages).is_ok_and(|repaired| repaired.len() == messages.len())
        }
        Entry::StepFinished(step) => step.message.role() == Role::Assistant,
        Entry::Interrupted { message } => plain(message, Role::Assistant),
        Entry::Corrected { message } | Entry::Steered { message } => plain(message, Role::User),
        Entry::Compacted { compaction, .. } => compaction.pinned.iter().all(|pinned| {
            pinned.message.role() != Role::Tool && plain(&pinned.message, pinned.message.role())
        }),
        Entry::Child { entry, .. } => fits(entry),
        _ => true,
    }
}

pub(crate) fn check_steering(message: &Message) -> Result<(), Error> {
    let is_plain = |content: &Content| matches!(content, Content::Text(_) | Content::File(_));
    if message.role() != Role::User
        || message.content().is_empty()
        || !message.content().iter().all(is_plain)
    {
        return Err(invalid("only a user message of text and files can steer a run"));
    }
    Ok(())
}

fn not_run(calls: &[&ToolCall]) -> Option<Message> {
    let result = |call: &&ToolCall| {
        ToolResult::new(&call.tool_call_id, &call.tool_name, ToolOutput::error_text(NOT_RUN))
    };
    (!calls.is_empty()).then(|| Message::tool(calls.iter().map(result)))
}

fn holds_too_deep(content: &Content) -> bool {
    match content {
        Content::ToolCall(call) => is_too_deep(&call.input),
        Content::ToolResult(result) => match &result.output {
            ToolOutput::Json { value, .. } | ToolOutput::ErrorJson { value, .. } => {
                is_too_deep(value)
            }
            _ => false,
        },
        _ => false,
    }
}
