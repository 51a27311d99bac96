//! The schema of a typed run, and the check of an answer against it.

use std::borrow::Cow;

use lariat_provider_core::{JsonFormat, PropertyOrder};
use lariat_tools::Schema;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Error;

/// The type that a run must end in, with the type erased.
#[derive(Clone)]
pub(crate) struct Output {
    pub(crate) format: JsonFormat,
    pub(crate) instruction: String,
    schema: Schema,
    pub(crate) wrapped: bool,
    deserializes: fn(Value) -> Result<(), serde_json::Error>,
}

// Providers want an object at the root of an output's schema.
#[derive(Deserialize, JsonSchema)]
struct Wrapped<T> {
    value: T,
}

impl Output {
    pub(crate) fn of<T: DeserializeOwned + JsonSchema>() -> Result<Self, Error> {
        let plain = Schema::json_of::<T>();
        let wrapped = plain["type"] != "object";
        let schema = if wrapped { Schema::json_of::<Wrapped<T>>() } else { plain };
        let order = match wrapped {
            true => Schema::order_of::<Wrapped<T>>(&schema),
            false => Schema::order_of::<T>(&schema),
        };
        Ok(Self {
            instruction: format!(
                "Give your final answer as one JSON object, and nothing else, that follows this JSON Schema:\n{}\nWrite the values themselves, not the schema, in this form: {}",
                order.apply(Cow::Borrowed(&schema)),
                outline(&schema, &order)
            ),
            schema: Schema::compile(&schema)?,
            format: JsonFormat::new(schema).with_property_order(order),
            wrapped,
            deserializes: if wrapped {
                |json| convert::<T>(json, true).map(drop)
            } else {
                |json| convert::<T>(json, false).map(drop)
            },
        })
    }

    pub(crate) fn check(&self, text: &str) -> Result<(), String> {
        let json = find_json(text)?;
        self.schema.check(&json)?;
        (self.deserializes)(json).map_err(|cause| cause.to_string())
    }
}

/// An outline of the answer, such as `{"code": <integer>}`. Without it, a small model often answers
/// with the schema itself.
fn outline(schema: &Value, order: &PropertyOrder) -> String {
    let field = |name: &String| {
        format!(
            "{}: <{}>",
            Value::from(name.as_str()),
            schema["properties"][name]["type"].as_str().unwrap_or("value")
        )
    };
    let fields: Vec<_> = order.names("", schema).unwrap_or_default().iter().map(field).collect();
    format!("{{{}}}", if fields.is_empty() { "…".to_owned() } else { fields.join(", ") })
}

/// Extracts the JSON object from an answer. A model without constrained output often puts prose or
/// a code fence around it.
pub(crate) fn find_json(text: &str) -> Result<Value, String> {
    let object = text.find('{').zip(text.rfind('}')).and_then(|(start, end)| text.get(start..=end));
    serde_json::from_str(object.ok_or("it holds no JSON object")?)
        .map_err(|cause| format!("it is not valid JSON ({cause})"))
}

pub(crate) fn convert<T: DeserializeOwned>(
    json: Value,
    wrapped: bool,
) -> Result<T, serde_json::Error> {
    match wrapped {
        true => serde_json::from_value(json).map(|Wrapped { value }| value),
        false => serde_json::from_value(json),
    }
}
