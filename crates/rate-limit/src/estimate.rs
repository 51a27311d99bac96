//! A rough count of a call's tokens, for before the provider has counted them.

use lariat_provider_core::{CallOptions, Usage, tokens};

#[derive(Clone, Copy, Default)]
pub(crate) struct Estimate {
    input: u64,
    output: u64,
}

impl Estimate {
    pub(crate) fn of(call: &CallOptions) -> Self {
        let schema = call.response_format.as_ref().and_then(|format| format.schema.as_deref());
        Self {
            input: tokens::of_request(call) + schema.map_or(0, tokens::of_json),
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
