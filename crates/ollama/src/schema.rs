//! Rewrites a tool's schema into the keywords that Ollama passes on to the model.
//!
//! The server decodes `parameters` into fixed structs and drops the rest without notice, so a
//! `$ref` or a `oneOf` arrives as `{}`. What has no keyword there goes into the description.

use std::borrow::Cow;

use lariat_provider_core::Error;
use lariat_provider_http::schema::{const_to_enum, inline_refs, merge, object_root, rename_one_of};
use serde_json::{Map, Value};

/// Keywords that tell the model nothing.
const NOISE: [&str; 4] = ["$schema", "$id", "$comment", "title"];

/// The rewritten schema, and whether a recursive or broken reference was cut short.
pub(crate) fn rewrite(schema: &Value) -> Result<(Cow<'_, Value>, bool), Error> {
    if schema["type"] == "object" && schema.get("anyOf").is_none() && survives(schema) {
        return Ok((Cow::Borrowed(schema), false));
    }
    let (inlined, lossy) = inline_refs(schema)?;
    let mut root = object_root(&inlined)?.into_owned();
    simplify(&mut root);
    Ok((Cow::Owned(root), lossy))
}

fn survives(schema: &Value) -> bool {
    schema.as_object().is_some_and(|object| {
        object.iter().all(|(keyword, value)| match (keyword.as_str(), value) {
            ("properties", Value::Object(named)) => named.values().all(survives),
            ("anyOf", Value::Array(branches)) => branches.iter().all(survives),
            ("items", items) => survives(items),
            (keyword, value) => is_kept(keyword, value),
        })
    })
}

/// Whether a keyword that holds no schemas is kept. One of the wrong type is a 400.
fn is_kept(keyword: &str, value: &Value) -> bool {
    matches!(
        (keyword, value),
        ("type", Value::String(_) | Value::Array(_))
            | ("description", Value::String(_))
            | ("enum" | "required", Value::Array(_))
    )
}

fn simplify(schema: &mut Value) {
    // A boolean schema is a 400.
    let mut object = match schema.take() {
        Value::Object(object) => object,
        _ => Map::new(),
    };
    while let Some(Value::Array(all)) = object.remove("allOf") {
        for also in all {
            if let Value::Object(also) = also {
                merge(&mut object, also);
            }
        }
    }
    const_to_enum(&mut object);
    rename_one_of(&mut object);
    let mut notes = Vec::new();
    object.retain(|keyword, value| {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(named)) => named.values_mut().for_each(simplify),
            ("anyOf" | "items", Value::Array(list)) => list.iter_mut().for_each(simplify),
            ("items", items) => simplify(items),
            ("additionalProperties", Value::Bool(_)) => return false,
            (keyword, value) if is_kept(keyword, value) => {}
            (keyword, _) if NOISE.contains(&keyword) => return false,
            (keyword, value) => {
                notes.push(format!("{keyword}: {value}"));
                return false;
            }
        }
        true
    });
    notes.extend(fold_choices(&mut object));
    if !notes.is_empty() {
        let own = object.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{own} ({})", notes.join("; "));
        object.insert("description".into(), description.trim_start().into());
    }
    *schema = object.into();
}

/// Turns an `anyOf` of plain values, which is how a documented enum is written, into one `enum`.
/// Returns what each value means.
fn fold_choices(object: &mut Map<String, Value>) -> Vec<String> {
    let Some(Value::Array(branches)) = object.get("anyOf") else {
        return Vec::new();
    };
    let (mut values, mut meanings) = (Vec::new(), Vec::new());
    let kind = branches.first().and_then(|first| first.get("type")).cloned();
    for branch in branches {
        let Some(own) = branch["enum"].as_array().filter(|_| branch.get("type") == kind.as_ref())
        else {
            return Vec::new();
        };
        if let Some(meaning) = branch["description"].as_str() {
            let names: Vec<_> = own
                .iter()
                .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
                .collect();
            meanings.push(format!("{}: {meaning}", names.join(", ")));
        }
        values.extend_from_slice(own);
    }
    object.remove("anyOf");
    object.insert("enum".into(), values.into());
    object.extend(kind.map(|kind| ("type".to_owned(), kind)));
    meanings
}
