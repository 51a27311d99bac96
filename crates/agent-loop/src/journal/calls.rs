//! The calls of the latest step, until each has its result.

use lariat_provider_core::{Content, FinishReason, Role, ToolCall, ToolContent, ToolResult};
use lariat_tools::Call;
use lariat_tools::table::{Row, StepStatus, Table};

use super::entry::{FinishedStep, ProviderApproval};
use crate::wording::CHANGE_NOTICE;
use crate::{Message, RunRecord, ToolOutput};

#[derive(Clone, Debug)]
pub(crate) struct OpenCalls {
    pub(crate) table: Table,
    pub(crate) offered: Option<Vec<String>>,
    provider_approvals: Vec<ProviderApproval>,
    /// How many messages and artifacts the run had before the results of these calls.
    messages_before: usize,
    artifacts_before: usize,
}

/// Whether a step's calls may start. They must not if its response was cut short.
pub(crate) fn step_status(finish: &FinishReason) -> StepStatus {
    if finish.unified.is_cut() { StepStatus::CutShort } else { StepStatus::Finished }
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
        let calls: Vec<Call> =
            step.message.tool_calls().map(call).chain(provider_calls(step)).collect();
        (!calls.is_empty()).then(|| Self {
            table: Table::stored(calls, step_status(&step.finish_reason)),
            offered: step.offered.clone(),
            provider_approvals: step.provider_approvals.clone(),
            messages_before: run.messages.len(),
            artifacts_before: run.artifacts.len(),
        })
    }

    /// Puts the results so far into `run`, in the order of the calls.
    pub(super) fn publish(&self, run: &mut RunRecord) {
        let results =
            Message::new(Role::Tool, self.table.rows().filter_map(|row| self.content(row)));
        run.messages.truncate(self.messages_before);
        if !results.content().is_empty() {
            run.messages.push(results);
        }
        run.artifacts.truncate(self.artifacts_before);
        let replies = self.table.rows().filter_map(|row| row.reply);
        run.artifacts.extend(replies.flat_map(|reply| reply.artifacts.iter().cloned()));
    }

    /// What the model is sent for a finished call: an approval response if the provider runs the
    /// tool, and otherwise the tool's result.
    fn content(&self, row: Row<'_>) -> Option<Content> {
        let Some(asked) = self.provider_approvals.iter().find(|asked| asked.tool_call_id == row.id)
        else {
            return result(row).map(Content::from);
        };
        let output = &row.reply?.output;
        let reason = match output {
            ToolOutput::ExecutionDenied { reason, .. } => reason.clone(),
            _ => output.is_error().then(|| output.to_text().into_owned()),
        };
        Some(Content::approval_response(&asked.approval_id, !output.is_error(), reason))
    }
}

/// The calls of a step that the provider runs once they are approved.
pub(crate) fn provider_calls(step: &FinishedStep) -> impl Iterator<Item = Call> {
    let is_asked = |call: &ToolCall| {
        step.provider_approvals.iter().any(|asked| asked.tool_call_id == call.tool_call_id)
    };
    step.message.content().iter().filter_map(move |content| match content {
        Content::ToolCall(call) if call.provider_executed && is_asked(call) => {
            Some(Call::new(&call.tool_call_id, &call.tool_name, call.input.clone()).of_provider())
        }
        _ => None,
    })
}

/// The result of a finished call. If a person changed the arguments, the result says so. The call
/// in the model's message cannot be edited instead, because providers sign that message.
fn result(row: Row<'_>) -> Option<ToolResult> {
    let output = &row.reply?.output;
    let note = row.modified_input.map(|input| format!("{CHANGE_NOTICE}{input}."));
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
