use std::borrow::Cow;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::{Metadata, OrderedSchema, PropertyOrder};

/// A function that a model may call. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolSpec(Arc<Spec>);

#[derive(Clone, Debug)]
struct Spec {
    name: String,
    description: String,
    input_schema: Value,
    property_order: PropertyOrder,
    provider_options: Metadata,
}

/// Equality ignores the order of properties, as it does for JSON objects.
impl PartialEq for Spec {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
            && self.description == other.description
            && self.input_schema == other.input_schema
            && self.provider_options == other.provider_options
    }
}

impl ToolSpec {
    /// A function whose arguments follow the JSON Schema `input_schema`.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        input_schema: Value,
    ) -> Self {
        Self(Arc::new(Spec {
            name: name.into(),
            description: description.into(),
            input_schema,
            property_order: PropertyOrder::default(),
            provider_options: Metadata::new(),
        }))
    }

    /// The same function under another name.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).name = name.into();
        self
    }

    /// Sets options for particular providers.
    #[must_use]
    pub fn with_provider_options(mut self, options: Metadata) -> Self {
        Arc::make_mut(&mut self.0).provider_options = options;
        self
    }

    /// Sets the order in which the model should see the schema's properties.
    #[must_use]
    pub fn with_property_order(mut self, order: PropertyOrder) -> Self {
        Arc::make_mut(&mut self.0).property_order = order;
        self
    }

    /// The name that the model calls.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// What it does, for the model.
    pub fn description(&self) -> &str {
        &self.0.description
    }

    /// The JSON Schema of its arguments.
    pub fn input_schema(&self) -> &Value {
        &self.0.input_schema
    }

    /// The order in which the model should see the schema's properties.
    pub fn property_order(&self) -> &PropertyOrder {
        &self.0.property_order
    }

    /// Options for particular providers.
    pub fn provider_options(&self) -> &Metadata {
        &self.0.provider_options
    }
}

/// As V3's function tool, with the schema's properties in order.
impl Serialize for ToolSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(tag = "type", rename = "function", rename_all = "camelCase")]
        struct Function<'a> {
            name: &'a str,
            description: &'a str,
            input_schema: OrderedSchema<'a>,
            #[serde(skip_serializing_if = "Metadata::is_empty")]
            provider_options: &'a Metadata,
        }
        let function = Function {
            name: self.name(),
            description: self.description(),
            input_schema: self.property_order().apply(Cow::Borrowed(self.input_schema())),
            provider_options: self.provider_options(),
        };
        function.serialize(serializer)
    }
}

/// A tool that the provider runs itself, such as a web search. Each backend makes its own.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ProviderTool {
    /// `provider.tool`, such as `google.googleSearch`.
    pub id: String,
    /// The name that its calls carry.
    pub name: String,
    /// Its settings.
    pub args: Map<String, Value>,
}

impl ProviderTool {
    /// The tool `id`, with no settings.
    pub fn new(id: impl Into<String>, name: impl Into<String>) -> Self {
        Self { id: id.into(), name: name.into(), args: Map::new() }
    }

    /// Adds a setting.
    #[must_use]
    pub fn with_arg(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.args.insert(key.into(), value.into());
        self
    }
}

/// Whether the model may, must or must not call tools.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolChoice {
    /// The model decides.
    #[default]
    Auto,
    /// No calls.
    None,
    /// At least one call.
    Required,
    /// A call to the tool of this name.
    Tool(String),
}
