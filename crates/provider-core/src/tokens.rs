//! Rough token counts, for when no provider has counted.

use serde_json::Value;

use crate::{CallOptions, Content, File, FileData, Message, ToolOutput};

pub const BYTES_PER_TOKEN: usize = 4;
/// About what the large providers charge for one image, or for one page of a document.
const PER_IMAGE: u64 = 1500;
/// The role and the separators of a message or a call.
const FRAMING: u64 = 4;

pub fn of_bytes(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

pub fn of_request(call: &CallOptions) -> u64 {
    let tools = call.tools.iter().map(|tool| {
        FRAMING
            + of_bytes(tool.name().len() + tool.description().len() + json_len(tool.input_schema()))
    });
    call.prompt.iter().map(of_message).chain(tools).sum()
}

pub fn of_message(message: &Message) -> u64 {
    FRAMING + message.content().iter().map(of_content).sum::<u64>()
}

pub fn of_content(content: &Content) -> u64 {
    match content {
        Content::Text(piece) | Content::Reasoning(piece) => of_bytes(piece.text.len()),
        Content::File(file) => of_file(file),
        Content::ToolCall(call) => {
            FRAMING
                + of_bytes(call.tool_call_id.len() + call.tool_name.len() + json_len(&call.input))
        }
        Content::ToolResult(result) => {
            let text = match &result.output {
                ToolOutput::Json { value, .. } | ToolOutput::ErrorJson { value, .. } => {
                    json_len(value)
                }
                other => other.to_text().len(),
            };
            FRAMING
                + of_bytes(result.tool_call_id.len() + text)
                + result.output.media().map(of_file).sum::<u64>()
        }
        _ => FRAMING,
    }
}

pub fn of_json(value: &Value) -> u64 {
    of_bytes(json_len(value))
}

fn of_file(file: &File) -> u64 {
    const BYTES_PER_PAGE: usize = 100_000;
    match &file.data {
        FileData::Base64(data) if file.media_type.starts_with("text/") => {
            of_bytes(data.len() / 4 * 3)
        }
        FileData::Base64(data) if !file.media_type.starts_with("image") => {
            PER_IMAGE * data.len().div_ceil(BYTES_PER_PAGE) as u64
        }
        _ => PER_IMAGE,
    }
}

/// The length of a value as JSON text, near enough, without writing it.
fn json_len(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => 2 + items.iter().map(|item| json_len(item) + 1).sum::<usize>(),
        Value::Object(fields) => {
            2 + fields.iter().map(|(key, item)| key.len() + 4 + json_len(item)).sum::<usize>()
        }
        _ => 5,
    }
}
