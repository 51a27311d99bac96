//! Builds the body of `POST /responses`.

use lariat_provider_core::{
    CallOptions, Error, JsonFormat, OrderedSchema, Setting, ToolChoice, Warning,
};
use lariat_provider_http::adapter::with_output_order;
use lariat_provider_http::backend::{
    Fields, History, ToolList, check_last_message, check_tool_choice,
};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::input::Item;
use super::options::translate;
use super::prompt::{self, Prompt};
use super::tools;
use crate::effort::nearest;
use crate::encode::empty_prompt;
use crate::format::{self, Format};
use crate::provider_tools::kind;
use crate::rules::{Rules, Sampling};
use crate::target::{Target, responses_name};

const HANDLED: &[Setting] = &[
    Setting::MaxOutputTokens,
    Setting::Temperature,
    Setting::TopP,
    Setting::ResponseFormat,
    Setting::Tools,
    Setting::ProviderTools,
    Setting::ToolChoice,
    Setting::Reasoning,
    Setting::Headers,
    Setting::IncludeRawChunks,
    Setting::IncludeRequestBody,
];
const RESERVED: &[&str] = &["model", "input", "instructions", "tools", "stream"];

/// OpenAI refuses a lower `max_output_tokens`.
const LEAST_OUTPUT_TOKENS: u32 = 16;

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<String>,
    input: History<Item<'a>>,
    #[serde(skip_serializing_if = "ToolList::is_empty")]
    tools: ToolList,
    stream: bool,
    #[serde(flatten)]
    settings: OrderedSchema<'a>,
}

impl Body<'_> {
    pub(super) fn output_limit(&self) -> Option<u64> {
        self.settings.get("max_output_tokens")?.as_u64()
    }

    /// Whether it approves a call to a remote MCP server, which OpenAI makes as soon as it arrives.
    pub(super) fn approves_a_call(&self) -> bool {
        self.input
            .fresh()
            .any(|item| matches!(item, Item::McpApprovalResponse { approve: true, .. }))
    }
}

pub(super) fn build<'a>(
    target: &'a Target,
    defaults: &Map<String, Value>,
    call: &'a CallOptions,
) -> Result<(Body<'a>, Vec<Warning>), Error> {
    check_tool_choice(call)?;
    let mut warnings = call.warnings_except(HANDLED);
    let defaults = translate(target.provider, defaults, &mut warnings);
    let options = translated_options(target.provider, call, &mut warnings);
    let fields = Fields::new(target.provider, &defaults, &options, RESERVED, &mut warnings);
    let (tools, choice) = tools::declare(target, call, &mut warnings)?;

    let mut settings = Settings { fields, rules: &target.rules, call, warnings: &mut warnings };
    settings.reasoning();
    settings.storage();
    settings.limit();
    settings.sampling();
    settings.tool_choice(&tools, choice);
    let instruction = call.response_format.as_ref().and_then(|json| settings.format(json, &tools));
    let settings = with_output_order(call, settings.finish());

    let Prompt { instructions, input } = prompt::build(target, call, instruction, &mut warnings)?;
    let last = input.fresh().next_back().ok_or_else(empty_prompt)?;
    check_last_message(&call.prompt, last.role() == Some("assistant"))?;
    let body = Body { model: &target.model, instructions, input, tools, stream: true, settings };
    Ok((body, warnings))
}

/// A call that holds nothing but the provider options of `call`, as Responses spells them.
fn translated_options(
    provider: &str,
    call: &CallOptions,
    warnings: &mut Vec<Warning>,
) -> CallOptions {
    let misplaced = responses_name(provider);
    if call.provider_options.provider(&misplaced).is_some() {
        let why = format!("both APIs take their options under `{provider}`");
        warnings.push(Warning::unsupported(format!("providerOptions.{misplaced}"), why));
    }
    let mut translated = CallOptions::default();
    if let Some(options) = call.provider_options.provider(provider) {
        for (name, value) in translate(provider, options, warnings) {
            translated.provider_options.insert(provider, &name, value);
        }
    }
    translated
}

/// Writes the call's settings into the fields of the body other than input and tools.
struct Settings<'a> {
    fields: Fields<'a>,
    rules: &'a Rules,
    call: &'a CallOptions,
    warnings: &'a mut Vec<Warning>,
}

