//! Finds the order in which a type declares its fields.
//!
//! `schemars` puts properties in a sorted map, but it lists the required ones as they are declared.
//! In the schema of what a type serialises to, optional fields are required too. That leaves out
//! only fields with `skip_serializing` or `skip_serializing_if`, and serde is asked about those.

use std::cell::LazyCell;

use lariat_provider_core::PropertyOrder;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::fields::FieldList;

pub(super) fn order<T: JsonSchema>(
    schema: &Value,
    field_lists: fn() -> Vec<FieldList>,
) -> PropertyOrder {
    let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let serialised = generator.into_root_schema_for::<T>();
    let mut annotated = schema.clone();
    annotate(&mut annotated, serialised.as_value(), &LazyCell::new(field_lists));
    PropertyOrder::of(&annotated)
}

/// Gives each object in `schema` a `propertyOrdering`. `output_schema` is the same location in the
/// schema of the type's serialised form.
fn annotate(schema: &mut Value, output_schema: &Value, field_lists: &LazyCell<Vec<FieldList>>) {
    let names = declared(schema, output_schema, field_lists);
    match schema {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                annotate(item, &output_schema[index], field_lists);
            }
        }
        Value::Object(keywords) => {
            for (keyword, value) in keywords.iter_mut() {
                match (keyword.as_str(), value) {
                    ("properties" | "$defs", Value::Object(named)) => {
                        for (name, inner) in named {
                            annotate(inner, &output_schema[keyword][name], field_lists);
                        }
                    }
                    (_, value) => annotate(value, &output_schema[keyword], field_lists),
                }
            }
            if let Some(names) = names {
                keywords.entry("propertyOrdering").or_insert(names);
            }
        }
        _ => {}
    }
}

/// The names of the properties of `schema` as they are declared, if it has properties.
fn declared(
    schema: &Value,
    output_schema: &Value,
    field_lists: &LazyCell<Vec<FieldList>>,
) -> Option<Value> {
    let properties = schema["properties"].as_object()?;
    let own = |names: &mut dyn Iterator<Item = &str>| -> Vec<&str> {
        names.filter_map(|name| Some(properties.get_key_value(name)?.0.as_str())).collect()
    };
    let required_by = |schema: &Value| {
        own(&mut schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str))
    };
    let (required, serialised) = (required_by(schema), required_by(output_schema));
    let mut names = if is_subsequence(&required, &serialised) { serialised } else { required };
    if names.len() < properties.len() {
        // A list has a field's aliases too, which `own` leaves out.
        let mut lists = field_lists.iter().map(|list| own(&mut list.iter().copied()));
        let fits =
            |list: &Vec<&str>| list.len() == properties.len() && is_subsequence(&names, list);
        names = lists.find(fits).unwrap_or(names);
    }
    let rest: Vec<_> = properties.keys().filter(|name| !names.contains(&name.as_str())).collect();
    Some(names.into_iter().chain(rest.into_iter().map(String::as_str)).collect())
}

fn is_subsequence(part: &[&str], whole: &[&str]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|name| rest.any(|next| next == name))
}
