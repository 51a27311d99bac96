//! Builds the body of `POST /chat/completions`.

use lariat_provider_core::{
    CallOptions, Error, ErrorKind, JsonFormat, Reasoning, Setting, ToolChoice, Warning,
};
use lariat_provider_http::adapter::{Fields, check_last_message, check_tool_choice};
use lariat_provider_http::schema::instruction;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::prompt::{self, Turn};
use crate::rules::{Effort, Json, Rules, Sampling};
use crate::tools::{self, NAMES, Tool};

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
    Setting::Headers,
    Setting::IncludeRawChunks,
    Setting::IncludeRequestBody,
];
/// With `n`, several answers would be mixed in one stream.
const RESERVED: &[&str] = &["model", "messages", "tools", "stream", "n"];

/// Who a request is for.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub(crate) provider: &'static str,
    pub(crate) model: String,
    pub(crate) rules: Rules,
}

#[derive(Serialize)]
pub(crate) struct Body<'a> {
    model: &'a str,
    messages: Vec<Turn<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    stream: bool,
    #[serde(flatten)]
    settings: Map<String, Value>,
}

pub(crate) fn build<'a>(
    target: &'a Target,
    defaults: &Map<String, Value>,
    call: &'a CallOptions,
) -> Result<(Body<'a>, Vec<Warning>), Error> {
    check_tool_choice(call)?;
    let mut warnings = call.warnings_except(HANDLED);
    let fields = Fields::new(target.provider, defaults, call, RESERVED, &mut warnings);
    let tools = tools::declare(target, call, &mut warnings)?;
    let (rules, has_tools) = (&target.rules, !tools.is_empty());

    let mut settings = Settings { fields, rules, call, has_tools, warnings: &mut warnings };
    if let Some(level) = call.reasoning {
        settings.reasoning(level);
    }
    settings.reasoning_defaults();
    settings.limits();
    settings.sampling();
    settings.tool_choice();
    let instruction = call.response_format.as_ref().and_then(|format| settings.format(format));
    let settings = settings.fields.finish();

    let messages = prompt::turns(target, &call.prompt, instruction, &mut warnings);
    if messages.is_empty() {
        let message = "the prompt is empty; give at least one message with content";
        return Err(Error::new(ErrorKind::InvalidRequest, message));
    }
    check_last_message(&call.prompt, messages.last().is_some_and(Turn::is_assistant))?;
    Ok((Body { model: &target.model, messages, tools, stream: true, settings }, warnings))
}

/// Writes the call's settings into the small fields of the body.
struct Settings<'a> {
    fields: Fields<'a>,
    rules: &'a Rules,
    call: &'a CallOptions,
    has_tools: bool,
    warnings: &'a mut Vec<Warning>,
}

