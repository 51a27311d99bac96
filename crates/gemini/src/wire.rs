//! What Gemini sends. Any field can be missing. What only a few events need stays unparsed.

use lariat_provider_http::backend::count;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Chunk<'a> {
    #[serde(borrow)]
    pub(crate) candidates: Option<Vec<Candidate<'a>>>,
    pub(crate) prompt_feedback: Option<Value>,
    pub(crate) usage_metadata: Option<&'a RawValue>,
    pub(crate) model_version: Option<&'a RawValue>,
    pub(crate) response_id: Option<&'a RawValue>,
    pub(crate) error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Candidate<'a> {
    #[serde(borrow)]
    pub(crate) content: Option<Content<'a>>,
    pub(crate) finish_reason: Option<String>,
    pub(crate) continuation_token: Option<String>,
    pub(crate) finish_message: Option<String>,
    pub(crate) safety_ratings: Option<&'a RawValue>,
    pub(crate) grounding_metadata: Option<Map<String, Value>>,
    pub(crate) citation_metadata: Option<Map<String, Value>>,
    pub(crate) url_context_metadata: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
pub(crate) struct Content<'a> {
    #[serde(borrow)]
    pub(crate) parts: Option<Vec<Part<'a>>>,
}

/// The rare kinds are boxed, so that a list of text parts is a small allocation.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Part<'a> {
    pub(crate) text: Option<String>,
    pub(crate) thought: Option<bool>,
    pub(crate) thought_signature: Option<String>,
    #[serde(borrow)]
    pub(crate) function_call: Option<Box<FunctionCall<'a>>>,
    pub(crate) inline_data: Option<Box<Blob>>,
    pub(crate) file_data: Option<Box<Value>>,
    pub(crate) executable_code: Option<Box<Value>>,
    pub(crate) code_execution_result: Option<Box<Value>>,
    pub(crate) tool_call: Option<Box<Value>>,
    pub(crate) tool_response: Option<Box<Value>>,
}

impl Part<'_> {
    /// Whether it holds nothing but text, which may be empty, and a signature.
    pub(crate) fn is_text(&self) -> bool {
        self.function_call.is_none()
            && self.inline_data.is_none()
            && self.file_data.is_none()
            && self.executable_code.is_none()
            && self.code_execution_result.is_none()
            && self.tool_call.is_none()
            && self.tool_response.is_none()
    }
}

#[derive(Deserialize)]
pub(crate) struct FunctionCall<'a> {
    pub(crate) id: Option<String>,
    pub(crate) name: String,
    #[serde(borrow)]
    pub(crate) args: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Blob {
    pub(crate) mime_type: Option<String>,
    pub(crate) data: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Counts {
    #[serde(rename = "promptTokenCount", deserialize_with = "count")]
    pub(crate) prompt: Option<u64>,
    #[serde(rename = "cachedContentTokenCount", deserialize_with = "count")]
    pub(crate) cached: Option<u64>,
    #[serde(rename = "toolUsePromptTokenCount", deserialize_with = "count")]
    pub(crate) tool_use: Option<u64>,
    #[serde(rename = "candidatesTokenCount", deserialize_with = "count")]
    pub(crate) candidates: Option<u64>,
    #[serde(rename = "thoughtsTokenCount", deserialize_with = "count")]
    pub(crate) thoughts: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Page {
    pub(crate) models: Option<Vec<Model>>,
    pub(crate) next_page_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Model {
    pub(crate) name: String,
    pub(crate) display_name: Option<String>,
    pub(crate) input_token_limit: Option<u64>,
    pub(crate) output_token_limit: Option<u64>,
    supported_generation_methods: Option<Vec<String>>,
}

impl Model {
    /// Embedding and live models are in the same list. Some gateways do not say which is which.
    pub(crate) fn can_chat(&self) -> bool {
        let methods = self.supported_generation_methods.as_ref();
        methods.is_none_or(|methods| methods.iter().any(|method| method == "generateContent"))
    }
}
