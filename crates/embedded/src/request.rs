//! Turns a call into a prompt and the rules for its answer.

use lariat_provider_core::{
    CallOptions, Content, Error, JsonFormat, Message, PropertyOrder, Reasoning, Role, Setting,
    ToolChoice, ToolSpec, Warning,
};
use lariat_provider_http::adapter::warn_once;
use lariat_provider_http::backend;
use lariat_provider_http::schema::inline_refs;
use serde_json::Value;

use crate::error::invalid;
use crate::sampler::Sampler;
use crate::template::{Call, Prompt, Turn, call_start};
use crate::{PROVIDER, json};

/// A small model can repeat itself until the context is full, which would take many minutes.
const DEFAULT_OUTPUT_TOKENS: u32 = 2048;

const HANDLED: &[Setting] = &[
    Setting::MaxOutputTokens,
    Setting::Temperature,
    Setting::TopP,
    Setting::TopK,
    Setting::PresencePenalty,
    Setting::FrequencyPenalty,
    Setting::StopSequences,
    Setting::Seed,
    Setting::ResponseFormat,
    Setting::Tools,
    Setting::ToolChoice,
    Setting::Reasoning,
    Setting::IncludeRawChunks,
    Setting::IncludeRequestBody,
];

pub(crate) struct Request {
    pub(crate) prompt: Prompt,
    pub(crate) sampler: Sampler,
    pub(crate) max_output_tokens: usize,
    pub(crate) has_tools: bool,
    /// When a tool call is required, the prompt ends inside one. This is the part already written.
    pub(crate) forced_call: Option<String>,
}

pub(crate) fn build(call: &CallOptions) -> Result<(Request, Vec<Warning>), Error> {
    if call.prompt.is_empty() {
        return Err(invalid("the prompt is empty; give at least one message"));
    }
    if call.max_output_tokens == Some(0) {
        return Err(invalid("max_output_tokens is 0; allow at least 1"));
    }
    let mut warnings = option_warnings(call);
    let (tools, forced_call) = offered_tools(call)?;
    let mut turns = Vec::new();
    for message in &call.prompt {
        add_turns(message, &call.tools, &mut turns, &mut warnings);
    }
    if let Some(format) = &call.response_format {
        ask_for_json(format, &mut turns);
    }
    let mut prompt = Prompt::new(&turns, &tools);
    if let Some(start) = &forced_call {
        prompt.open_call(start);
    }
    let request = Request {
        prompt,
        sampler: Sampler::new(call)?,
        max_output_tokens: call.max_output_tokens.unwrap_or(DEFAULT_OUTPUT_TOKENS) as usize,
        has_tools: !tools.is_empty(),
        forced_call,
    };
    Ok((request, warnings))
}

fn option_warnings(call: &CallOptions) -> Vec<Warning> {
    let mut warnings = call.warnings_except(HANDLED);
    if call.reasoning.is_some_and(|effort| effort != Reasoning::Off) {
        warnings.push(Warning::unsupported("reasoning", "Granite 4.0 has no reasoning mode"));
    }
    if call.response_format.is_some() {
        let details = "the model is asked for JSON in its prompt, but is not held to it";
        warnings.push(Warning::compatibility("responseFormat", details));
    }
    for (name, _) in call.provider_options.provider(PROVIDER).into_iter().flatten() {
        let feature = format!("providerOptions.{PROVIDER}.{name}");
        warnings.push(Warning::unsupported(feature, "the embedded model has no such option"));
    }
    warnings
}

/// The declarations of the tools to offer, and the start of the call that must be made.
fn offered_tools(call: &CallOptions) -> Result<(Vec<String>, Option<String>), Error> {
    // Provider tools are never offered to this model, so check the tool choice without them.
    let mut own = CallOptions::default();
    (own.tools, own.tool_choice) = (call.tools.clone(), call.tool_choice.clone());
    backend::check_tool_choice(&own)?;
    let start = match &call.tool_choice {
        ToolChoice::Required => Some(String::new()),
        ToolChoice::Tool(name) => Some(call_start(name)),
        _ => None,
    };
    Ok((backend::offered_tools(call, true).map(declare).collect(), start))
}

fn declare(tool: &ToolSpec) -> String {
    format!(
        r#"{{"type": "function", "function": {{"name": {}, "description": {}, "parameters": {}}}}}"#,
        json::string(tool.name()),
        json::string(tool.description()),
        readable(tool.input_schema(), tool.property_order()),
    )
}

/// A schema with its references written out where that loses nothing, since the model is too
/// small to follow them.
fn readable(schema: &Value, order: &PropertyOrder) -> String {
    let mut schema = match inline_refs(schema) {
        Ok((inlined, false)) => inlined,
        _ => schema.clone(),
    };
    if let Some(keywords) = schema.as_object_mut() {
        keywords.remove("$schema");
    }
    json::schema(&schema, order, "")
}

fn ask_for_json(format: &JsonFormat, turns: &mut Vec<Turn>) {
    let mut instruction = "Answer with one JSON value and nothing else.".to_owned();
    if let Some(schema) = &format.schema {
        instruction += &format!(
            " It must follow this JSON Schema:\n{}",
            readable(schema, &format.property_order)
        );
    }
    match turns.first_mut() {
        Some(Turn::System(text)) => *text += &format!("\n\n{instruction}"),
        _ => turns.insert(0, Turn::System(instruction)),
    }
}

fn add_turns(
    message: &Message,
    tools: &[ToolSpec],
    turns: &mut Vec<Turn>,
    warnings: &mut Vec<Warning>,
) {
    let mut left_out = |what: &str| {
        let warning = Warning::unsupported(what, "the embedded model reads only text and calls");
        warn_once(warnings, warning);
    };
    let (mut texts, mut calls, mut results) = (Vec::new(), Vec::new(), Vec::new());
    for content in message.content() {
        match content {
            Content::Text(piece) => texts.push(piece.text.clone()),
            Content::File(file) => match file.to_prompt_text() {
                Some(text) => texts.push(text),
                None => left_out(&format!("file of type {}", file.media_type)),
            },
            Content::ToolCall(call) if message.role() == Role::Assistant => {
                let tool = tools.iter().find(|tool| tool.name() == call.tool_name);
                let schema = tool.map_or(&Value::Null, ToolSpec::input_schema);
                let order = tool.map(ToolSpec::property_order).cloned().unwrap_or_default();
                let arguments = json::instance(&call.input, schema, &order, "");
                calls.push(Call { name: call.tool_name.clone(), arguments });
            }
            Content::ToolResult(result) => {
                results.push(result.output.to_flagged_text().into_owned());
                result.output.media().for_each(|_| left_out("media in a tool result"));
            }
            other => left_out(other.kind()),
        }
    }
    let text = texts.into_iter().skip_while(String::is_empty).collect::<Vec<_>>().join("\n");
    match message.role() {
        Role::System => turns.push(Turn::System(text)),
        Role::Assistant => turns.push(Turn::Assistant { text, calls }),
        _ if text.is_empty() && !results.is_empty() => {}
        _ => turns.push(Turn::User(text)),
    }
    match turns.last_mut() {
        _ if results.is_empty() => {}
        Some(Turn::Results(earlier)) => earlier.append(&mut results),
        _ => turns.push(Turn::Results(results)),
    }
}
