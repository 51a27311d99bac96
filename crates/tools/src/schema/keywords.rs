//! Helpers that the passes over a schema share.

use serde_json::Value;

const MAX_PROBLEM_LEN: usize = 400;

/// Cuts the middle out of a long error message, since the value comes first and the rule last.
pub(super) fn shorten(text: String) -> String {
    if text.len() <= MAX_PROBLEM_LEN {
        return text;
    }
    let head = text.floor_char_boundary(MAX_PROBLEM_LEN / 2);
    let tail = text.ceil_char_boundary(text.len() - MAX_PROBLEM_LEN / 2);
    format!("{}…{}", &text[..head], &text[tail..])
}

/// What a reference points at, if it is a JSON pointer into `root`.
pub(super) fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = percent_encoding::percent_decode_str(reference.strip_prefix('#')?);
    root.pointer(&pointer.decode_utf8_lossy())
}

pub(super) fn is_reference(keyword: &str) -> bool {
    matches!(keyword, "$ref" | "$dynamicRef" | "$recursiveRef")
}

/// Whether the schemas under `keyword` apply to the same value as the one that holds it.
pub(super) fn applies_in_place(keyword: &str) -> bool {
    matches!(keyword, "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else")
}

/// How many times the validator applies the in-place subschemas of `schema`. With an `unevaluated*`
/// keyword it applies them a second time, to learn what they left unevaluated.
pub(super) fn passes(schema: &Value) -> u64 {
    let asks =
        ["unevaluatedProperties", "unevaluatedItems"].iter().any(|key| schema.get(key).is_some());
    1 + u64::from(asks)
}
