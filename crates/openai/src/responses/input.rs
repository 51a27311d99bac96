//! The items of a request's `input`, as they are written.

use std::borrow::Cow;

use lariat_provider_core::{File, FileData, Warning};
use lariat_provider_http::backend::{image_type, left_out};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::encode::{media_type, pdf_name, quoted, url};
use crate::rules::Pdf;
use crate::target::Target;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Item<'a> {
    Message {
        role: &'static str,
        content: Vec<Part<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'static str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a str>,
    },
    Reasoning {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        summary: Vec<Part<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        content: Vec<Part<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        encrypted_content: Option<&'a str>,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        call_id: Cow<'a, str>,
        name: Cow<'a, str>,
        #[serde(serialize_with = "quoted")]
        arguments: &'a Value,
        #[serde(skip_serializing_if = "Option::is_none")]
        namespace: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        caller: Option<&'a Value>,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        #[serde(serialize_with = "text_or_parts")]
        output: Vec<Part<'a>>,
    },
    McpApprovalRequest {
        id: &'a str,
        server_label: &'a str,
        name: &'a str,
        #[serde(serialize_with = "quoted")]
        arguments: &'a Value,
    },
    McpApprovalResponse {
        approval_request_id: &'a str,
        approve: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<&'a str>,
    },
    Compaction {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        encrypted_content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Part<'a> {
    InputText {
        text: Cow<'a, str>,
    },
    InputImage {
        #[serde(serialize_with = "url")]
        image_url: &'a File,
        detail: &'a str,
    },
    InputFile {
        filename: &'a str,
        #[serde(serialize_with = "url")]
        file_data: &'a File,
    },
    #[serde(rename = "input_file")]
    InputFileUrl {
        #[serde(serialize_with = "url")]
        file_url: &'a File,
    },
    OutputText {
        text: &'a str,
        /// Some servers require the field.
        annotations: [(); 0],
    },
    SummaryText {
        text: &'a str,
    },
    ReasoningText {
        text: &'a str,
    },
}

impl<'a> Item<'a> {
    pub(super) fn message(role: &'static str, content: Vec<Part<'a>>) -> Self {
        Self::Message { role, content, id: None, status: None, phase: None }
    }

    pub(super) fn role(&self) -> Option<&'static str> {
        match self {
            Self::Message { role, .. } => Some(role),
            _ => None,
        }
    }
}

impl<'a> Part<'a> {
    /// The part for `file`, or a warning if the model cannot take it.
    pub(super) fn of_file(
        file: &'a File,
        target: &Target,
        warnings: &mut Vec<Warning>,
    ) -> Option<Self> {
        if let Some(text) = file.to_prompt_text() {
            return Some(Self::InputText { text: text.into() });
        }
        let rules = &target.rules;
        let why = match (media_type(file), &file.data) {
            _ if image_type(file).is_some() && rules.takes_images => {
                let detail = file.provider_options.get_str(target.provider, "detail");
                return Some(Self::InputImage {
                    image_url: file,
                    detail: detail.unwrap_or("auto"),
                });
            }
            _ if image_type(file).is_some() => "this model takes no images",
            ("application/pdf", _) if rules.pdf == Pdf::Refused => "this server takes no PDFs",
            ("application/pdf", FileData::Base64(_)) => {
                return Some(Self::InputFile { filename: pdf_name(file), file_data: file });
            }
            ("application/pdf", _) => return Some(Self::InputFileUrl { file_url: file }),
            _ => "the API takes images, PDFs and the bytes of UTF-8 text",
        };
        left_out(warnings, &format!("file of type {}", file.media_type), why);
        None
    }
}

/// A result of text alone goes as a plain string, which is all that some servers take.
fn text_or_parts<S: Serializer>(parts: &[Part<'_>], serializer: S) -> Result<S::Ok, S::Error> {
    let texts = parts.iter().map(|part| match part {
        Part::InputText { text } => Some(&**text),
        _ => None,
    });
    match texts.collect::<Option<Vec<_>>>().as_deref() {
        Some([text]) => serializer.serialize_str(text),
        Some(texts) => serializer.serialize_str(&texts.join("\n\n")),
        None => serializer.collect_seq(parts),
    }
}
