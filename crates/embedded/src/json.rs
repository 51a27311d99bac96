//! JSON as the model saw it in training: Python's spacing, and keys in the order that people write
//! them. A `Value` may have sorted its keys, so the order is rebuilt from the schema.

use lariat_provider_core::PropertyOrder;
use serde_json::{Map, Value};

const KEYWORD_ORDER: [&str; 6] = ["type", "description", "enum", "items", "properties", "required"];

/// Writes a JSON Schema. `holder` is the name of the property or definition that contains it, and
/// is empty for the root.
pub(crate) fn schema(value: &Value, order: &PropertyOrder, holder: &str) -> String {
    match value {
        Value::Object(keywords) => {
            object(keywords, &KEYWORD_ORDER, |keyword, inner| match (keyword, inner) {
                ("properties", Value::Object(named)) => {
                    let names = names(value, order, holder);
                    object(named, &names, |name, property| schema(property, order, name))
                }
                ("$defs", Value::Object(named)) => {
                    object::<&str>(named, &[], |name, defined| schema(defined, order, name))
                }
                _ => schema(inner, order, holder),
            })
        }
        Value::Array(items) => array(items, |item| schema(item, order, holder)),
        scalar => scalar.to_string(),
    }
}

/// Writes a value, with its keys in the order of the properties of `schema`.
pub(crate) fn instance(
    value: &Value,
    schema: &Value,
    order: &PropertyOrder,
    holder: &str,
) -> String {
    match value {
        Value::Object(fields) => object(fields, &names(schema, order, holder), |name, field| {
            instance(field, &schema["properties"][name], order, name)
        }),
        Value::Array(items) => array(items, |item| instance(item, &schema["items"], order, holder)),
        scalar => scalar.to_string(),
    }
}

pub(crate) fn string(text: &str) -> String {
    Value::from(text).to_string()
}

/// The names of the properties in the order of their declaration. If that order is unknown, this
/// falls back on `required`, which usually has the same one.
fn names(schema: &Value, order: &PropertyOrder, holder: &str) -> Vec<String> {
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    match order.names(holder, schema) {
        Some(declared) => declared.into_owned(),
        None => required.map(str::to_owned).collect(),
    }
}

/// Writes the keys in `first` in that order, then the rest sorted.
fn object<S: AsRef<str>>(
    map: &Map<String, Value>,
    first: &[S],
    write: impl Fn(&str, &Value) -> String,
) -> String {
    let mut entries: Vec<_> = map.iter().collect();
    entries.sort_by_cached_key(|&(key, _)| {
        (first.iter().position(|known| known.as_ref() == key).unwrap_or(usize::MAX), key)
    });
    let entries = entries.iter().map(|(key, value)| string(key) + ": " + &write(key, value));
    format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
}

fn array(items: &[Value], write: impl Fn(&Value) -> String) -> String {
    format!("[{}]", items.iter().map(write).collect::<Vec<_>>().join(", "))
}
