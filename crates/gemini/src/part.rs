//! One piece of a message as a part of a request, borrowed from the message.

use std::borrow::Cow;

use lariat_provider_core::{File, FileData, Metadata, ToolCall, ToolOutput, ToolResult};
use lariat_provider_http::adapter::ANY_IMAGE;
use lariat_provider_http::backend::image_type;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::{GOOGLE, NAMES, key};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Part<'a> {
    #[serde(flatten)]
    pub(crate) data: Data<'a>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) thought: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) thought_signature: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Data<'a> {
    Text(Cow<'a, str>),
    #[serde(rename = "inlineData")]
    Inline {
        mime_type: &'a str,
        data: &'a str,
    },
    #[serde(rename = "fileData")]
    Link {
        #[serde(skip_serializing_if = "Option::is_none")]
        mime_type: Option<&'a str>,
        file_uri: &'a str,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        name: Cow<'a, str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        args: Option<&'a Map<String, Value>>,
    },
    FunctionResponse {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        name: Cow<'a, str>,
        response: Outcome<'a>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        parts: Vec<Data<'a>>,
    },
    ExecutableCode(&'a Value),
    CodeExecutionResult(&'a Value),
    ToolCall {
        #[serde(flatten)]
        of: ServerTool<'a>,
        args: &'a Value,
    },
    ToolResponse {
        #[serde(flatten)]
        of: ServerTool<'a>,
        response: &'a Value,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ServerTool<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_type: Option<&'a str>,
}

/// A function's output, wrapped in `result` or `error`. Gemini requires an object, and would read
/// an `error` key in unwrapped output as a failure.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Outcome<'a> {
    Result(Payload<'a>),
    Error(Payload<'a>),
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Payload<'a> {
    Text(Cow<'a, str>),
    Json(&'a Value),
}

impl<'a> Data<'a> {
    pub(crate) fn into_part(self) -> Part<'a> {
        Part { data: self, thought: false, thought_signature: None }
    }

    /// Makes a part with the thought flag and the signature that it had when the model wrote it.
    pub(crate) fn with_metadata(self, metadata: &'a Metadata) -> Part<'a> {
        Part {
            data: self,
            thought: metadata.get(GOOGLE, key::THOUGHT).is_some_and(|thought| thought == true),
            thought_signature: metadata.get_str(GOOGLE, key::SIGNATURE),
        }
    }

    /// Converts a file. A text file is sent as a text part, since the API refuses many textual
    /// media types, such as JSON's.
    pub(crate) fn file(file: &'a File) -> Option<Self> {
        // A label that says only "some image" is no media type that the API knows.
        let mime_type = Some(image_type(file).unwrap_or(&file.media_type))
            .filter(|label| ![ANY_IMAGE, "image"].contains(label));
        match (&file.data, file.to_prompt_text()) {
            (_, Some(text)) => Some(Self::Text(text.into())),
            (FileData::Base64(data), _) => Some(Self::Inline { mime_type: mime_type?, data }),
            (FileData::Url(file_uri), _) => Some(Self::Link { mime_type, file_uri }),
            _ => None,
        }
    }

    pub(crate) fn call(call: &'a ToolCall) -> Self {
        let name = NAMES.legal(&call.tool_name);
        Self::FunctionCall { id: gemini_call_id(call), name, args: call.input.as_object() }
    }

    pub(crate) fn response(call: &'a ToolCall, output: &'a ToolOutput, parts: Vec<Self>) -> Self {
        let payload = match output {
            // Gemini reads a `$ref` as a pointer to attached media, so such data goes as text.
            ToolOutput::Json { value, .. } | ToolOutput::ErrorJson { value, .. }
                if !has_reference(value) =>
            {
                Payload::Json(value)
            }
            _ => Payload::Text(output.to_text()),
        };
        let wrap = if output.is_error() { Outcome::Error } else { Outcome::Result };
        let name = NAMES.legal(&call.tool_name);
        Self::FunctionResponse { id: gemini_call_id(call), name, response: wrap(payload), parts }
    }

    /// Leaves the id off a function's call or response.
    pub(crate) fn drop_function_id(&mut self) {
        if let Self::FunctionCall { id, .. } | Self::FunctionResponse { id, .. } = self {
            *id = None;
        }
    }

    /// A call that Google ran, as it was sent. `None` if another provider ran it.
    pub(crate) fn server_call(call: &'a ToolCall) -> Option<Self> {
        let metadata = &call.provider_options;
        match metadata.get_str(GOOGLE, key::PART)? {
            "executableCode" => Some(Self::ExecutableCode(&call.input)),
            "toolCall" => Some(Self::ToolCall { of: ServerTool::of(metadata), args: &call.input }),
            _ => None,
        }
    }

    /// Like [`server_call`](Self::server_call), for its result.
    pub(crate) fn server_result(result: &'a ToolResult) -> Option<Self> {
        let metadata = &result.provider_options;
        let (ToolOutput::Json { value, .. } | ToolOutput::ErrorJson { value, .. }) = &result.output
        else {
            return None;
        };
        match metadata.get_str(GOOGLE, key::PART)? {
            "codeExecutionResult" => Some(Self::CodeExecutionResult(value)),
            "toolResponse" => {
                Some(Self::ToolResponse { of: ServerTool::of(metadata), response: value })
            }
            _ => None,
        }
    }

    /// Whether this is one of the parts that only Gemini 3 and later know.
    pub(crate) fn is_server_call(&self) -> bool {
        matches!(self, Self::ToolCall { .. } | Self::ToolResponse { .. })
    }
}

impl<'a> ServerTool<'a> {
    fn of(metadata: &'a Metadata) -> Self {
        let get = |key| metadata.get_str(GOOGLE, key);
        Self { id: get(key::ID), tool_type: get(key::TOOL_TYPE) }
    }
}

/// The id that Gemini gave the call, if any. Other ids are not sent, since some endpoints refuse
/// the field.
fn gemini_call_id(call: &ToolCall) -> Option<&str> {
    call.provider_options.get_str(GOOGLE, key::ID)
}

fn has_reference(value: &Value) -> bool {
    match value {
        Value::Object(object) => object.contains_key("$ref") || object.values().any(has_reference),
        Value::Array(items) => items.iter().any(has_reference),
        _ => false,
    }
}
