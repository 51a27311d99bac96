use lariat_provider_core::Usd;

use crate::tokens::Tokens;

/// A model's prices, each for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ModelPrice {
    input: Usd,
    output: Usd,
    cache_read: Usd,
    cache_write: Usd,
}

impl ModelPrice {
    /// For a model that costs nothing, such as one on your own machine.
    pub const FREE: Self = Self::new(Usd::ZERO, Usd::ZERO);

    /// The prices of a million tokens of input and of output. Reasoning is output, and cached
    /// tokens cost what other input does unless you set their prices.
    pub const fn new(input: Usd, output: Usd) -> Self {
        Self { input, output, cache_read: input, cache_write: input }
    }

    /// Sets the price of a million tokens that are read from the cache.
    #[must_use]
    pub const fn with_cache_read(mut self, price: Usd) -> Self {
        self.cache_read = price;
        self
    }

    /// Sets the price of a million tokens that are written to the cache.
    #[must_use]
    pub const fn with_cache_write(mut self, price: Usd) -> Self {
        self.cache_write = price;
        self
    }

    pub(crate) fn cost(&self, tokens: &Tokens) -> Usd {
        self.input.per_million(tokens.uncached)
            + self.cache_read.per_million(tokens.cache_read)
            + self.cache_write.per_million(tokens.cache_write)
            + self.output.per_million(tokens.output)
    }
}
