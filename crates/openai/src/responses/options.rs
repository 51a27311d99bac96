//! Reads provider options that are spelled for Chat Completions. Both APIs take their options
//! under the same name, and a call can be routed from one to the other.

use lariat_provider_core::Warning;
use serde_json::{Map, Value};

/// Fields of Chat Completions that Responses has no form of.
const CHAT_ONLY: &[&str] = &[
    "audio",
    "frequency_penalty",
    "logit_bias",
    "logprobs",
    "modalities",
    "n",
    "prediction",
    "presence_penalty",
    "seed",
    "stop",
    "web_search_options",
];

/// Fields of Chat Completions, and the object and the name under which Responses has them.
const NESTED: &[(&str, &str, &str)] = &[
    ("reasoning_effort", "reasoning", "effort"),
    ("verbosity", "text", "verbosity"),
    ("response_format", "text", "format"),
];

/// `options` as Responses spells them. Where they have both spellings, that of Responses wins.
pub(super) fn translate(
    provider: &str,
    options: &Map<String, Value>,
    warnings: &mut Vec<Warning>,
) -> Map<String, Value> {
    let mut options = options.clone();
    for name in CHAT_ONLY {
        if options.remove(*name).is_some_and(|value| !value.is_null()) {
            let feature = format!("providerOptions.{provider}.{name}");
            warnings.push(Warning::unsupported(feature, "only Chat Completions has this field"));
        }
    }
    for name in ["max_completion_tokens", "max_tokens"] {
        if let Some(limit) = options.remove(name) {
            options.entry("max_output_tokens").or_insert(limit);
        }
    }
    if let Some(Value::Object(format)) = options.get_mut("response_format")
        && let Some(Value::Object(schema)) = format.remove("json_schema")
    {
        format.extend(schema);
    }
    for (old, parent, name) in NESTED {
        if let Some(value) = options.remove(*old)
            && let Value::Object(parent) = options.entry(*parent).or_insert(Map::new().into())
        {
            parent.entry(*name).or_insert(value);
        }
    }
    // Responses always reports usage, and refuses this option.
    if let Some(Value::Object(stream)) = options.get_mut("stream_options") {
        stream.remove("include_usage");
    }
    options.remove("think_tags");
    options
}
