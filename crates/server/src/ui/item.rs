//! The chunks of the UI message stream, and the items in which a run hands them to its readers.
//!
//! Some clients refuse an extra key or a `null` for a missing value, so chunks have neither.

use axum::body::Bytes;
use lariat_agent_loop::provider_core::{File, FileData, Source};
use lariat_agent_loop::{Artifact, Pending, ToolOutput};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) const DONE: &str = "data: [DONE]\n\n";

/// A piece of a run's stream. Its server-sent events are encoded once and shared by all readers,
/// and its kind tells each reader's view how to treat them.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub(crate) kind: Kind,
    pub(crate) events: Bytes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Kind {
    StepStart,
    /// The step is stored, and can no longer be taken back.
    StepDone,
    /// The step is retracted. The events hold the error for a client that does not support
    /// `reset-step`.
    Retract,
    /// Opens a block. The string is the event that would close it.
    Opens(String),
    Closes,
    /// Introduces this call, unless the client has it already.
    Call(String),
    Content,
    /// Leaves nothing in the message.
    Transient,
    End,
}

impl Item {
    pub(crate) fn new(kind: Kind, chunks: &[Value]) -> Self {
        let mut events: String = chunks.iter().map(event).collect();
        if kind == Kind::End {
            events.push_str(DONE);
        }
        events.shrink_to_fit();
        Self { kind, events: events.into() }
    }
}

/// Encodes a chunk as a server-sent event. JSON escapes line ends, so no text can break out of its
/// event.
pub(crate) fn event(chunk: &Value) -> String {
    format!("data: {chunk}\n\n")
}

pub(crate) fn error(text: impl Into<String>) -> Value {
    json!({"type": "error", "errorText": text.into()})
}

/// The chunk for a call with its whole input. `by_server` keeps the client from running the call,
/// and from posting the message again once the call has ended.
pub(crate) fn call(id: &str, tool: &str, input: &Value, by_server: bool) -> Value {
    json!({
        "type": "tool-input-available",
        "toolCallId": id,
        "toolName": tool,
        "input": input,
        "providerExecuted": by_server,
    })
}

pub(crate) fn input_start(id: &str, name: &str, by_server: bool) -> Value {
    json!({"type": "tool-input-start", "toolCallId": id, "toolName": name, "providerExecuted": by_server})
}

pub(crate) fn input_delta(id: &str, delta: &str) -> Value {
    json!({"type": "tool-input-delta", "toolCallId": id, "inputTextDelta": delta})
}

pub(crate) fn approval_request(pending: &Pending) -> Value {
    json!({"type": "tool-approval-request", "approvalId": pending.id, "toolCallId": pending.tool_call_id})
}

pub(crate) fn output(id: &str, output: &ToolOutput) -> Value {
    let value = match output {
        _ if output.is_error() => {
            return json!({"type": "tool-output-error", "toolCallId": id, "errorText": output.to_text()});
        }
        ToolOutput::Json { value, .. } => value.clone(),
        ToolOutput::Content { value, .. } => json!(value),
        _ => output.to_text().into(),
    };
    with(json!({"type": "tool-output-available", "toolCallId": id}), "output", Some(value))
}

pub(crate) fn approval(pending: &Pending) -> Value {
    json!({"type": "data-approval", "id": pending.tool_call_id, "data": pending_json(pending)})
}

pub(crate) fn pending_json(pending: &Pending) -> Value {
    let json = json!({
        "approvalId": pending.id,
        "toolCallId": pending.tool_call_id,
        "toolName": pending.tool_name,
        "input": pending.input,
        "details": pending.approval,
    });
    let path = Some(pending.path.clone()).filter(|path| !path.is_empty());
    with(with(json, "path", path), "note", pending.note.as_deref())
}

pub(crate) fn artifact(position: usize, artifact: &Artifact) -> Value {
    json!({"type": "data-artifact", "id": format!("artifact-{position}"), "data": artifact})
}

pub(crate) fn file(file: &File) -> Value {
    let url = match &file.data {
        FileData::Base64(data) => format!("data:{};base64,{data}", file.media_type).into(),
        url => json!(url),
    };
    json!({"type": "file", "mediaType": file.media_type, "url": url})
}

pub(crate) fn source(source: &Source) -> Option<Value> {
    Some(match source {
        Source::Url { id, url, title, .. } => {
            let json = json!({"type": "source-url", "sourceId": id, "url": url});
            with(json, "title", title.as_deref())
        }
        Source::Document { id, media_type, title, filename, provider_metadata, .. } => {
            let json = json!({"type": "source-document", "sourceId": id, "mediaType": media_type, "title": title});
            // Send only the address of a file that a Giselle agent made. Other metadata stays on
            // the server, since it can quote private documents.
            let artifact = provider_metadata.get("giselle", "artifact");
            let metadata = artifact.map(|artifact| json!({"giselle": {"artifact": artifact}}));
            with(with(json, "filename", filename.as_deref()), "providerMetadata", metadata)
        }
        _ => return None,
    })
}

/// The object `json` with one more field, if there is a value for it.
pub(crate) fn with(mut json: Value, key: &str, value: Option<impl Into<Value>>) -> Value {
    if let (Value::Object(fields), Some(value)) = (&mut json, value) {
        fields.insert(key.to_owned(), value.into());
    }
    json
}
