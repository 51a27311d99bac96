//! The prices that come with the `genai-prices` crate.

use genai_prices::{Calculator, PriceRequest, Usage, UsageKey};
use lariat_provider_core::Usd;

use crate::tokens::Tokens;

#[derive(Clone, Debug)]
pub(crate) struct Bundled(&'static Calculator);

impl Bundled {
    pub(crate) fn load() -> Self {
        Self(Calculator::bundled())
    }

    pub(crate) fn cost(&self, vendor: &str, model_id: &str, tokens: &Tokens) -> Option<Usd> {
        let (provider, model_id) = match vendor {
            "gemini" | "vertex" => ("google", model_id.trim_start_matches("models/")),
            "bedrock" => ("aws", model_id),
            "xai" => ("x-ai", model_id),
            other => (other, model_id),
        };
        let price = |usage: &Usage| {
            let request = PriceRequest::new(model_id, usage).with_provider_id(provider);
            // The list matches names loosely, and would take `openai-compatible` for OpenAI.
            let price = self.0.calculate(&request).ok().filter(|it| it.provider_id == provider)?;
            Some(price.total_price)
        };
        let dollars = price(&usage(tokens))?;
        // The list gives zero for a model that it has no prices for. Pricing one token of each kind
        // tells such a model from a call that used no tokens.
        let one_each = [(UsageKey::INPUT_TOKENS, 1.0), (UsageKey::OUTPUT_TOKENS, 1.0)];
        let is_known =
            dollars > 0.0 || model_id.ends_with(":free") || price(&one_each.into())? > 0.0;
        is_known.then(|| Usd::from_dollars(dollars).unwrap_or(Usd::MAX))
    }
}

fn usage(tokens: &Tokens) -> Usage {
    let input = tokens.uncached + tokens.cache_read + tokens.cache_write;
    Usage::from([
        (UsageKey::INPUT_TOKENS, input as f64),
        (UsageKey::CACHE_READ_TOKENS, tokens.cache_read as f64),
        (UsageKey::CACHE_WRITE_TOKENS, tokens.cache_write as f64),
        (UsageKey::OUTPUT_TOKENS, tokens.output as f64),
        (UsageKey::OUTPUT_REASONING_TOKENS, tokens.reasoning as f64),
    ])
}
