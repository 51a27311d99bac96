//! Fits a JSON Schema to the subset that a provider reads.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use crate::schema::{for_each_child, inline_refs, merge};

const STRUCTURE: [&str; 8] =
    ["type", "properties", "required", "items", "anyOf", "enum", "const", "description"];
const NOISE: [&str; 5] = ["$schema", "$id", "$comment", "title", "additionalProperties"];
const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];
const INEXPRESSIBLE: [&str; 4] = ["allOf", "oneOf", "prefixItems", "patternProperties"];

/// `schema` as constrained decoding takes it: references written out, every object closed to
/// other properties, and limits such as `minimum` moved into descriptions.
///
/// `None` if that would rule out answers that were meant, as for a map, a tuple, a value of any
/// type or a recursive type.
pub fn closed(schema: &Value) -> Option<Value> {
    let (mut schema, lossy) = inline_refs(schema).ok()?;
    (!lossy && close(&mut schema)).then_some(schema)
}

fn close(schema: &mut Value) -> bool {
    let Value::Object(object) = schema else {
        return false;
    };
    if let Some([Value::Object(only)]) =
        object.get("allOf").and_then(Value::as_array).map(Vec::as_slice)
    {
        let only = only.clone();
        object.remove("allOf");
        merge(object, only);
    }
    rename_one_of(object);
    split_enum(object);
    let has = |keyword: &str| object.contains_key(keyword);
    let is_object = has("properties") || allows(object, "object");
    let is_open = object.get("additionalProperties").map_or(!has("properties"), |to| to != false);
    if INEXPRESSIBLE.into_iter().any(has)
        || !["type", "anyOf", "enum", "const"].into_iter().any(has)
        || (is_object && (is_open || has("anyOf")))
        || lacks_items(object)
    {
        return false;
    }
    describe_limits(object);
    let mut fits = true;
    for_each_child(object, |child| fits &= close(child));
    if is_object {
        object.entry("properties").or_insert(Map::new().into());
        object.insert("additionalProperties".into(), false.into());
    }
    fits
}

/// Anthropic refuses an `enum` beside a list of types, so each type gets a branch with its values.
fn split_enum(schema: &mut Map<String, Value>) {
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

fn allows(schema: &Map<String, Value>, kind: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(kinds)) => kinds.iter().any(|one| one == kind),
        one => one.is_some_and(|one| one == kind),
    }
}

fn describe_limits(schema: &mut Map<String, Value>) {
    let mut limits = Vec::new();
    schema.retain(|keyword, value| {
        let kept = STRUCTURE.contains(&keyword.as_str());
        if !kept && !NOISE.contains(&keyword.as_str()) {
            limits.push(format!("{keyword}: {value}"));
        }
        kept
    });
    if !limits.is_empty() {
        limits.sort();
        let own = schema.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{own} ({})", limits.join("; "));
        schema.insert("description".into(), description.trim_start().into());
    }
}

/// Writes a `const` as an `enum` of one value.
pub fn const_to_enum(schema: &mut Map<String, Value>) {
    if let Some(only) = schema.remove("const") {
        schema.insert("enum".into(), vec![only].into());
    }
}

/// Writes a `oneOf` as an `anyOf`, unless there is one already.
pub fn rename_one_of(schema: &mut Map<String, Value>) {
    if !schema.contains_key("anyOf")
        && let Some(branches) = schema.remove("oneOf")
    {
        schema.insert("anyOf".into(), branches);
    }
}

