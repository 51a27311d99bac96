//! Token counts and costs as both APIs report them. A figure that makes no sense is unknown, and never
//! fails the answer that it came with.

use lariat_provider_core::{Usage, Usd};
use lariat_provider_http::adapter::lenient;
use lariat_provider_http::backend::count;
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
    /// What OpenRouter charged, in dollars.
    #[serde(deserialize_with = "lenient")]
    cost: Option<f64>,
    #[serde(deserialize_with = "lenient")]
    cost_details: Option<CostDetails>,
    #[serde(deserialize_with = "lenient")]
    is_byok: Option<bool>,
    /// What xAI charged.
    #[serde(deserialize_with = "count")]
    cost_in_usd_ticks: Option<u64>,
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

#[derive(Clone, Copy, Deserialize)]
struct CostDetails {
    upstream_inference_cost: Option<f64>,
}

impl Report {
    /// `provider` is the name of the dialect that made the request.
    pub(crate) fn usage(self, provider: &str) -> Usage {
        let input = self.prompt_tokens.or(self.input_tokens);
        let output = self.completion_tokens.or(self.output_tokens);
        let cache = self.prompt_tokens_details.or(self.input_tokens_details).unwrap_or_default();
        let cached =
            self.num_cached_tokens.or(cache.cached_tokens).or(self.prompt_cache_hit_tokens);
        let details = self.completion_tokens_details.or(self.output_tokens_details);
        let reasoning = details.and_then(|details| details.reasoning_tokens);
        // xAI leaves reasoning out of the output count, which shows in the total.
        let with_reasoning = || {
            let sum = output?.checked_add(reasoning?)?;
            (sum.checked_add(input?)? == self.total_tokens?).then_some(sum)
        };
        Usage::new(input, with_reasoning().or(output))
            .with_cache(cached, cache.cache_write_tokens)
            .with_reasoning(reasoning)
            .with_reported_cost(
                self.dollars(provider).and_then(|cost| Usd::from_dollars(cost).ok()),
            )
    }

    fn dollars(&self, provider: &str) -> Option<f64> {
        const TICKS_PER_DOLLAR: f64 = 1e10;
        if let Some(ticks) = self.cost_in_usd_ticks {
            return Some(ticks as f64 / TICKS_PER_DOLLAR);
        }
        // Another gateway's `cost` may be in any currency. OpenRouter shows itself by its details.
        let cost = self.cost.filter(|_| provider == "openrouter" || self.cost_details.is_some())?;
        match self.is_byok {
            // With the user's own key, `cost` is only OpenRouter's fee.
            Some(true) => Some(cost + self.cost_details?.upstream_inference_cost?),
            _ => Some(cost),
        }
    }
}
