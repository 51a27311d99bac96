//! Checks the order of a stream's parts and its tool calls, which are promises 1 and 3.

use std::collections::HashSet;

use lariat_provider_core::{Finish, StreamPart};

use super::transcript::{End, Transcript};
use super::{Promise, Report};

pub(super) fn check(answer: &Transcript, when: &str, report: &mut Report) {
    if let Err(what) = check_ends(answer).and_then(|()| check_blocks(answer)) {
        report.fail(Promise::WellFormed, when, what);
    }
    if let Err(what) = check_calls(answer).and_then(|()| check_cut_call(answer)) {
        report.fail(Promise::ToolCalls, when, what);
    }
}

fn check_ends(answer: &Transcript) -> Result<(), String> {
    let items = answer.items.iter();
    let is_start = |item: &_| matches!(item, &Ok(StreamPart::StreamStart { .. }));
    let ending =
        items.clone().position(|item| matches!(item, Ok(StreamPart::Finish { .. }) | Err(_)));
    let what = match (answer.end, ending) {
        (End::Refused, _) => return Ok(()),
        (End::Panicked, _) => "the backend panicked",
        (End::Hung, _) => "the stream did not end",
        _ if !answer.items.first().is_some_and(is_start) => "the first part is not `stream-start`",
        _ if items.skip(1).any(is_start) => "`stream-start` came twice",
        (_, None) => "the stream ended with no `finish` and no error",
        (_, Some(at)) if at + 1 < answer.items.len() => "the stream went on after its ending",
        _ => return Ok(()),
    };
    Err(what.to_owned())
}

fn check_blocks(answer: &Transcript) -> Result<(), String> {
    use StreamPart as P;
    enum Step {
        Start,
        Delta,
        End,
    }
    let mut open = HashSet::new();
    for part in answer.parts() {
        let (kind, step, id) = match part {
            P::TextStart { id, .. } => ("text", Step::Start, id),
            P::TextDelta { id, .. } => ("text", Step::Delta, id),
            P::TextEnd { id, .. } => ("text", Step::End, id),
            P::ReasoningStart { id, .. } => ("reasoning", Step::Start, id),
            P::ReasoningDelta { id, .. } => ("reasoning", Step::Delta, id),
            P::ReasoningEnd { id, .. } => ("reasoning", Step::End, id),
            P::ToolInputStart { id, .. } => ("tool-input", Step::Start, id),
            P::ToolInputDelta { id, .. } => ("tool-input", Step::Delta, id),
            P::ToolInputEnd { id, .. } => ("tool-input", Step::End, id),
            _ => continue,
        };
        let block = (kind, &**id);
        let what = match step {
            Step::Start if !open.insert(block) => "started twice",
            Step::Delta if !open.contains(&block) => "got a delta while it was not open",
            Step::End if !open.remove(&block) => "ended while it was not open",
            _ => continue,
        };
        return Err(format!("the {kind} block '{}' {what}", block.1));
    }
    // Blocks may stay open in a stream that failed, since an error can come at any point.
    match open.iter().min().filter(|_| answer.finish().is_some()) {
        Some((kind, id)) => Err(format!("the {kind} block '{id}' was still open at `finish`")),
        None => Ok(()),
    }
}

fn check_calls(answer: &Transcript) -> Result<(), String> {
    let mut ids = HashSet::new();
    for call in answer.calls() {
        if call.tool_call_id.is_empty() {
            return Err(format!("a call to '{}' has no id", call.tool_name));
        }
        if !ids.insert(call.tool_call_id.as_str()) {
            return Err(format!("two calls have the id '{}'", call.tool_call_id));
        }
    }
    let Some(finish) = answer.finish() else {
        return Ok(());
    };
    for part in answer.parts() {
        if let StreamPart::ToolInputStart { id, .. } = part
            && !ids.contains(&**id)
        {
            return Err(format!("the input of '{}' began, but its call never came", &**id));
        }
    }
    let for_caller = answer.calls().any(|call| !call.provider_executed);
    if for_caller && finish != Finish::ToolCalls && !finish.is_cut() {
        return Err(format!("calls for the caller finished as `{}`", finish.as_str()));
    }
    Ok(())
}

/// In an answer that was cut short, a last call with broken JSON must be marked incomplete and
/// keep its input.
fn check_cut_call(answer: &Transcript) -> Result<(), String> {
    let is_cut = answer.finish().is_some_and(Finish::is_cut);
    let Some(call) = answer.calls().last().filter(|_| is_cut) else {
        return Ok(());
    };
    let name = &call.tool_call_id;
    let streamed = answer.parts().filter_map(|part| match part {
        StreamPart::ToolInputDelta { id, delta, .. } if **id == **name => Some(delta.as_str()),
        _ => None,
    });
    let streamed: String = streamed.collect();
    let raw = if streamed.is_empty() { &call.input } else { &streamed };
    if raw.trim().is_empty() || serde_json::from_str::<serde_json::Value>(raw).is_ok() {
        Ok(())
    } else if !call.incomplete {
        Err(format!("the cut call '{name}' is not marked incomplete"))
    } else if call.input != *raw {
        Err(format!("the cut call '{name}' lost its raw input"))
    } else {
        Ok(())
    }
}
