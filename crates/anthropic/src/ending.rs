//! What a response says about how it ended.

use lariat_provider_core::{Finish, FinishReason, Metadata};
use lariat_provider_http::adapter::finish_for_unknown_reason;
use serde_json::Value;

use crate::PROVIDER;

#[derive(Default)]
pub(crate) struct Ending {
    stop_reason: Option<String>,
    pub(crate) metadata: Metadata,
    pub(crate) has_client_calls: bool,
    /// The request asked for a summary and no answer, so nothing follows the compaction.
    only_compacts: bool,
}

impl Ending {
    pub(crate) fn new(only_compacts: bool) -> Self {
        Self { only_compacts, ..Self::default() }
    }

    pub(crate) fn is_known(&self) -> bool {
        self.stop_reason.is_some()
    }

    /// Takes the fields that `message_start` and `message_delta` have in common.
    pub(crate) fn update(
        &mut self,
        stop_reason: Option<String>,
        stop_sequence: Value,
        stop_details: Value,
        container: Value,
    ) {
        self.stop_reason = stop_reason.or(self.stop_reason.take());
        for (name, value) in [
            ("stopSequence", stop_sequence),
            ("stopDetails", stop_details),
            ("container", container),
        ] {
            if !value.is_null() {
                self.metadata.insert(PROVIDER, name, value);
            }
        }
    }

    pub(crate) fn reason(&self) -> FinishReason {
        let (unified, paused) = match self.stop_reason.as_deref().unwrap_or_default() {
            "end_turn" | "stop_sequence" => (Finish::Stop, false),
            "tool_use" => (Finish::ToolCalls, false),
            "pause_turn" => (Finish::Stop, true),
            "compaction" => (Finish::Stop, !self.only_compacts),
            "max_tokens" | "model_context_window_exceeded" => (Finish::Length, false),
            "refusal" => (Finish::ContentFilter, false),
            "schema_enforcement_failed" => (Finish::Error, false),
            // `server_timeout`, a reason that is newer than this code, or none at all.
            _ => (finish_for_unknown_reason(self.has_client_calls), false),
        };
        let mut reason = FinishReason::new(unified, self.stop_reason.clone());
        reason.paused = paused;
        reason
    }
}
