//! Writing the output schema with its properties in order.

use std::borrow::Cow;

use lariat_provider_core::{CallOptions, JsonFormat, OrderedSchema, PropertyOrder};
use serde_json::{Map, Value};

/// Wraps the `fields` of a request, so that the call's output schema is written in order wherever
/// it is among them. The result can be a flattened field of the body.
pub fn with_output_order(call: &CallOptions, fields: Map<String, Value>) -> OrderedSchema<'static> {
    let none = PropertyOrder::default();
    let order = call.response_format.as_ref().map_or(&none, |format| &format.property_order);
    order.apply(Cow::Owned(fields.into()))
}

/// An instruction that asks for JSON, for a model that cannot enforce `format`.
pub fn format_instruction(format: &JsonFormat) -> String {
    let ask = "Give your final answer as JSON alone, with no other text and no code fence.";
    match format.schema.as_deref() {
        Some(schema) => {
            let schema = format.property_order.apply(Cow::Borrowed(schema));
            format!("{ask} It must follow this JSON Schema: {schema}")
        }
        None => ask.to_owned(),
    }
}
