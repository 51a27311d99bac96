//! Builds the body of `POST /run`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use lariat_provider_core::{
    CallOptions, Content, Error, Message, Role, Setting, ToolCall, ToolOutput, Warning,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::invalid;
use crate::form::{Report, SNAPSHOT_TOOL, is_form_tool};
use crate::options::{Agent, AgentType};
use crate::session::Turn;

const HANDLED: &[Setting] =
    &[Setting::Tools, Setting::Headers, Setting::IncludeRawChunks, Setting::IncludeRequestBody];

/// The body of a run request. Unset keys are left out, because the server refuses `null` for them.
#[derive(Serialize)]
pub(crate) struct Body<'a> {
    r#type: &'static str,
    chat_id: &'a str,
    message: String,
    agent_type: AgentType,
    snapshot_id: &'a str,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    env: &'a BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_results: Option<[Answer<'a>; 1]>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer<'a> {
    tool_call_id: &'a str,
    tool_name: &'a str,
    output: Value,
}

pub(crate) fn build<'a>(
    agent: &'a Agent,
    call: &CallOptions,
    turn: &'a Turn<'_>,
    warnings: &mut Vec<Warning>,
) -> Result<Body<'a>, Error> {
    if agent.snapshot_id.is_empty() {
        return Err(invalid(
            "Giselle needs the snapshot that its agent starts from; set GISELLE_SNAPSHOT_ID, or `GiselleOptions::snapshot_id`",
        ));
    }
    warn_of_settings(call, warnings);
    let mut left_out = Vec::new();
    let mut message = turn.user.map(|user| text_of(user, &mut left_out)).unwrap_or_default();
    match (turn.answer, message.trim().is_empty()) {
        (None, true) => {
            return Err(invalid(
                "Giselle takes only text, and the newest user message has none; add some",
            ));
        }
        (None, false) => warnings.append(&mut left_out),
        // A resume must carry a message, though the server does not use it.
        (Some(_), true) => message = "Continue.".to_owned(),
        (Some(_), false) => {}
    }
    if turn.answer.is_some() && agent.kind == AgentType::Codex {
        warnings.push(Warning::other(
            "Giselle's server can lose the first message that Codex writes after a tool result, even its final answer",
        ));
    }
    let answer = turn.answer.map(|(call, result)| Answer {
        tool_call_id: call.wire_id(),
        tool_name: &call.tool_name,
        output: output(call, &result.output, warnings),
    });
    Ok(Body {
        r#type: "agent.run",
        chat_id: &turn.session.id,
        message,
        agent_type: agent.kind,
        snapshot_id: &agent.snapshot_id,
        env: &agent.env,
        tool_results: answer.map(|answer| [answer]),
    })
}

fn warn_of_settings(call: &CallOptions, warnings: &mut Vec<Warning>) {
    warnings.extend(call.warnings_except(HANDLED));
    if call.prompt.iter().any(|message| message.role() == Role::System) {
        let details = "a Giselle agent's instructions are in its snapshot";
        warnings.push(Warning::unsupported("system messages", details));
    }
    let names = call.tools.iter().map(|tool| tool.name());
    let foreign: Vec<_> = names.filter(|name| !is_form_tool(name)).collect();
    if !foreign.is_empty() {
        let details =
            format!("a Giselle agent calls only its two form tools, never {}", foreign.join(", "));
        warnings.push(Warning::unsupported("tools", details));
    }
}

fn text_of(message: &Message, warnings: &mut Vec<Warning>) -> String {
    let mut pieces = Vec::new();
    for content in message.content() {
        let piece = match content {
            Content::Text(text) => Ok(Cow::from(&text.text)),
            Content::File(file) => file
                .to_prompt_text()
                .map(Cow::from)
                .ok_or_else(|| format!("file of type {}", file.media_type)),
            other => Err(other.kind().to_owned()),
        };
        match piece {
            Ok(piece) => pieces.push(piece),
            Err(feature) => warnings.push(Warning::unsupported(feature, "Giselle takes only text")),
        }
    }
    pieces.join("\n\n")
}

/// Converts a tool's output to the shape that the server expects.
///
/// The protocol cannot express a failed tool, and a wrong shape causes an HTTP 500 that leaves the
/// chat paused. So a failure is sent as plain text for a snapshot, and as a report with a warning
/// for actions.
fn output(call: &ToolCall, output: &ToolOutput, warnings: &mut Vec<Warning>) -> Value {
    let name = &call.tool_name;
    if output.media().next().is_some() {
        warnings.push(Warning::unsupported("media in a tool result", "Giselle takes only JSON"));
    }
    let mut text = output.to_text().into_owned();
    if !output.is_error() {
        let value = serde_json::from_str(&text).unwrap_or_default();
        let shaped = if name == SNAPSHOT_TOOL { as_snapshot(&value) } else { as_report(&value) };
        if let Some(shaped) = shaped {
            return shaped;
        }
        let wanted = if name == SNAPSHOT_TOOL { "form::Snapshot" } else { "form::Report" };
        warnings.push(Warning::compatibility(
            format!("the result of {name}"),
            format!("it is not a `{wanted}`, so the agent is told that the tool failed"),
        ));
        text = format!("The tool's result had the wrong shape: {text}");
    }
    if name == SNAPSHOT_TOOL {
        return text.into();
    }
    let actions = call.input["actions"].as_array().map_or(0, Vec::len);
    json!({ "report": Report::new(0, actions).with_warning(text) })
}

fn as_snapshot(value: &Value) -> Option<Value> {
    let fields = value.get("fields").unwrap_or(value);
    fields.is_array().then(|| json!({ "fields": fields }))
}

fn as_report(value: &Value) -> Option<Value> {
    let report = Some(value.get("report").unwrap_or(value)).filter(|report| report.is_object())?;
    Some(json!({ "report": Report::deserialize(report).ok()? }))
}
