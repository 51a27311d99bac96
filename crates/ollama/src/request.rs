//! Builds the body of `POST /api/chat`.

use std::borrow::Cow;

use lariat_provider_core::{
    CallOptions, Error, ErrorKind, OrderedSchema, Reasoning, Setting, Warning,
};
use lariat_provider_http::backend::{Fields, History, ToolList};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::PROVIDER;
use crate::prompt::{self, Turn};
use crate::rules::Rules;
use crate::tools;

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

#[derive(Serialize)]
pub(crate) struct Body<'a> {
    model: &'a str,
    messages: History<Turn<'a>>,
    #[serde(skip_serializing_if = "ToolList::is_empty")]
    tools: ToolList,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<OrderedSchema<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    think: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    keep_alive: Option<Value>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    options: Map<String, Value>,
    stream: bool,
    truncate: bool,
    shift: bool,
}

impl Body<'_> {
    pub(crate) fn has_images(&self) -> bool {
        self.messages.fresh().any(|turn| !turn.images.is_empty())
    }
}

pub(crate) fn build<'a>(
    model: &'a str,
    rules: Rules,
    defaults: &Map<String, Value>,
    call: &'a CallOptions,
) -> Result<(Body<'a>, Vec<Warning>), Error> {
    let mut warnings = call.warnings_except(HANDLED);
    let messages = prompt::turns(call, &mut warnings)?;
    let tools = tools::declare(call, &mut warnings)?;
    let format = call.response_format.as_ref().map(|format| match &format.schema {
        Some(schema) => format.property_order.apply(Cow::Borrowed(&**schema)),
        None => format.property_order.apply(Cow::Owned("json".into())),
    });
    if format.is_some() && !tools.is_empty() {
        warnings.push(Warning::compatibility(
            "responseFormat",
            "Ollama calls no tools in a request that asks for JSON",
        ));
    }
    let mut options = options(rules, defaults, call, &mut warnings);
    let truncate = take_flag(&mut options, "truncate")?.unwrap_or(false);
    let shift = take_flag(&mut options, "shift")?.unwrap_or(truncate);
    let body = Body {
        model,
        messages,
        tools,
        format,
        think: options.remove("think"),
        keep_alive: options.remove("keep_alive"),
        options,
        stream: true,
        truncate,
        shift,
    };
    Ok((body, warnings))
}

fn take_flag(options: &mut Map<String, Value>, name: &str) -> Result<Option<bool>, Error> {
    let read = |value: Value| {
        let message = || format!("the Ollama option '{name}' is {value}; give true or false");
        value.as_bool().ok_or_else(|| Error::new(ErrorKind::InvalidRequest, message()))
    };
    options.remove(name).map(read).transpose()
}

fn options(
    rules: Rules,
    defaults: &Map<String, Value>,
    call: &CallOptions,
    warnings: &mut Vec<Warning>,
) -> Map<String, Value> {
    let think = call.reasoning.map(|level| match level {
        Reasoning::Off if rules.always_thinks => {
            let details = "this model cannot stop thinking, so it thinks as little as it can";
            warnings.push(Warning::compatibility("reasoning", details));
            "low".into()
        }
        Reasoning::Off => false.into(),
        Reasoning::Minimal | Reasoning::Low => "low".into(),
        Reasoning::Medium => "medium".into(),
        // Only new servers know "max", and the rest refuse it.
        _ => "high".into(),
    });
    let settings = [
        ("num_predict", call.max_output_tokens.map(Value::from)),
        ("temperature", call.temperature.map(Value::from)),
        ("top_p", call.top_p.map(Value::from)),
        ("top_k", call.top_k.map(Value::from)),
        ("presence_penalty", call.presence_penalty.map(Value::from)),
        ("frequency_penalty", call.frequency_penalty.map(Value::from)),
        ("seed", call.seed.map(Value::from)),
        ("stop", (!call.stop_sequences.is_empty()).then(|| call.stop_sequences.clone().into())),
        ("think", think),
    ];
    let mut options = Fields::new(PROVIDER, defaults, call, &[], warnings);
    settings.into_iter().for_each(|(name, value)| options.set(name, value));
    options.finish()
}
