use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::Metadata;

/// A function that a model may call. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolSpec(Arc<Spec>);

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename = "function", rename_all = "camelCase")]
struct Spec {
    name: String,
    description: String,
    input_schema: Value,
    #[serde(skip_serializing_if = "Metadata::is_empty")]
    provider_options: Metadata,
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

    /// Options for particular providers.
    pub fn provider_options(&self) -> &Metadata {
        &self.0.provider_options
    }
}

/// As V3's function tool.
impl Serialize for ToolSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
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