impl Settings<'_> {
    fn effort(&self) -> Option<&str> {
        self.fields.get("reasoning")?["effort"].as_str()
    }

    fn reasoning(&mut self) {
        let level = self.call.reasoning;
        if let Some(word) =
            level.and_then(|level| nearest(self.rules.efforts, level, self.warnings))
        {
            self.fields.set_in("reasoning", "effort", word);
        }
        // OpenAI refuses summaries to an organization that it has not verified, so they are
        // asked for only beside an effort.
        if self.effort().is_some_and(|effort| effort != "none")
            && let Some(Value::Object(reasoning)) = self.fields.get_mut("reasoning")
        {
            reasoning.entry("summary").or_insert("auto".into());
        }
    }

    /// Turns storage off, and asks for what would otherwise be only in the stored response.
    fn storage(&mut self) {
        self.fields.fill("store", false);
        // A model that does not reason refuses `reasoning.encrypted_content`. An Azure deployment's
        // name may not show that it reasons, so a requested effort counts too.
        let may_reason = !self.rules.is_openai
            || self.rules.sampling != Sampling::Always
            || self.effort().is_some();
        let results = self.call.provider_tools.iter().filter_map(|tool| match kind(tool)? {
            "code_interpreter" => Some("code_interpreter_call.outputs"),
            "file_search" => Some("file_search_call.results"),
            "web_search" => Some("web_search_call.action.sources"),
            _ => None,
        });
        for wanted in may_reason.then_some("reasoning.encrypted_content").into_iter().chain(results)
        {
            if let Value::Array(include) = self.fields.entry("include").or_insert(json!([]))
                && !include.iter().any(|entry| entry == wanted)
            {
                include.push(wanted.into());
            }
        }
    }

    fn limit(&mut self) {
        let mut limit = self.call.max_output_tokens;
        if self.rules.is_openai && limit.is_some_and(|limit| limit < LEAST_OUTPUT_TOKENS) {
            limit = Some(LEAST_OUTPUT_TOKENS);
            let how =
                format!("it was raised to {LEAST_OUTPUT_TOKENS}, the least that OpenAI takes");
            self.warnings.push(Warning::compatibility("maxOutputTokens", how));
        }
        self.fields.set("max_output_tokens", limit);
    }

    fn sampling(&mut self) {
        let is_allowed = match self.rules.sampling {
            Sampling::Always => true,
            Sampling::WhenNotReasoning | Sampling::WhenNotThinking => self.effort() == Some("none"),
            Sampling::Never => false,
        };
        let call = self.call;
        for (name, feature, value) in
            [("temperature", "temperature", call.temperature), ("top_p", "topP", call.top_p)]
        {
            match value {
                Some(_) if !is_allowed => {
                    self.warnings.push(Warning::unsupported(feature, self.rules.why_no_sampling()))
                }
                value => self.fields.set(name, value),
            }
        }
    }

    fn tool_choice(&mut self, tools: &ToolList, choice: Option<Value>) {
        self.fields.set("tool_choice", choice);
        if tools.is_empty() {
            self.fields.remove("tool_choice");
            self.fields.remove("parallel_tool_calls");
        }
    }

    /// Sets the output format. If that is not enough, this also returns an instruction for the
    /// system text.
    fn format(&mut self, format: &JsonFormat, tools: &ToolList) -> Option<String> {
        let may_call = !tools.is_empty() && self.call.tool_choice != ToolChoice::None;
        let plan = format::plan(self.rules, format, may_call, self.warnings);
        match plan.field {
            Some(Format::AnyObject) => {
                self.fields.set_in("text", "format", json!({ "type": "json_object" }))
            }
            Some(Format::Schema(mut schema)) => {
                schema["type"] = "json_schema".into();
                // As with functions, OpenAI may turn strict mode on unless it is told not to.
                schema["strict"] = (schema["strict"] == true).into();
                self.fields.set_in("text", "format", schema);
            }
            None => {}
        }
        plan.instruction
    }

    /// The fields to send. `null` leaves a field out inside `reasoning` and `text` too.
    fn finish(mut self) -> Map<String, Value> {
        for parent in ["reasoning", "text", "stream_options"] {
            if let Some(Value::Object(object)) = self.fields.get_mut(parent) {
                object.retain(|_, value| !value.is_null());
                if object.is_empty() {
                    self.fields.remove(parent);
                }
            }
        }
        self.fields.finish()
    }
}
