//! Builds the body of `POST /chat/completions`.

use lariat_provider_core::{
    CallOptions, Error, JsonFormat, OrderedSchema, Setting, ToolChoice, Warning,
};
use lariat_provider_http::adapter::with_output_order;
use lariat_provider_http::backend::{
    Fields, History, ToolList, check_last_message, check_tool_choice,
};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::prompt::{self, Turn};
use super::reasoning::{self, thinking};
use crate::encode::empty_prompt;
use crate::format::{self, Format};
use crate::functions::{self, Function};
use crate::provider_tools;
use crate::rules::{Rules, Sampling};
use crate::target::{Target, responses_name};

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
    Setting::ProviderTools,
    Setting::ToolChoice,
    Setting::Reasoning,
    Setting::Headers,
    Setting::IncludeRawChunks,
    Setting::IncludeRequestBody,
];
/// The fields that options may not set. `n` is one, since it would mix several answers in one
/// stream.
const RESERVED: &[&str] = &["model", "messages", "tools", "stream", "n"];

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    messages: History<Turn<'a>>,
    #[serde(skip_serializing_if = "ToolList::is_empty")]
    tools: ToolList,
    stream: bool,
    #[serde(flatten)]
    settings: OrderedSchema<'a>,
    /// Whether the decoder reads a `<think>` block as reasoning. It is not sent.
    #[serde(skip)]
    pub(super) has_think_tags: bool,
}

#[derive(Serialize)]
struct Tool<'a> {
    r#type: &'static str,
    function: Function<'a>,
}

impl Body<'_> {
    pub(super) fn audio_format(&self) -> Option<&str> {
        self.settings.get("audio")?["format"].as_str()
    }
}

pub(super) fn build<'a>(
    target: &'a Target,
    defaults: &Map<String, Value>,
    call: &'a CallOptions,
) -> Result<(Body<'a>, Vec<Warning>), Error> {
    check_tool_choice(call)?;
    let mut warnings = call.warnings_except(HANDLED);
    warnings.extend(provider_tools_left_out(target, call));
    let mut fields = Fields::new(target.provider, defaults, call, RESERVED, &mut warnings);
    let tools = ToolList::encode(call, &target.cache_key(), &mut warnings, |warnings| {
        let functions = functions::declare(target, call, warnings)?.into_iter();
        Ok(functions.map(|function| Tool { r#type: "function", function }).collect())
    })?;
    let (rules, has_tools) = (&target.rules, !tools.is_empty());
    let think_tags = fields.remove("think_tags").and_then(|option| option.as_bool());
    reasoning::write(target, call.reasoning, has_tools, &mut fields, &mut warnings);

    let mut settings = Settings { fields, rules, call, has_tools, warnings: &mut warnings };
    settings.limits();
    settings.sampling();
    settings.tool_choice();
    let instruction = call.response_format.as_ref().and_then(|format| settings.format(format));
    let settings = with_output_order(call, settings.fields.finish());

    let messages = prompt::turns(target, call, instruction, &mut warnings)?;
    let last = messages.fresh().next_back();
    if last.is_none() {
        return Err(empty_prompt());
    }
    check_last_message(&call.prompt, last.is_some_and(Turn::is_assistant))?;
    let has_think_tags = think_tags.unwrap_or(rules.has_think_tags);
    let model = &target.model;
    Ok((Body { model, messages, tools, stream: true, settings, has_think_tags }, warnings))
}

fn provider_tools_left_out(target: &Target, call: &CallOptions) -> Option<Warning> {
    let mut why = "Chat Completions has no tools that the provider runs".to_owned();
    if call.provider_tools.iter().any(|tool| provider_tools::kind(tool).is_some()) {
        why += &format!("; use `{}:{}`", responses_name(target.provider), target.model);
    }
    (!call.provider_tools.is_empty()).then(|| Warning::unsupported("providerTools", why))
}

/// Writes the call's settings into the fields of the body other than messages and tools.
struct Settings<'a> {
    fields: Fields<'a>,
    rules: &'a Rules,
    call: &'a CallOptions,
    has_tools: bool,
    warnings: &'a mut Vec<Warning>,
}

impl Settings<'_> {
    fn warn_unsupported(&mut self, feature: &str, why: &str) {
        self.warnings.push(Warning::unsupported(feature, why));
    }

    fn limits(&mut self) {
        let (rules, call) = (self.rules, self.call);
        if rules.asks_for_usage {
            self.fields.fill("stream_options", json!({ "include_usage": true }));
        }
        self.fields.set(rules.max_tokens_field, call.max_output_tokens);
        self.fields.set(rules.seed_field, call.seed);
        let stops: Vec<_> = call.stop_sequences.iter().take(rules.max_stops).cloned().collect();
        if stops.len() < call.stop_sequences.len() {
            self.warn_unsupported(
                "stopSequences",
                &format!("this model takes at most {}", stops.len()),
            );
        }
        self.fields.set("stop", (!stops.is_empty()).then_some(stops));
    }

    fn sampling(&mut self) {
        let call = self.call;
        let allowed = match self.rules.sampling {
            Sampling::Always => true,
            Sampling::WhenNotReasoning => {
                self.fields.get("reasoning_effort").is_some_and(|effort| effort == "none")
            }
            Sampling::WhenNotThinking => thinking(&self.fields) == Some("disabled"),
            Sampling::Never => false,
        };
        for (name, feature, value) in [
            ("temperature", "temperature", call.temperature),
            ("top_p", "topP", call.top_p),
            ("presence_penalty", "presencePenalty", call.presence_penalty),
            ("frequency_penalty", "frequencyPenalty", call.frequency_penalty),
        ] {
            match value {
                Some(_) if !allowed => self.warn_unsupported(feature, self.rules.why_no_sampling()),
                value => self.fields.set(name, value),
            }
        }
        match call.top_k {
            Some(_) if !self.rules.takes_top_k => {
                self.warn_unsupported("topK", "it is not in this API")
            }
            value => self.fields.set("top_k", value),
        }
    }

    fn tool_choice(&mut self) {
        if !self.has_tools {
            // OpenAI answers 400 to either field in a request without tools.
            self.fields.remove("tool_choice");
            self.fields.remove("parallel_tool_calls");
            return;
        }
        let named = |name: &str| json!({ "type": "function", "function": { "name": name } });
        let choice =
            functions::choice(self.rules, self.call, thinking(&self.fields), named, self.warnings);
        self.fields.set("tool_choice", choice);
    }

    /// Sets the output format. If that is not enough, this also returns an instruction for the
    /// system text.
    fn format(&mut self, format: &JsonFormat) -> Option<String> {
        let may_call = self.has_tools && self.call.tool_choice != ToolChoice::None;
        let plan = format::plan(self.rules, format, may_call, self.warnings);
        let field = plan.field.map(|field| match field {
            Format::AnyObject => json!({ "type": "json_object" }),
            Format::Schema(schema) => json!({ "type": "json_schema", "json_schema": schema }),
        });
        self.fields.set("response_format", field);
        plan.instruction
    }
}
