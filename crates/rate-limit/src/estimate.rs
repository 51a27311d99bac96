//! A rough count of a call's tokens, for before the provider has counted them.

use lariat_provider_core::{CallOptions, Content, File, FileData, ToolSpec, Usage};
use serde_json::Value;

const BYTES_PER_TOKEN: usize = 4;
/// About what the large providers charge for one image, or for one page of a document.
const TOKENS_PER_PAGE: u64 = 1500;
const BASE64_BYTES_PER_PAGE: usize = 100_000;
/// The role and the separators of a message.
const TOKENS_PER_MESSAGE: u64 = 4;

#[derive(Clone, Copy, Default)]
pub(crate) struct Estimate {
    input: u64,
    output: u64,
}

impl Estimate {
    pub(crate) fn of(call: &CallOptions) -> Self {
        let messages = call.prompt.iter().map(|message| {
            TOKENS_PER_MESSAGE + message.content().iter().map(of_content).sum::<u64>()
        });
        let tools = call.tools.iter().map(of_tool);
        let schema = call.response_format.as_ref().and_then(|format| format.schema.as_deref());
        Self {
            input: messages.chain(tools).sum::<u64>() + schema.map_or(0, of_json),
            output: call.max_output_tokens.map_or(0, u64::from),
        }
    }

    pub(crate) fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }

    /// This estimate, with each count that the provider reported in place of its own.
    pub(crate) fn corrected_by(self, usage: &Usage) -> Self {
        Self {
            input: usage.input_tokens.total.unwrap_or(self.input),
            output: usage.output_tokens.total.unwrap_or(self.output),
        }
    }
}

fn of_content(content: &Content) -> u64 {
    match content {
        Content::Text(piece) | Content::Reasoning(piece) => of_bytes(piece.text.len()),
        Content::File(file) => of_file(file),
        Content::ToolCall(call) => of_bytes(call.tool_name.len()) + of_json(&call.input),
        Content::ToolResult(result) => {
            of_bytes(result.output.to_text().len())
                + result.output.media().map(of_file).sum::<u64>()
        }
        _ => 0,
    }
}

fn of_tool(tool: &ToolSpec) -> u64 {
    of_bytes(tool.name().len() + tool.description().len()) + of_json(tool.input_schema())
}

fn of_file(file: &File) -> u64 {
    match &file.data {
        FileData::Base64(data) if file.media_type.starts_with("text/") => {
            of_bytes(data.len() / 4 * 3)
        }
        FileData::Base64(data) if !file.is_image() => {
            TOKENS_PER_PAGE * data.len().div_ceil(BASE64_BYTES_PER_PAGE) as u64
        }
        _ => TOKENS_PER_PAGE,
    }
}

fn of_json(value: &Value) -> u64 {
    of_bytes(value.to_string().len())
}

fn of_bytes(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}
