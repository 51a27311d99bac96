//! The steps that constrained decoding needs. It takes only objects that are closed to other
//! properties.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::walk::{allows, lacks_items};

const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];
const INEXPRESSIBLE: [&str; 4] = ["allOf", "oneOf", "prefixItems", "patternProperties"];

fn is_object(schema: &Map<String, Value>) -> bool {
    schema.contains_key("properties") || allows(schema, "object")
}

/// Whether closing this schema keeps every answer that it was meant to allow. That is not so for
/// a map, a tuple or a value of any type.
pub(super) fn can_close(schema: &Map<String, Value>) -> bool {
    let has = |keyword: &str| schema.contains_key(keyword);
    let is_open = schema.get("additionalProperties").map_or(!has("properties"), |to| to != false);
    let is_typed = ["type", "anyOf", "enum", "const"].into_iter().any(has);
    let is_map = is_object(schema) && (is_open || has("anyOf"));
    is_typed && !is_map && !lacks_items(schema) && !INEXPRESSIBLE.into_iter().any(has)
}

pub(super) fn close(schema: &mut Map<String, Value>) {
    if is_object(schema) {
        schema.entry("properties").or_insert(Map::new().into());
        schema.insert("additionalProperties".into(), false.into());
    }
}

/// Makes every property required, and says whether that keeps the meaning. It does if each
/// optional property can be `null`.
pub(super) fn require_all(schema: &mut Map<String, Value>) -> bool {
    let Some(Value::Object(named)) = schema.get("properties") else { return true };
    let required = schema.get("required").and_then(Value::as_array).into_iter().flatten();
    let required: HashSet<_> = required.filter_map(Value::as_str).collect();
    let keeps_meaning =
        named.iter().all(|(name, property)| required.contains(&**name) || is_nullable(property));
    schema.insert("required".into(), named.keys().cloned().collect());
    keeps_meaning
}

fn is_nullable(schema: &Value) -> bool {
    let list = |keyword| schema[keyword].as_array().into_iter().flatten();
    schema["type"] == "null"
        || list("type").any(|kind| kind == "null")
        || list("anyOf").any(is_nullable)
}

/// Anthropic refuses an `enum` beside a list of types, so each type gets a branch with its values.
pub(super) fn split_enum(schema: &mut Map<String, Value>) {
    let (Some(Value::Array(kinds)), Some(Value::Array(values)), None) =
        (schema.get("type"), schema.get("enum"), schema.get("anyOf"))
    else {
        return;
    };
    let is_a = |kind: &str, value: &Value| match value {
        Value::Null => kind == "null",
        Value::Bool(_) => kind == "boolean",
        Value::Number(number) => kind == "number" || kind == "integer" && !number.is_f64(),
        Value::String(_) => kind == "string",
        Value::Array(_) => kind == "array",
        Value::Object(_) => kind == "object",
    };
    let branch = |kind: &str| {
        let own: Vec<_> = values.iter().filter(|value| is_a(kind, value)).collect();
        (!own.is_empty()).then(|| match kind {
            "null" => json!({ "type": kind }),
            _ => json!({ "type": kind, "enum": own }),
        })
    };
    let named = TYPES.into_iter().filter(|kind| kinds.iter().any(|one| one == kind));
    let branches: Vec<_> = named.filter_map(branch).collect();
    if !branches.is_empty() {
        schema.retain(|keyword, _| keyword != "type" && keyword != "enum");
        schema.insert("anyOf".into(), branches.into());
    }
}
