//! Finds the schemas inside a schema, and joins two schemas.

use serde_json::{Map, Value};

/// Keywords whose value maps names to schemas.
const NAMED: [&str; 5] =
    ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
/// Keywords whose value may be a list of schemas.
const LISTED: [&str; 5] = ["allOf", "anyOf", "oneOf", "prefixItems", "items"];
/// Keywords whose value may be one schema.
const SINGLE: [&str; 8] =
    ["items", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else"];

/// Calls `visit` on each schema directly inside `schema`.
pub fn for_each_child(schema: &mut Map<String, Value>, mut visit: impl FnMut(&mut Value)) {
    for (keyword, value) in schema {
        let keyword = keyword.as_str();
        match value {
            Value::Object(named) if NAMED.contains(&keyword) => {
                named.values_mut().for_each(&mut visit)
            }
            Value::Array(list) if LISTED.contains(&keyword) => list.iter_mut().for_each(&mut visit),
            one if SINGLE.contains(&keyword) => visit(one),
            _ => {}
        }
    }
}

/// Whether `test` holds for each schema in the value of `keyword`.
pub(super) fn all_children(keyword: &str, value: &Value, test: impl Fn(&Value) -> bool) -> bool {
    match value {
        Value::Object(named) if NAMED.contains(&keyword) => named.values().all(test),
        Value::Array(list) if LISTED.contains(&keyword) => list.iter().all(test),
        one => !SINGLE.contains(&keyword) || test(one),
    }
}

/// Whether `kind` is the schema's type, or one of its types.
pub(super) fn allows(schema: &Map<String, Value>, kind: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(kinds)) => kinds.iter().any(|one| one == kind),
        one => one.is_some_and(|one| one == kind),
    }
}

/// Whether this is an array whose `items` is not one schema object.
pub(super) fn lacks_items(schema: &Map<String, Value>) -> bool {
    allows(schema, "array") && !schema.get("items").is_some_and(Value::is_object)
}

/// Adds to `schema` what `also` demands. Properties and required names are joined, and for
/// other keywords `schema` wins.
pub(super) fn merge(schema: &mut Map<String, Value>, also: Map<String, Value>) {
    for (keyword, value) in also {
        match (keyword.as_str(), schema.get_mut(&keyword), value) {
            ("properties", Some(Value::Object(own)), Value::Object(more)) => {
                for (name, property) in more {
                    own.entry(name).or_insert(property);
                }
            }
            ("required", Some(Value::Array(own)), Value::Array(mut more)) => {
                own.append(&mut more);
                own.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
                own.dedup();
            }
            (_, Some(_), _) => {}
            (_, None, value) => drop(schema.insert(keyword, value)),
        }
    }
}
