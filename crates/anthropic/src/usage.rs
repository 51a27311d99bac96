//! The token counts of a response. A figure that makes no sense counts as not reported.

use lariat_provider_core::Usage;
use lariat_provider_http::adapter::lenient;
use lariat_provider_http::backend::count;
use serde::Deserialize;

/// The `usage` of an event, or one of its `iterations`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Counts {
    /// What an iteration was for.
    #[serde(rename = "type", deserialize_with = "lenient")]
    kind: Option<String>,
    #[serde(deserialize_with = "count")]
    input_tokens: Option<u64>,
    #[serde(deserialize_with = "count")]
    cache_creation_input_tokens: Option<u64>,
    #[serde(deserialize_with = "count")]
    cache_read_input_tokens: Option<u64>,
    #[serde(deserialize_with = "count")]
    output_tokens: Option<u64>,
    #[serde(deserialize_with = "lenient")]
    output_tokens_details: Option<OutputDetails>,
    #[serde(deserialize_with = "lenient")]
    iterations: Option<Vec<Counts>>,
}

#[derive(Clone, Copy, Deserialize)]
struct OutputDetails {
    #[serde(default, deserialize_with = "count")]
    thinking_tokens: Option<u64>,
}

impl Counts {
    /// Reports are cumulative: each counter that is present replaces the one before.
    pub(crate) fn update(&mut self, new: Option<Self>) {
        let (old, new) = (std::mem::take(self), new.unwrap_or_default());
        *self = Self {
            kind: None,
            input_tokens: new.input_tokens.or(old.input_tokens),
            cache_creation_input_tokens: new
                .cache_creation_input_tokens
                .or(old.cache_creation_input_tokens),
            cache_read_input_tokens: new.cache_read_input_tokens.or(old.cache_read_input_tokens),
            output_tokens: new.output_tokens.or(old.output_tokens),
            output_tokens_details: new.output_tokens_details.or(old.output_tokens_details),
            iterations: new.iterations.or(old.iterations),
        };
    }

    /// All that the response spent. The top-level counts cover the iterations of the answer
    /// itself, and leave out those in which Anthropic compacted the history or asked an advisor.
    pub(crate) fn total(&self) -> Usage {
        let is_extra =
            |one: &&Self| matches!(one.kind.as_deref(), Some("compaction" | "advisor_message"));
        let all = [self].into_iter().chain(self.iterations.iter().flatten().filter(is_extra));
        let sum = |counter: fn(&Self) -> Option<u64>| {
            all.clone().filter_map(counter).reduce(u64::saturating_add)
        };
        let read = sum(|counts| counts.cache_read_input_tokens);
        let written = sum(|counts| counts.cache_creation_input_tokens);
        // `input_tokens` leaves the cache out.
        let input = [sum(|counts| counts.input_tokens), read, written].into_iter().flatten();
        Usage::new(input.reduce(u64::saturating_add), sum(|counts| counts.output_tokens))
            .with_cache(read, written)
            .with_reasoning(sum(|counts| counts.output_tokens_details?.thinking_tokens))
    }
}
