//! Builds the body of `streamGenerateContent`.

use lariat_provider_core::{CallOptions, Error, Message, OrderedSchema, Role, Setting, Warning};
use lariat_provider_http::adapter::with_output_order;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::prompt::{self, Contents};
use crate::rules::Rules;
use crate::tools::{self, ToolFields};
use crate::{GOOGLE, PROVIDER, key, schema};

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

/// The fields that Google's SDK puts beside `generationConfig`, on the Gemini API or on Vertex AI.
const TOP_LEVEL_OPTIONS: &[&str] = &[
    "safetySettings",
    "cachedContent",
    "serviceTier",
    "store",
    "labels",
    "cacheControl",
    "modelArmorConfig",
    "outputConfig",
    key::CONTINUATION,
];
/// The fields that the response format sets. The call's provider options are applied to them again
/// afterwards, so that those still win.
const FORMAT_OPTIONS: [&str; 2] = ["responseMimeType", "responseJsonSchema"];
const MAX_STOP_SEQUENCES: usize = 5;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Body<'a> {
    #[serde(flatten)]
    history: Contents<'a>,
    #[serde(flatten)]
    tool_fields: ToolFields<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    generation_config: Option<OrderedSchema<'a>>,
    #[serde(flatten)]
    top_level: Map<String, Value>,
}

pub(crate) fn build<'a>(
    rules: Rules,
    defaults: &Map<String, Value>,
    call: &'a CallOptions,
) -> Result<(Body<'a>, Vec<Warning>), Error> {
    let mut warnings = call.warnings_except(HANDLED);
    // The model's defaults, then the call's settings, then its provider options.
    let mut options = defaults.clone();
    overlay(&mut options, settings(rules, call, &mut warnings));
    let of_call = call.provider_options.provider(GOOGLE).cloned().unwrap_or_default();
    overlay(&mut options, of_call.clone());
    if call.provider_options.provider(PROVIDER).is_some() {
        let details = format!("Gemini's options go under `{GOOGLE}`");
        warnings.push(Warning::unsupported(format!("providerOptions.{PROVIDER}"), details));
    }
    if options.remove("candidateCount").is_some_and(|count| count != 1) {
        warnings.push(Warning::unsupported("candidateCount", "a call gives one answer"));
    }
    let (prompt, token) = without_paused_answer(&call.prompt);
    if let Some(token) = token {
        options.insert(key::CONTINUATION.into(), token.into());
    }
    let history = prompt::build(rules, call, prompt, &mut warnings)?;
    let mut tool_fields = tools::declare(rules, call, &mut options, &mut warnings)?;
    if history.has_server_calls() {
        tool_fields.show_server_calls(rules);
    }
    if call.response_format.is_some() && tool_fields.has_tools() && !rules.is_3_or_later {
        let details = "before Gemini 3, a request with tools cannot also ask for JSON";
        warnings.push(Warning::unsupported("responseFormat", details));
    } else if let Some(format) = &call.response_format {
        options.insert("responseMimeType".into(), "application/json".into());
        if let Some(schema) = &format.schema {
            options.insert("responseJsonSchema".into(), schema::for_output(schema, &mut warnings));
            if options.remove("responseSchema").is_some() {
                let details = "the call's own response format replaces it";
                warnings.push(Warning::unsupported("responseSchema", details));
            }
        }
    }
    options.extend(of_call.into_iter().filter(|(name, _)| FORMAT_OPTIONS.contains(&name.as_str())));
    options.retain(|_, value| !value.is_null());
    let top_level = TOP_LEVEL_OPTIONS.iter().filter_map(|key| options.remove_entry(*key)).collect();
    let generation_config = (!options.is_empty()).then(|| with_output_order(call, options));
    let mut body = Body { history, tool_fields, generation_config, top_level };
    if body.top_level.contains_key("cachedContent") {
        body.leave_out_what_the_cache_holds(&mut warnings);
    }
    Ok((body, warnings))
}

impl Body<'_> {
    /// Gemini refuses a cache beside a system instruction, tools or a tool config.
    fn leave_out_what_the_cache_holds(&mut self, warnings: &mut Vec<Warning>) {
        let had_system = self.history.drop_system();
        let had_tools = !std::mem::take(&mut self.tool_fields).is_empty();
        if had_system || had_tools {
            let details = "the system text, tools and tool choice of the cache replace the call's";
            warnings.push(Warning::compatibility("cachedContent", details));
        }
    }
}

/// Splits off a paused answer at the end of `prompt`, and returns the rest with the newest
/// continuation token. To continue, Gemini needs the original request and that token, without the
/// partial answer.
fn without_paused_answer<'a>(prompt: &'a [Message]) -> (&'a [Message], Option<&'a str>) {
    let token_of = |message: &'a Message| {
        let token = message.provider_options().get_str(GOOGLE, key::CONTINUATION);
        token.filter(|_| message.role() == Role::Assistant)
    };
    let pieces = prompt.iter().rev().map_while(token_of).count();
    (&prompt[..prompt.len() - pieces], prompt.last().and_then(token_of))
}

fn settings(rules: Rules, call: &CallOptions, warnings: &mut Vec<Warning>) -> Map<String, Value> {
    let stops: Vec<_> = call.stop_sequences.iter().take(MAX_STOP_SEQUENCES).cloned().collect();
    if stops.len() < call.stop_sequences.len() {
        let details = format!("Gemini takes {MAX_STOP_SEQUENCES}, so the rest were left out");
        warnings.push(Warning::unsupported("stopSequences", details));
    }
    if call.seed.is_some_and(|seed| i32::try_from(seed).is_err()) {
        warnings.push(Warning::compatibility("seed", "Gemini takes only its low 32 bits"));
    }
    let mut if_taken = |name: &'static str, is_taken: bool, value: Option<Value>| {
        if value.is_some() && !is_taken {
            warnings.push(Warning::unsupported(name, "this model does not take it"));
        }
        (name, value.filter(|_| is_taken))
    };
    [
        ("maxOutputTokens", call.max_output_tokens.map(Value::from)),
        if_taken("temperature", rules.takes_sampling, call.temperature.map(Value::from)),
        if_taken("topP", rules.takes_sampling, call.top_p.map(Value::from)),
        if_taken("topK", rules.takes_sampling, call.top_k.map(Value::from)),
        if_taken("presencePenalty", rules.takes_penalties, call.presence_penalty.map(Value::from)),
        if_taken(
            "frequencyPenalty",
            rules.takes_penalties,
            call.frequency_penalty.map(Value::from),
        ),
        ("seed", call.seed.map(|seed| (seed as i32).into())),
        ("stopSequences", (!stops.is_empty()).then(|| stops.into())),
        ("thinkingConfig", call.reasoning.and_then(|level| rules.thinking(level, warnings))),
    ]
    .into_iter()
    .filter_map(|(name, value)| Some((name.to_owned(), value?)))
    .collect()
}

/// Later options win. `thinkingConfig` is joined, so that setting one field keeps the others.
fn overlay(options: &mut Map<String, Value>, later: Map<String, Value>) {
    const AMOUNTS: [&str; 2] = ["thinkingBudget", "thinkingLevel"];
    for (name, value) in later {
        match (options.get_mut(&name), value) {
            (Some(Value::Object(own)), Value::Object(more)) if name == "thinkingConfig" => {
                // The API refuses a budget beside a level.
                if AMOUNTS.iter().any(|amount| more.contains_key(*amount)) {
                    own.retain(|key, _| !AMOUNTS.contains(&key.as_str()));
                }
                own.extend(more);
            }
            (_, value) => drop(options.insert(name, value)),
        }
    }
}
