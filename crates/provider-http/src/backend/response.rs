//! Reading what a service sends back.

use lariat_provider_core::{Error, ErrorKind};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::{Failure, Service};

/// Reads a number of tokens, for `#[serde(default, deserialize_with = "count")]`.
///
/// The number may be written as `7`, `7.0` or `"7"`. Anything else, such as a negative number, is
/// `None`, since a bad count is not worth failing an answer for. The JSON must be read from text,
/// as [`parse_event`](crate::parse_event) does, and not through an untagged or flattened type.
pub fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let text = <&RawValue>::deserialize(deserializer)?.get().trim_matches('"');
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    Ok(whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0')))
}

/// Whether the provider's message, `words`, says that the prompt does not fit the model's context.
/// Report that as [`ErrorKind::ContextOverflow`], to which an agent can respond by compacting.
///
/// Gateways pass on the message of whichever model is behind them, so this knows the wording of
/// several providers. Later releases may learn more.
pub fn says_prompt_is_too_long(failure: &Failure<'_>, words: &str) -> bool {
    const PHRASES: [&str; 9] = [
        "prompt is too long",
        "prompt too long",
        "input is too long",
        "context limit",
        "context size",
        "context length",
        "context window",
        "exceeds the maximum number of tokens",
        "model only supports up to",
    ];
    let words = words.to_ascii_lowercase();
    // A rate limit can speak of tokens and long contexts too.
    failure.status() != Some(429) && PHRASES.iter().any(|phrase| words.contains(phrase))
}

/// The error for a response that is valid JSON but belongs to another API. It tells the user to
/// check the base URL.
pub fn not_this_api(service: &Service) -> Error {
    let name = service.name;
    let message =
        format!("the answer is not {name}'s; check that the base URL points at the {name} API");
    Error::new(ErrorKind::Protocol, message)
}
