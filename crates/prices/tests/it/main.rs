//! Prices, through the public API. The list prices here are those of settled, older models.
#![cfg(test)]

use lariat_prices::{ModelPrice, PriceList, Prices, Usage, Usd};

fn usd(text: &str) -> Usd {
    text.parse().unwrap()
}

#[test]
fn each_hosted_provider_is_found_under_lariats_name_for_it() {
    let (prices, usage) = (PriceList::new(), Usage::new(1000, 100));
    for (provider, model, cost) in [
        ("openai", "gpt-4o", "0.0035"),
        ("openai-responses", "gpt-4o-2024-08-06", "0.0035"),
        ("azure", "gpt-4o", "0.0035"),
        ("anthropic", "claude-sonnet-4-5-20250929", "0.0045"),
        ("gemini", "gemini-2.5-pro", "0.00225"),
        ("gemini", "models/gemini-2.5-pro", "0.00225"),
        ("mistral", "mistral-nemo:free", "0"),
    ] {
        assert_eq!(prices.cost(provider, model, &usage), Some(usd(cost)), "{provider}:{model}");
    }
    for (provider, model) in [
        ("groq", "llama-3.3-70b-versatile"),
        ("deepseek", "deepseek-chat"),
        ("mistral", "mistral-large-latest"),
        ("openrouter", "openai/gpt-4o"),
        ("xai", "grok-3"),
        ("vertex", "claude-sonnet-4-5@20250929"),
        ("bedrock", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
    ] {
        assert!(prices.cost(provider, model, &usage) > Some(Usd::ZERO), "{provider}:{model}");
    }
}

#[test]
fn cached_tokens_and_long_prompts_have_their_own_rates_and_reasoning_counts_once() {
    let cost = |usage| PriceList::new().cost("anthropic", "claude-sonnet-4-5", &usage);
    // The rates are $3 for input, $0.30 to read the cache, $3.75 to write it and $15 for output.
    let usage = Usage::new(111_000, 2000).with_cache(Some(100_000), Some(10_000));
    assert_eq!(cost(usage.with_reasoning(Some(1500))), Some(usd("0.1005")));
    assert_eq!(cost(Usage::new(300_000, 0)), Some(usd("1.80")));
    assert_eq!(cost(Usage::new(0, 0)), Some(Usd::ZERO));
    assert_eq!(cost(Usage::new(u64::MAX, u64::MAX)), Some(Usd::MAX));
}

#[test]
fn an_unknown_price_is_not_zero() {
    for (provider, model) in [
        ("openai", "no-such-model"),
        ("openai-compatible", "gpt-4o"),
        ("ollama", "gpt-4o"),
        ("vllm", "gpt-oss-120b"),
        ("", "gpt-4o"),
        // The list has this model, but no prices for it.
        ("cerebras", "qwen-3-coder-480b"),
    ] {
        for usage in [Usage::new(10, 10), Usage::new(0, 0)] {
            assert_eq!(PriceList::new().cost(provider, model, &usage), None, "{provider}:{model}");
        }
    }
}

#[test]
fn unknown_or_impossible_counts_have_no_cost() {
    let prices = PriceList::new().with_provider("own", ModelPrice::new(usd("1"), usd("1")));
    let impossible = Usage::new(10, 10).with_cache(Some(6), Some(6));
    for usage in [Usage::default(), Usage::new(10, None), Usage::new(None, 10), impossible] {
        assert_eq!(prices.cost("openai", "gpt-4o", &usage), None, "{usage:?}");
        assert_eq!(prices.cost("own", "any", &usage), None, "{usage:?}");
    }
}

#[test]
fn a_reported_cost_wins_over_the_users_prices_and_those_over_the_list() {
    let price = ModelPrice::new(usd("1"), usd("2"));
    let cached = price.with_cache_read(usd("0.1")).with_cache_write(usd("4"));
    let prices = PriceList::new()
        .with_model("openai", "gpt-4o", cached)
        .with_model("ollama", "rented", price)
        .with_provider("ollama", ModelPrice::FREE);
    let usage = Usage::new(3_000_000, 1_000_000).with_cache(Some(1_000_000), Some(1_000_000));
    assert_eq!(prices.cost("openai-responses", "gpt-4o", &usage), Some(usd("7.10")));
    assert_eq!(prices.cost("ollama", "rented", &usage), Some(usd("5")));
    assert_eq!(prices.cost("ollama", "other", &usage), Some(Usd::ZERO));
    assert_eq!(prices.cost("openai", "gpt-5", &Usage::new(1000, 0)), Some(usd("0.00125")));
    let reported = usage.with_reported_cost(usd("0.42"));
    assert_eq!(prices.cost("openai", "gpt-4o", &reported), Some(usd("0.42")));
}
