//! Turns a finished response into the record of a step.

use lariat_provider_core::RawToolCall;

use super::protocol::{Answered, Request};
use crate::journal::entry::FinishedStep;

pub(super) fn finished(request: Request, answered: Answered) -> Box<FinishedStep> {
    let Answered { reply, charge, provider_approvals } = answered;
    let is_malformed = |call: &RawToolCall| {
        call.incomplete || !call.parse_input().is_ok_and(|input| input.is_object())
    };
    Box::new(FinishedStep {
        model: request.model,
        message: reply.message,
        finish_reason: reply.finish_reason,
        usage: reply.usage,
        sources: reply.sources,
        warnings: reply.warnings,
        malformed: reply.tool_calls.into_iter().filter(is_malformed).collect(),
        offered: request.offered,
        asked_for_json: request.asks_for_json,
        charge,
        counted_tokens: request.size.map(|size| size.counted),
        provider_approvals,
    })
}
