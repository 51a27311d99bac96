//! What the server sends. Much of it is an agent program's stdout, forwarded unchecked.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Event {
    #[serde(rename = "relay.session")]
    RelaySession {
        token: Option<String>,
    },
    Sandbox,
    Stderr {
        content: Option<String>,
    },
    Init(Init),
    Message(Message),
    ToolUse(ToolUse),
    ToolResult(ToolResult),
    Error(Notice),
    Result(RunResult),
    SnapshotRequest(Pause),
    ExecuteRequest(Pause),
    Artifact {
        path: String,
        mime_type: Option<String>,
        label: Option<String>,
    },
    Snapshot {
        snapshot_id: Option<String>,
    },
    #[serde(other)]
    Unknown,
}

/// Any line that claims to be an event.
#[derive(Deserialize)]
pub(crate) struct Tagged {
    #[serde(rename = "type")]
    _kind: String,
}

#[derive(Deserialize)]
pub(crate) struct Init {
    pub(crate) session_id: Option<String>,
    pub(crate) model: Option<String>,
    #[serde(rename = "modelId")]
    pub(crate) model_id: Option<String>,
    pub(crate) timestamp: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Message {
    pub(crate) role: Option<String>,
    pub(crate) content: Option<String>,
    pub(crate) delta: Option<bool>,
    pub(crate) timestamp: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(crate) struct ToolUse {
    pub(crate) tool_name: String,
    #[serde(default)]
    pub(crate) tool_id: String,
    #[serde(default)]
    pub(crate) parameters: Value,
}

#[derive(Deserialize)]
pub(crate) struct ToolResult {
    #[serde(default)]
    pub(crate) tool_id: String,
    pub(crate) status: Option<String>,
    pub(crate) output: Option<Value>,
    pub(crate) error: Option<Value>,
}

#[derive(Deserialize)]
pub(crate) struct Notice {
    pub(crate) severity: Option<String>,
    pub(crate) message: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct RunResult {
    pub(crate) status: Option<String>,
    /// The token counts. They stay untyped, so that an odd one cannot fail the run.
    pub(crate) stats: Option<Value>,
}

/// A request for a client tool. Serialised, it is the call's input.
#[derive(Deserialize, Serialize)]
pub(crate) struct Pause {
    #[serde(rename = "requestId", skip_serializing)]
    pub(crate) request_id: String,
    #[serde(flatten)]
    input: Map<String, Value>,
}

#[derive(Deserialize)]
pub(crate) struct Authorized {
    pub(crate) ok: bool,
}
