//! The two tools that a Giselle agent asks its client to run, to read and fill a form.
//!
//! | Tool | Spec | Input | Output |
//! |---|---|---|---|
//! | `getFormSnapshot` | [`snapshot_spec`] | [`SnapshotInput`] | [`Snapshot`] |
//! | `executeFormActions` | [`execute_spec`] | [`ExecuteInput`] | [`Report`] |
//!
//! They are only called if the deployment has browser tools turned on.

use std::time::Duration;

use lariat_provider_core::ToolSpec;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// The name of the tool that reads the form.
pub const SNAPSHOT_TOOL: &str = "getFormSnapshot";

/// The name of the tool that changes the form.
pub const EXECUTE_TOOL: &str = "executeFormActions";

/// How long the server waits for a result. Each call carries it as `giselle.deadlineMs`.
pub(crate) const DEADLINE: Duration = Duration::from_secs(20);

pub(crate) fn is_form_tool(name: &str) -> bool {
    name == SNAPSHOT_TOOL || name == EXECUTE_TOOL
}

/// The spec of `getFormSnapshot`.
pub fn snapshot_spec() -> ToolSpec {
    let schema = json!({
        "type": "object",
        "properties": { "instruction": { "type": "string" }, "document": { "type": "string" } },
        "required": ["instruction"],
    });
    ToolSpec::new(SNAPSHOT_TOOL, "Lists the fields of the form and their values", schema)
}

/// The spec of `executeFormActions`.
pub fn execute_spec() -> ToolSpec {
    let text = json!({ "type": "string" });
    let action = json!({
        "type": "object",
        "properties": {
            "action": { "type": "string", "enum": ["fill", "select", "click"] },
            "fieldId": text,
            "value": text,
        },
        "required": ["action", "fieldId"],
    });
    let field = json!({
        "type": "object",
        "properties": {
            "fieldId": text,
            "selector": text,
            "kind": { "type": "string", "enum": ["text", "textarea", "select", "checkbox", "radio"] },
            "label": text,
            "required": { "type": "boolean" },
            "currentValue": { "type": ["string", "boolean"] },
            "name": text,
            "placeholder": text,
            "options": { "type": "array", "items": text },
        },
        "required": ["fieldId", "selector", "kind", "label", "required", "currentValue"],
    });
    let schema = json!({
        "type": "object",
        "properties": {
            "actions": { "type": "array", "items": action },
            "fields": { "type": "array", "items": field },
        },
        "required": ["actions", "fields"],
    });
    ToolSpec::new(EXECUTE_TOOL, "Fills, selects and clicks fields of the form", schema)
}

/// The input of `getFormSnapshot`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SnapshotInput {
    /// What the agent is looking for.
    pub instruction: String,
    /// A document that the agent is working from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub document: Option<String>,
}

/// The output of `getFormSnapshot`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// The form's fields.
    pub fields: Vec<Field>,
}

impl Snapshot {
    /// A form with these fields.
    pub fn new(fields: impl IntoIterator<Item = Field>) -> Self {
        Self { fields: fields.into_iter().collect() }
    }
}

/// One field of a form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Field {
    /// The id that actions name. Not empty.
    pub field_id: String,
    /// Where it is in the page. Not empty.
    pub selector: String,
    /// What sort of control it is.
    pub kind: FieldKind,
    /// What a person sees beside it. Not empty.
    pub label: String,
    /// Whether it must be filled.
    pub required: bool,
    /// What it holds.
    pub current_value: FieldValue,
    /// Its `name` attribute.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Its hint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placeholder: Option<String>,
    /// The values to choose from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
}

impl Field {
    /// An optional field that is empty or unchecked.
    pub fn new(
        id: impl Into<String>,
        selector: impl Into<String>,
        kind: FieldKind,
        label: impl Into<String>,
    ) -> Self {
        let current_value = match kind {
            FieldKind::Checkbox | FieldKind::Radio => FieldValue::Checked(false),
            _ => FieldValue::Text(String::new()),
        };
        Self {
            field_id: id.into(),
            selector: selector.into(),
            kind,
            label: label.into(),
            required: false,
            current_value,
            name: None,
            placeholder: None,
            options: Vec::new(),
        }
    }

    /// Sets the values to choose from.
    #[must_use]
    pub fn with_options(mut self, options: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options = options.into_iter().map(Into::into).collect();
        self
    }
}

/// What sort of control a [`Field`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FieldKind {
    /// One line of text.
    Text,
    /// Several lines of text.
    Textarea,
    /// A list to choose from.
    Select,
    /// A box to tick.
    Checkbox,
    /// One button of a group.
    Radio,
}

/// What a [`Field`] holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum FieldValue {
    /// Text, or the chosen option.
    Text(String),
    /// Whether it is ticked.
    Checked(bool),
}

/// The input of `executeFormActions`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExecuteInput {
    /// What to do, in order.
    pub actions: Vec<Action>,
    /// The form as the agent last saw it.
    pub fields: Vec<Field>,
}

/// One change to a form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "lowercase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Action {
    /// Types into a field.
    #[non_exhaustive]
    Fill {
        /// The field.
        field_id: String,
        /// The text.
        value: String,
    },
    /// Chooses an option.
    #[non_exhaustive]
    Select {
        /// The field.
        field_id: String,
        /// The option.
        value: String,
    },
    /// Clicks a field.
    #[non_exhaustive]
    Click {
        /// The field.
        field_id: String,
    },
}

impl Action {
    /// The field that it acts on.
    pub fn field_id(&self) -> &str {
        let (Self::Fill { field_id, .. }
        | Self::Select { field_id, .. }
        | Self::Click { field_id }) = self;
        field_id
    }
}

/// The output of `executeFormActions`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// How many actions were done.
    pub applied: usize,
    /// How many were not.
    #[serde(default)]
    pub skipped: usize,
    /// What went wrong, for the agent to read.
    #[serde(default)]
    pub warnings: Vec<String>,
}

impl Report {
    /// A report with no warnings.
    pub fn new(applied: usize, skipped: usize) -> Self {
        Self { applied, skipped, warnings: Vec::new() }
    }

    /// Adds a warning.
    #[must_use]
    pub fn with_warning(mut self, warning: impl Into<String>) -> Self {
        self.warnings.push(warning.into());
        self
    }
}