/// A tool's schema for a server that may be Ollama behind another protocol: it reads `$ref`,
/// `oneOf` and `const` as `{}`, and refuses a boolean schema. A recursive schema keeps its
/// references.
pub fn plain(schema: Cow<'_, Value>) -> Cow<'_, Value> {
    if is_plain(&schema) {
        return schema;
    }
    let mut schema = match inline_refs(&schema) {
        Ok((inlined, false)) => inlined,
        _ => schema.into_owned(),
    };
    respell(&mut schema);
    Cow::Owned(schema)
}

fn is_plain(schema: &Value) -> bool {
    schema.as_object().into_iter().flatten().all(|(keyword, value)| match (&**keyword, value) {
        ("$ref" | "oneOf" | "const", _) => false,
        ("properties", Value::Object(named)) => {
            named.values().all(|property| property.is_object() && is_plain(property))
        }
        (_, Value::Array(list)) => list.iter().all(is_plain),
        (_, other) => is_plain(other),
    })
}

fn respell(schema: &mut Value) {
    match schema {
        Value::Bool(true) => *schema = Map::new().into(),
        Value::Object(object) => {
            rename_one_of(object);
            const_to_enum(object);
            for_each_child(object, respell);
        }
        _ => {}
    }
}

/// `schema` with one schema object as the `items` of every array, without which OpenAI refuses
/// the whole request. A tuple's list of items becomes a choice among them.
pub fn with_items(mut schema: Cow<'_, Value>) -> Cow<'_, Value> {
    if may_lack_items(&schema) {
        add_items(schema.to_mut());
    }
    schema
}

fn lacks_items(schema: &Map<String, Value>) -> bool {
    allows(schema, "array") && !schema.get("items").is_some_and(Value::is_object)
}

/// This also looks at values that are not schemas, which at worst costs a needless copy.
fn may_lack_items(value: &Value) -> bool {
    match value {
        Value::Object(object) => lacks_items(object) || object.values().any(may_lack_items),
        Value::Array(list) => list.iter().any(may_lack_items),
        _ => false,
    }
}

fn add_items(schema: &mut Value) {
    let Value::Object(object) = schema else { return };
    if lacks_items(object) {
        let items = match object.remove("items") {
            Some(Value::Array(tuple)) if !tuple.is_empty() => json!({ "anyOf": tuple }),
            _ => json!({}),
        };
        object.insert("items".into(), items);
    }
    for_each_child(object, add_items);
}

/// Words that ask for JSON, for a model that cannot be held to `schema`.
pub fn instruction(schema: Option<&Value>) -> String {
    instruction_for(schema)
}

pub(crate) fn instruction_for(schema: Option<impl std::fmt::Display>) -> String {
    let ask = "Give your final answer as JSON alone, with no other text and no code fence.";
    match schema {
        Some(schema) => format!("{ask} It must follow this JSON Schema: {schema}"),
        None => ask.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn closing_writes_out_references_and_describes_limits() {
        let schema = json!({
            "title": "Box", "type": "object",
            "properties": { "size": { "$ref": "#/$defs/Size" } },
            "$defs": { "Size": { "oneOf": [{ "type": "integer", "minimum": 1 }, { "const": "any" }] } },
        });
        let size =
            json!([{ "type": "integer", "description": "(minimum: 1)" }, { "const": "any" }]);
        let expected = json!({
            "type": "object", "additionalProperties": false,
            "properties": { "size": { "anyOf": size } },
        });
        assert_eq!(closed(&schema), Some(expected));
    }

    #[test]
    fn what_closing_would_empty_is_not_closed() {
        for property in [
            json!({ "type": "object", "additionalProperties": { "type": "string" } }),
            json!({ "type": "object" }),
            json!({ "type": "array", "prefixItems": [{ "type": "string" }] }),
            json!({ "$ref": "#" }),
            json!(true),
            json!({}),
        ] {
            let schema = json!({ "type": "object", "properties": { "a": property } });
            assert_eq!(closed(&schema), None, "{schema}");
        }
    }

    #[test]
    fn a_plain_schema_has_no_reference_one_of_const_or_boolean() {
        let schema = json!({
            "properties": { "a": { "$ref": "#/$defs/A" }, "b": true },
            "$defs": { "A": { "oneOf": [{ "const": 1 }] } },
        });
        let expected = json!({ "properties": { "a": { "anyOf": [{ "enum": [1] }] }, "b": {} } });
        assert_eq!(*plain(Cow::Borrowed(&schema)), expected);
        assert!(matches!(plain(Cow::Borrowed(&expected)), Cow::Borrowed(_)));
    }
}
