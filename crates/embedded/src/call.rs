//! Parses the text between `<tool_call>` and `</tool_call>`.

use lariat_provider_core::RawToolCall;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Value};

/// Unknown keys are refused, because they could be arguments that the model put in the wrong place.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenCall<'a> {
    name: String,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

/// Parses a well-formed call.
pub(crate) fn parse(body: &str) -> Option<RawToolCall> {
    let WrittenCall { name, arguments } = serde_json::from_str(body).ok()?;
    let input = arguments.map_or("{}", RawValue::get);
    // Granite sometimes writes the object inside a string, as OpenAI's protocol does.
    let unquoted = serde_json::from_str::<String>(input)
        .ok()
        .filter(|inner| serde_json::from_str::<Map<String, Value>>(inner).is_ok());
    Some(RawToolCall::new("", name, unquoted.as_deref().unwrap_or(input)))
}

/// Parses a malformed call that at least starts with its name. The rest becomes its input, unchanged.
pub(crate) fn parse_malformed(body: &str) -> Option<RawToolCall> {
    let named = after(body, &["{", "\"name\"", ":"])?;
    let mut strings = Deserializer::from_str(named).into_iter::<String>();
    let name = strings.next()?.ok()?;
    let rest = named.get(strings.byte_offset()..)?.trim();
    let arguments = after(rest, &[",", "\"arguments\"", ":"]).unwrap_or(rest).trim();
    // An empty input would pass for a call without arguments.
    let input = if arguments.is_empty() { body.trim() } else { arguments };
    Some(RawToolCall::new("", name, input))
}

/// What follows `words` at the start of `text`, allowing white space before each.
fn after<'a>(text: &'a str, words: &[&str]) -> Option<&'a str> {
    words.iter().try_fold(text, |rest, word| rest.trim_start().strip_prefix(word))
}