impl Settings<'_> {
    fn thinking(&self) -> Option<&str> {
        self.fields.get("thinking")?["type"].as_str()
    }

    fn refuse(&mut self, feature: &str, why: &str) {
        self.warnings.push(Warning::unsupported(feature, why));
    }

    fn reasoning(&mut self, level: Reasoning) {
        use Reasoning as R;
        let word = |[off, minimal, low, medium, high, max]: [&'static str; 6]| match level {
            R::Off => off,
            R::Minimal => minimal,
            R::Low => low,
            R::Medium => medium,
            R::Max => max,
            _ => high,
        };
        let on = level != R::Off;
        match self.rules.effort {
            Effort::Unsupported if on => self.refuse("reasoning", "this model does not reason"),
            Effort::Unsupported => {}
            _ if on && self.has_tools && !self.rules.takes_effort_with_tools => {
                self.fields.drop_default("reasoning_effort");
                self.refuse("reasoning", "this model does not reason beside tools on this API")
            }
            Effort::Words(words) => {
                if !on && word(words) != "none" {
                    self.refuse(
                        "reasoning",
                        "this model always reasons; it was asked for its least",
                    );
                }
                self.fields.set("reasoning_effort", word(words));
            }
            Effort::Object => {
                let effort = word(["none", "minimal", "low", "medium", "high", "xhigh"]);
                // A budget or a switch beside an effort is refused, or wins over it.
                let amounts = ["max_tokens", "enabled"];
                let own = self.fields.of_call("reasoning");
                if own.is_some_and(|own| amounts.iter().any(|key| own.get(key).is_some())) {
                    return;
                }
                if let Some(Value::Object(default)) = self.fields.get_mut("reasoning") {
                    default.retain(|key, _| !amounts.contains(&key.as_str()));
                }
                self.fields.set_in("reasoning", "effort", effort);
            }
            Effort::ThinkingSwitch => {
                let mode = if on { "enabled" } else { "disabled" };
                self.fields.set("thinking", json!({ "type": mode }));
                self.fields.drop_default("reasoning_effort");
                if on && self.thinking() == Some("enabled") {
                    let effort = word(["low", "low", "low", "high", "high", "max"]);
                    self.fields.set("reasoning_effort", effort);
                }
            }
            Effort::TemplateSwitch => {
                self.fields.set_in("chat_template_kwargs", "enable_thinking", on)
            }
        }
    }

    /// What the server must be told, whether or not the call has a level.
    fn reasoning_defaults(&mut self) {
        let rules = self.rules;
        if self.has_tools && rules.reasons_by_default && !rules.takes_effort_with_tools {
            self.fields.fill("reasoning_effort", "none");
        }
        if rules.asks_for_parsed_reasoning {
            self.fields.fill("reasoning_format", "parsed");
        }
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
            self.refuse("stopSequences", &format!("this model takes at most {}", stops.len()));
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
            Sampling::TopPWhenThinking => {
                self.thinking().map_or(!self.rules.reasons_by_default, |mode| mode == "disabled")
            }
            Sampling::Never => false,
        };
        let takes_top_p = self.rules.sampling == Sampling::TopPWhenThinking;
        for (name, feature, value) in [
            ("temperature", "temperature", call.temperature),
            ("top_p", "topP", call.top_p),
            ("presence_penalty", "presencePenalty", call.presence_penalty),
            ("frequency_penalty", "frequencyPenalty", call.frequency_penalty),
        ] {
            match value {
                Some(_) if !(allowed || name == "top_p" && takes_top_p) => {
                    self.refuse(feature, "a model that reasons does not take it")
                }
                value => self.fields.set(name, value),
            }
        }
        match call.top_k {
            Some(_) if !self.rules.takes_top_k => self.refuse("topK", "it is not in this API"),
            value => self.fields.set("top_k", value),
        }
    }

    fn tool_choice(&mut self) {
        if !self.has_tools {
            // Either is a 400 without tools.
            self.fields.remove("tool_choice");
            self.fields.remove("parallel_tool_calls");
            return;
        }
        let thinking = self.fields.get("thinking").and_then(|switch| switch["type"].as_str());
        let choice = tools::choice(self.rules, self.call, thinking, self.warnings);
        self.fields.set("tool_choice", choice);
    }

    /// Returns words for the system text, if the request's field is not enough.
    fn format(&mut self, format: &JsonFormat) -> Option<String> {
        let mut adapt =
            |how: String| self.warnings.push(Warning::compatibility("responseFormat", how));
        let schema = format.schema.as_deref();
        let may_call = self.has_tools && self.call.tool_choice != ToolChoice::None;
        if may_call && !self.rules.json_with_tools {
            adapt(
                "it would stop this model from calling tools, so the system text asks for it"
                    .into(),
            );
            return Some(instruction(schema));
        }
        let Some(schema) = schema.filter(|_| self.rules.json != Json::Object) else {
            if schema.is_some() {
                adapt("this model takes no schema, so the system text gives it".into());
            }
            self.fields.set("response_format", json!({ "type": "json_object" }));
            // This mode is a 400 unless a message speaks of JSON.
            return Some(instruction(schema));
        };
        let name = NAMES.legal(format.name.as_deref().unwrap_or("response"));
        let strict = (self.rules.json != Json::Grammar).then(|| tools::strict_schema(schema));
        let json_schema = match strict {
            Some(Some(strict)) => json!({ "name": name, "schema": strict, "strict": true }),
            Some(None) => {
                adapt(tools::not_strict(&name));
                json!({ "name": name, "schema": schema })
            }
            None => json!({ "name": name, "schema": schema }),
        };
        self.fields
            .set("response_format", json!({ "type": "json_schema", "json_schema": json_schema }));
        None
    }
}
