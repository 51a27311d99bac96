//! Detects empty answers, tool calls that the server did not parse, and repeated calls.

use lariat_provider_core::{Content, Finish, Role, ToolCall};
use serde_json::Value;

use crate::journal::entry::FinishedStep;
use crate::{Message, RunRecord, ToolOutput, Warning};

/// How the chat templates of open models begin a call.
const CALL_MARKUP: [&str; 10] = [
    "<function=",
    "<function_call",
    "<tool_call",
    "<|tool_call",
    "<|python_tag|>",
    "<｜tool▁call",
    "[TOOL_CALLS]",
    "[TOOL_REQUEST]",
    "<invoke name=",
    "to=functions.",
];
/// How many of the latest steps are searched for a repeated call, so that a cycle is seen too.
const RECENT_STEPS: usize = 10;

/// Whether a message has nothing that a person would see, and no call.
pub(super) fn is_empty_answer(message: &Message) -> bool {
    message.content().iter().all(|content| match content {
        Content::Text(piece) => piece.text.trim().is_empty(),
        Content::Reasoning(_) => true,
        _ => false,
    })
}

/// A warning for a step that finished normally but has neither an answer nor a tool call.
pub(super) fn no_answer_warning(step: &FinishedStep, had_tools: bool) -> Option<Warning> {
    let (message, finish) = (&step.message, &step.finish_reason);
    if finish.paused || finish.unified.is_cut() || message.tool_calls().next().is_some() {
        return None;
    }
    let has_reasoning = message
        .content()
        .iter()
        .any(|content| matches!(content, Content::Reasoning(piece) if !piece.text.is_empty()));
    let has_text = |content: &Content| {
        matches!(content, Content::File(_))
            || matches!(content, Content::Text(piece) if !piece.text.trim().is_empty())
    };
    let cause = if had_tools && is_call_markup(&message.text()) {
        return Some(Warning::other(
            "the answer looks like a tool call that the server did not parse, so nothing ran; check the server's chat template and tool parser",
        ));
    } else if message.content().iter().any(has_text) {
        return None;
    } else if finish.unified == Finish::ToolCalls {
        "it meant to call a tool, and the server probably could not parse the call"
    } else if has_reasoning {
        "it only reasoned, so its answer or call may be inside the reasoning; check the server's reasoning parser"
    } else if step.usage.output_tokens.total.is_some_and(|tokens| tokens > 4) {
        "it wrote tokens that the server did not pass on, which is often a call that the server could not parse"
    } else {
        "it may have had nothing to add, or the prompt may not suit its chat template"
    };
    Some(Warning::other(format!("the model's answer has no text: {cause}")))
}

/// Whether `text` looks like an unparsed tool call. Markup inside code spans is ignored, since
/// there the model is only explaining a format.
fn is_call_markup(text: &str) -> bool {
    let mut prose = text.split("```").step_by(2).flat_map(|outside| outside.split('`').step_by(2));
    let is_bare_call = |call: Value| {
        call["name"].is_string()
            && (call["arguments"].is_object() || call["parameters"].is_object())
    };
    let may_be_bare_call = text.trim_start().starts_with('{') && text.contains("\"name\"");
    prose.any(|prose| CALL_MARKUP.iter().any(|markup| prose.contains(markup)))
        || (may_be_bare_call && serde_json::from_str(text).is_ok_and(is_bare_call))
}

/// The name of a tool that the last step and at least two other recent steps called with the same
/// arguments and the same result.
pub(super) fn repeated_call(run: &RunRecord) -> Option<&str> {
    let steps = run.messages.windows(2).rev().filter(|pair| pair[1].role() == Role::Tool);
    let mut steps = steps.take(RECENT_STEPS).map(|pair| outcomes(&pair[0], &pair[1]));
    let (last, earlier) = (steps.next()?, steps.collect::<Vec<_>>());
    let repeated = last.into_iter().find(|(call, output)| {
        let is_same = |(other, result): &(&ToolCall, &ToolOutput)| {
            other.tool_name == call.tool_name && other.input == call.input && result == output
        };
        earlier.iter().filter(|step| step.iter().any(is_same)).count() >= 2
    });
    repeated.map(|(call, _)| &*call.tool_name)
}

fn outcomes<'a>(calls: &'a Message, results: &'a Message) -> Vec<(&'a ToolCall, &'a ToolOutput)> {
    calls.tool_calls().zip(results.tool_results().map(|result| &result.output)).collect()
}
