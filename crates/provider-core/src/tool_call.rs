use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::nesting::{MAX_DEPTH, text_is_too_deep};
use crate::{Metadata, is_false};

/// A tool call as it comes off the wire, with its input still JSON text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RawToolCall {
    /// Unique in its response.
    pub tool_call_id: String,
    /// The tool's name.
    pub tool_name: String,
    /// The arguments as the model wrote them, which may not be valid JSON.
    pub input: String,
    /// The provider runs this tool, not the caller.
    #[serde(default, skip_serializing_if = "is_false")]
    pub provider_executed: bool,
    /// The tool was not among those declared in the request.
    #[serde(default, skip_serializing_if = "is_false")]
    pub dynamic: bool,
    /// The response ended inside the input. Such a call must not run.
    #[serde(default, skip_serializing_if = "is_false")]
    pub incomplete: bool,
    /// Provider-specific data to send back in later requests.
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    pub provider_metadata: Metadata,
}

impl RawToolCall {
    /// A call for the caller to run. Leave `id` empty for the
    /// [`PartWriter`](crate::PartWriter) to make one.
    pub fn new(id: impl Into<String>, name: impl Into<String>, input: impl Into<String>) -> Self {
        Self {
            tool_call_id: id.into(),
            tool_name: name.into(),
            input: input.into(),
            provider_executed: false,
            dynamic: false,
            incomplete: false,
            provider_metadata: Metadata::new(),
        }
    }

    /// Gives the call another id, and keeps the provider's for [`ToolCall::wire_id`].
    pub fn rename(&mut self, id: String) {
        let old = std::mem::replace(&mut self.tool_call_id, id);
        if !old.is_empty() && self.provider_metadata.get(LARIAT, WIRE_ID).is_none() {
            self.provider_metadata.insert(LARIAT, WIRE_ID, old);
        }
    }

    /// Parses the arguments. Providers write a call without arguments as empty text or `null`,
    /// which both give `{}`. Arguments that nest deeper than 100 levels are an error.
    pub fn parse_input(&self) -> Result<Value, serde_json::Error> {
        match self.input.trim() {
            "" | "null" if !self.incomplete => Ok(Map::new().into()),
            text if text_is_too_deep(text) => {
                Err(serde::de::Error::custom(format!("it nests deeper than {MAX_DEPTH}")))
            }
            text => serde_json::from_str(text),
        }
    }
}

const LARIAT: &str = "lariat";
const WIRE_ID: &str = "wireId";

/// A tool call in a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolCall {
    /// Links the call to its result.
    pub tool_call_id: String,
    /// The tool's name.
    pub tool_name: String,
    /// The arguments.
    pub input: Value,
    /// The provider ran this tool, not the caller.
    #[serde(default, skip_serializing_if = "is_false")]
    pub provider_executed: bool,
    /// Provider-specific data to send back in later requests.
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    pub provider_options: Metadata,
}

impl ToolCall {
    /// A call for the caller to run.
    pub fn new(id: impl Into<String>, name: impl Into<String>, input: Value) -> Self {
        Self {
            tool_call_id: id.into(),
            tool_name: name.into(),
            input,
            provider_executed: false,
            provider_options: Metadata::new(),
        }
    }

    /// The id that the provider gave, from before any renaming to make it unique.
    pub fn wire_id(&self) -> &str {
        let original = self.provider_options.get_str(LARIAT, WIRE_ID);
        original.unwrap_or(&self.tool_call_id)
    }
}

/// Input that is incomplete or is not a JSON object becomes `{}`, since no provider accepts it in a
/// later request.
impl From<&RawToolCall> for ToolCall {
    fn from(raw: &RawToolCall) -> Self {
        let input = raw.parse_input().ok().filter(|input| input.is_object() && !raw.incomplete);
        Self {
            tool_call_id: raw.tool_call_id.clone(),
            tool_name: raw.tool_name.clone(),
            input: input.unwrap_or_else(|| Map::new().into()),
            provider_executed: raw.provider_executed,
            provider_options: raw.provider_metadata.clone(),
        }
    }
}
