//! The tool with which an agent waits on a durable timer.

use std::time::Duration;

use lariat_agent_loop::provider_core::ToolSpec;
use lariat_agent_loop::{Pending, Tool};
use serde_json::json;

const NAMESPACE: &str = "lariat";
const FULL_NAME: &str = "lariat__sleep";

/// A tool, `lariat__sleep`, with which the model waits for up to `longest`. The run is suspended
/// meanwhile and holds no worker. A steering message ends the wait early, except in a sub-agent.
///
/// Only a [`Worker`](crate::Worker) answers it. Anywhere else it is an ordinary client tool.
pub fn sleep_tool(longest: Duration) -> Tool {
    let seconds = json!({
        "type": "integer",
        "minimum": 0,
        "maximum": longest.as_secs(),
        "description": "How long to wait. An hour is 3600, and a day is 86400.",
    });
    let schema =
        json!({"type": "object", "properties": {"seconds": seconds}, "required": ["seconds"]});
    let description = "Wait before you go on. Waiting costs nothing, however long it is.";
    Tool::client(ToolSpec::new("sleep", description, schema)).in_namespace(NAMESPACE).read_only()
}

/// How long a call asks to sleep. `None` for any other tool, and for a sleep that still needs
/// approval.
pub(crate) fn length(pending: &Pending) -> Option<Duration> {
    // JSON Schema counts 60.0 as an integer.
    let seconds = pending.input["seconds"].as_f64().unwrap_or_default();
    (pending.tool_name == FULL_NAME && pending.approval.is_none())
        .then(|| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

pub(crate) fn is_sleep(pending: &Pending) -> bool {
    length(pending).is_some()
}
