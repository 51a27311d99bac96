//! Makes the root of a schema a plain object, which every provider demands of a tool's input.

use std::borrow::Cow;
use std::collections::BTreeMap;

use lariat_provider_core::Error;
use serde_json::{Map, Value};

use super::references::inline_refs;
use super::walk::merge;

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// A schema whose root is a plain object, as tool inputs must be. The branches of a root
/// `allOf`, `anyOf` or `oneOf` are folded into one list of properties.
pub fn object_root(schema: &Value) -> Result<Cow<'_, Value>, Error> {
    let indirect = COMBINATORS.iter().chain(&["$ref"]).any(|keyword| schema.get(keyword).is_some());
    if !indirect && schema["type"] == "object" && schema["properties"].is_object() {
        return Ok(Cow::Borrowed(schema));
    }
    let mut root = fold(if indirect { inline_refs(schema)?.0 } else { schema.clone() });
    root.insert("type".into(), "object".into());
    if !root.get("properties").is_some_and(Value::is_object) {
        root.insert("properties".into(), Map::new().into());
    }
    Ok(Cow::Owned(root.into()))
}

/// Whether [`object_root`] loses a choice between alternatives.
pub(super) fn has_root_alternatives(schema: &Value) -> bool {
    fn chooses(schema: &Value) -> bool {
        let mut parts = schema["allOf"].as_array().into_iter().flatten();
        schema["anyOf"].is_array() || schema["oneOf"].is_array() || parts.any(chooses)
    }
    let may_refer = schema.get("$ref").or(schema.get("allOf")).is_some();
    chooses(schema) || may_refer && inline_refs(schema).is_ok_and(|(whole, _)| chooses(&whole))
}

fn fold(schema: Value) -> Map<String, Value> {
    let Value::Object(mut schema) = schema else {
        return Map::new();
    };
    for keyword in COMBINATORS {
        let Some(Value::Array(branches)) = schema.remove(keyword) else {
            continue;
        };
        let branches = branches.into_iter().map(fold);
        match keyword {
            "allOf" => branches.for_each(|branch| merge(&mut schema, branch)),
            _ => merge(&mut schema, union_of(branches.collect())),
        }
    }
    schema
}

/// What the alternatives of a schema say about one property.
#[derive(Default)]
struct Property<'a> {
    /// Its schema in each alternative that has it.
    forms: Vec<&'a Value>,
    /// How many alternatives require it.
    required_by: usize,
}

/// An object that any of `branches` fits: each property takes any of its forms, and is required
/// only if all of them require it.
fn union_of(branches: Vec<Map<String, Value>>) -> Map<String, Value> {
    let mut forms = BTreeMap::<&str, Property<'_>>::new();
    for branch in &branches {
        for (name, form) in
            branch.get("properties").and_then(Value::as_object).into_iter().flatten()
        {
            forms.entry(name).or_default().forms.push(form);
        }
        for name in branch
            .get("required")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
        {
            forms.entry(name).or_default().required_by += 1;
        }
    }
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (name, Property { mut forms, required_by }) in forms {
        forms.dedup();
        match forms[..] {
            [] => {}
            [only] => drop(properties.insert(name.into(), only.clone())),
            _ => drop(properties.insert(name.into(), serde_json::json!({ "anyOf": forms }))),
        }
        if required_by == branches.len() {
            required.push(name);
        }
    }
    let mut object = Map::from_iter([("properties".into(), properties.into())]);
    if !required.is_empty() {
        object.insert("required".into(), required.into());
    }
    object
}
