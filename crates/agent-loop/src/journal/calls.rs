//! The calls of the latest step, until each has its result.

use lariat_provider_core::{FinishReason, ToolCall, ToolContent, ToolResult};
use lariat_tools::Call;
use lariat_tools::table::{Gate, Row, Table};

use super::entry::FinishedStep;
use crate::{Message, RunRecord, ToolOutput};

#[derive(Clone, Debug)]
pub(crate) struct OpenCalls {
    pub(crate) table: Table,
    pub(crate) offered: Option<Vec<String>>,
    /// How many messages and artifacts the run had before the results of these calls.
    messages_before: usize,
    artifacts_before: usize,
}

/// The calls of a step that was cut short must not start.
pub(crate) fn gate_after(finish: &FinishReason) -> Gate {
    if finish.unified.is_cut() { Gate::Halted } else { Gate::Sealed }
}

impl OpenCalls {
    pub(super) fn of(step: &FinishedStep, run: &RunRecord) -> Option<Self> {
        let call = |call: &ToolCall| match step
            .malformed
            .iter()
            .find(|raw| raw.tool_call_id == call.tool_call_id)
        {
            Some(raw) => raw.into(),
            None => Call::new(&call.tool_call_id, &call.tool_name, call.input.clone()),
        };
        let calls: Vec<Call> = step.message.tool_calls().map(call).collect();
        (!calls.is_empty()).then(|| Self {
            table: Table::stored(calls, gate_after(&step.finish_reason)),
            offered: step.offered.clone(),
            messages_before: run.messages.len(),
            artifacts_before: run.artifacts.len(),
        })
    }

    /// Puts the results so far into `run`, in the order of the calls.
    pub(super) fn publish(&self, run: &mut RunRecord) {
        let results = Message::tool(self.table.rows().filter_map(result));
        run.messages.truncate(self.messages_before);
        if !results.content().is_empty() {
            run.messages.push(results);
        }
        run.artifacts.truncate(self.artifacts_before);
        let replies = self.table.rows().filter_map(|row| row.reply);
        run.artifacts.extend(replies.flat_map(|reply| reply.artifacts.iter().cloned()));
    }
}

/// The model's own message stays as it wrote it, since providers sign it. So if a person changed
/// the arguments, the result says so.
fn result(row: Row<'_>) -> Option<ToolResult> {
    let output = &row.reply?.output;
    let note =
        row.modified_input.map(|input| format!("The user changed the arguments to {input}."));
    let output = match (note, output) {
        (None, _) | (_, ToolOutput::ExecutionDenied { .. }) => output.clone(),
        (Some(note), _) if output.is_error() => {
            ToolOutput::error_text(format!("{note}\n{}", output.to_text()))
        }
        (Some(note), ToolOutput::Content { value, .. }) => ToolOutput::content(
            [ToolContent::text(note)].into_iter().chain(value.iter().cloned()).collect(),
        ),
        (Some(note), _) => ToolOutput::text(format!("{note}\n{}", output.to_text())),
    };
    Some(ToolResult::new(row.id, row.name, output))
}
