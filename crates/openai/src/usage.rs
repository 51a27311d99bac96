//! Token counts as both APIs report them. A figure that makes no sense is unknown, and never
//! fails the answer that it came with.

use lariat_provider_core::Usage;
use lariat_provider_http::adapter::{count, lenient};
use serde::Deserialize;

/// Some gateways send the names of both APIs, so each name has a field of its own.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Report {
    #[serde(deserialize_with = "count")]
    prompt_tokens: Option<u64>,
    #[serde(deserialize_with = "count")]
    input_tokens: Option<u64>,
    #[serde(deserialize_with = "count")]
    completion_tokens: Option<u64>,
    #[serde(deserialize_with = "count")]
    output_tokens: Option<u64>,
    #[serde(deserialize_with = "count")]
    total_tokens: Option<u64>,
    /// DeepSeek's name for cached tokens.
    #[serde(deserialize_with = "count")]
    prompt_cache_hit_tokens: Option<u64>,
    /// Mistral's name for cached tokens.
    #[serde(deserialize_with = "count")]
    num_cached_tokens: Option<u64>,
    #[serde(deserialize_with = "lenient")]
    prompt_tokens_details: Option<Details>,
    #[serde(deserialize_with = "lenient")]
    input_tokens_details: Option<Details>,
    #[serde(deserialize_with = "lenient")]
    completion_tokens_details: Option<Details>,
    #[serde(deserialize_with = "lenient")]
    output_tokens_details: Option<Details>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Details {
    #[serde(deserialize_with = "count")]
    cached_tokens: Option<u64>,
    #[serde(deserialize_with = "count")]
    cache_write_tokens: Option<u64>,
    #[serde(deserialize_with = "count")]
    reasoning_tokens: Option<u64>,
}

impl From<Report> for Usage {
    fn from(report: Report) -> Self {
        let input = report.prompt_tokens.or(report.input_tokens);
        let output = report.completion_tokens.or(report.output_tokens);
        let cache =
            report.prompt_tokens_details.or(report.input_tokens_details).unwrap_or_default();
        let cached =
            report.num_cached_tokens.or(cache.cached_tokens).or(report.prompt_cache_hit_tokens);
        let details = report.completion_tokens_details.or(report.output_tokens_details);
        let reasoning = details.and_then(|details| details.reasoning_tokens);
        // xAI leaves reasoning out of the output count, which shows in the total.
        let with_reasoning = || {
            let sum = output?.checked_add(reasoning?)?;
            (sum.checked_add(input?)? == report.total_tokens?).then_some(sum)
        };
        Self::new(input, with_reasoning().or(output))
            .with_cache(cached, cache.cache_write_tokens)
            .with_reasoning(reasoning)
    }
}
