use lariat_provider_core::Usage;

/// The counts that a price applies to.
pub(crate) struct Tokens {
    pub(crate) uncached: u64,
    pub(crate) cache_read: u64,
    pub(crate) cache_write: u64,
    pub(crate) output: u64,
    /// The part of `output` that is reasoning.
    pub(crate) reasoning: u64,
}

impl Tokens {
    /// `None` if a total is unknown, or if the cached tokens are more than all of the input.
    pub(crate) fn of(usage: &Usage) -> Option<Self> {
        let (input, output) = (usage.input_tokens, usage.output_tokens.total?);
        // A provider without a cache reports no cache counts, so a missing count means zero.
        let cache_read = input.cache_read.unwrap_or(0);
        let cache_write = input.cache_write.unwrap_or(0);
        let uncached = input.total?.checked_sub(cache_read)?.checked_sub(cache_write)?;
        let reasoning = usage.output_tokens.reasoning.unwrap_or(0).min(output);
        Some(Self { uncached, cache_read, cache_write, output, reasoning })
    }
}
