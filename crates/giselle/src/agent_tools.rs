//! Pairs up the calls and results of the tools that the agent runs itself.

use std::collections::{BTreeMap, HashMap};

use lariat_provider_core::{Message, PartWriter, ProviderToolResult, RawToolCall, Role};
use serde_json::json;

use crate::form::{EXECUTE_TOOL, SNAPSHOT_TOOL};
use crate::{PROVIDER, wire};

/// The metadata key that marks a placeholder for a result that never came. Its value is the call's
/// id on the wire.
const MISSING: &str = "missingResultOf";

#[derive(Default)]
pub(crate) struct AgentTools {
    /// Calls with no result yet, by the order in which they came.
    open: BTreeMap<usize, (String, OpenCall)>,
    /// Where each wire id is in `open`.
    positions: HashMap<String, usize>,
    count: usize,
}

/// A call that has no result yet.
enum OpenCall {
    /// A call that has been written to the stream.
    Written { id: String, name: String },
    /// A call that got a placeholder result at an earlier pause. The real result may still come.
    Overdue { id: String, name: String },
    /// Gemini announces a form tool under another id before the server asks the client for it.
    /// It is held back so that the two make one call, and written only if no request follows.
    Announced(RawToolCall),
}

impl AgentTools {
    /// Rebuilds the open calls of the paused run at the end of `prompt`.
    pub(crate) fn resumed(prompt: &[Message]) -> Self {
        let mut tools = Self::default();
        let run = prompt.iter().rev().take_while(|message| message.role() != Role::User);
        for result in run.flat_map(Message::tool_results) {
            if let Some(wire_id) = result.provider_options.get_str(PROVIDER, MISSING) {
                let (id, name) = (result.tool_call_id.clone(), result.tool_name.clone());
                tools.insert(wire_id.to_owned(), OpenCall::Overdue { id, name });
            }
        }
        tools
    }

    pub(crate) fn call(&mut self, event: wire::ToolUse, out: &mut PartWriter) {
        let name = event.tool_name;
        let mut call = RawToolCall::new(&event.tool_id, &name, event.parameters.to_string());
        (call.provider_executed, call.dynamic) = (true, true);
        let open = match name.ends_with(SNAPSHOT_TOOL) || name.ends_with(EXECUTE_TOOL) {
            true => OpenCall::Announced(call),
            false => OpenCall::Written { id: out.tool_call(call), name },
        };
        self.insert(event.tool_id, open);
    }

    /// Writes the result of an open call. A result with an unknown id is ignored: it belongs to a
    /// form tool, and only repeats what the client sent.
    pub(crate) fn result(&mut self, event: wire::ToolResult, out: &mut PartWriter) {
        let position = self.positions.remove(&event.tool_id);
        let Some((_, open)) = position.and_then(|position| self.open.remove(&position)) else {
            return;
        };
        let mut result = open.into_result(out);
        result.is_error = event.status.as_deref() == Some("error");
        result.result = match event.error {
            Some(error) => json!({ "error": error, "output": event.output }),
            None => event.output.unwrap_or_else(|| "".into()),
        };
        out.tool_result(result);
    }

    /// Writes a placeholder result for each open call, so that the conversation never has a call
    /// without a result.
    pub(crate) fn close(&mut self, paused: bool, out: &mut PartWriter) {
        for (wire_id, open) in std::mem::take(&mut self.open).into_values() {
            match open {
                OpenCall::Overdue { .. } => continue,
                OpenCall::Announced(_) if paused => continue,
                _ => {}
            }
            let mut result = open.into_result(out);
            result.is_error = true;
            result.result = "Giselle reported no result for this call; it may have run.".into();
            result.provider_metadata.insert(PROVIDER, MISSING, wire_id);
            out.tool_result(result);
        }
    }

    fn insert(&mut self, wire_id: String, open: OpenCall) {
        self.count += 1;
        self.positions.insert(wire_id.clone(), self.count);
        self.open.insert(self.count, (wire_id, open));
    }
}

impl OpenCall {
    /// An empty result for the call, which is written first if it was held back.
    fn into_result(self, out: &mut PartWriter) -> ProviderToolResult {
        let (name, id) = match self {
            Self::Written { id, name } | Self::Overdue { id, name } => (name, id),
            Self::Announced(call) => (call.tool_name.clone(), out.tool_call(call)),
        };
        let mut result = ProviderToolResult::new(id, name, json!(null));
        result.dynamic = true;
        result
    }
}
