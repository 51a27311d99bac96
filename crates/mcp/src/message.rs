//! Parses a server's message, and tolerates the mistakes that real servers make.

use lariat_tools::provider_core::text_file::without_bom;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

/// Parses a JSON-RPC message. Returns `None` for any other text, such as a startup banner.
pub(crate) fn parse(text: &str) -> Option<Value> {
    let text = without_bom(text);
    let parsed = serde_json::from_str(text)
        .or_else(|_| serde_json::from_str(&replace_lone_surrogates(text)));
    let mut message = match parsed {
        Ok(Value::Object(message)) if message.contains_key("jsonrpc") => message,
        Ok(_) => return None,
        Err(cause) => return Some(unreadable(&id_of_answer(text)?, &cause)),
    };
    // Some servers send both `result` and `error`, with one of them null.
    message.retain(|key, value| key != "error" || !value.is_null());
    if message.contains_key("error") {
        message.remove("result");
    }
    Some(message.into())
}

/// A JSON-RPC error that replaces an unreadable answer, so that its request fails at once and does
/// not wait for its timeout.
pub(crate) fn unreadable(id: &Value, cause: &serde_json::Error) -> Value {
    let error = json!({"code": -32700, "message": format!("its answer cannot be read: {cause}")});
    json!({"jsonrpc": "2.0", "id": id, "error": error})
}

fn id_of_answer(text: &str) -> Option<Value> {
    #[derive(Deserialize)]
    struct Head {
        #[serde(rename = "jsonrpc")]
        _version: IgnoredAny,
        id: Value,
        method: Option<IgnoredAny>,
    }
    serde_json::from_str::<Head>(text).ok().filter(|head| head.method.is_none()).map(|head| head.id)
}

/// JavaScript writes half of a surrogate pair when a string is cut inside an emoji. Rust's strings
/// cannot hold one, so it becomes U+FFFD.
fn replace_lone_surrogates(mut rest: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut repaired = String::with_capacity(rest.len());
    while let Some(start) = rest.find('\\') {
        let (before, escape) = rest.split_at(start);
        let (length, replacement) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, None),
            (Some(0xD800..=0xDFFF), _) => (6, Some("\u{fffd}")),
            _ => (escape.ceil_char_boundary(2), None),
        };
        repaired.extend([before, replacement.unwrap_or(&escape[..length])]);
        rest = &escape[length..];
    }
    repaired + rest
}
