//! Keeps a request's strict schemas within the limits of Claude's grammar compiler.

use lariat_provider_http::backend::SchemaProfile;
use lariat_provider_http::schema::for_each_child;
use serde_json::Value;

// These three hold for the strict tools and the output schema of a request together.
const MAX_TOOLS: usize = 20;
const MAX_OPTIONAL: usize = 24;
const MAX_UNIONS: usize = 16;
/// The AI SDK reports that an output schema with more optional properties fails to compile,
/// although the documented limit is higher.
const MAX_OPTIONAL_IN_OUTPUT: usize = 12;

/// How much of the limits the request's strict schemas have used so far.
#[derive(Clone, Copy, Default)]
pub(crate) struct StrictBudget {
    tools: usize,
    optional: usize,
    /// Properties of a union type.
    unions: usize,
}

impl StrictBudget {
    /// Returns the strict form of a tool's schema and counts it against the limits. It is `None` if
    /// the schema has no strict form or would exceed a limit.
    pub(crate) fn admit_tool(&mut self, schema: &Value) -> Option<Value> {
        self.admit(schema, 1, MAX_OPTIONAL)
    }

    /// Like [`admit_tool`](Self::admit_tool), for the schema of the answer.
    pub(crate) fn admit_output(&mut self, schema: &Value) -> Option<Value> {
        self.admit(schema, 0, MAX_OPTIONAL_IN_OUTPUT)
    }

    fn admit(&mut self, schema: &Value, tools: usize, max_own_optional: usize) -> Option<Value> {
        let mut schema = SchemaProfile::ANTHROPIC_STRICT.rewrite(schema)?.schema.into_owned();
        let mut total = Self { tools: self.tools + tools, ..*self };
        total.count(&mut schema);
        let fits = total.tools <= MAX_TOOLS
            && total.optional <= MAX_OPTIONAL.min(self.optional + max_own_optional)
            && total.unions <= MAX_UNIONS;
        fits.then(|| {
            *self = total;
            schema
        })
    }

    fn count(&mut self, schema: &mut Value) {
        let required = schema["required"].as_array().map_or(0, Vec::len);
        if let Some(named) = schema["properties"].as_object() {
            let is_union = |one: &&Value| one["type"].is_array() || one["anyOf"].is_array();
            self.optional += named.len().saturating_sub(required);
            self.unions += named.values().filter(is_union).count();
        }
        if let Value::Object(object) = schema {
            for_each_child(object, |child| self.count(child));
        }
    }
}
