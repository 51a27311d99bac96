use crate::{Usage, Usd};

/// Turns token counts into money. `lariat-prices` has a list of the hosted models' prices.
pub trait Prices: Send + Sync {
    /// What one call to a model cost. `provider` and `model_id` are those of its
    /// [`LanguageModel`](crate::LanguageModel).
    ///
    /// It is `None`, never zero, if the price or a count that it needs is unknown.
    fn cost(&self, provider: &str, model_id: &str, usage: &Usage) -> Option<Usd>;
}

impl<P: Prices + ?Sized> Prices for std::sync::Arc<P> {
    fn cost(&self, provider: &str, model_id: &str, usage: &Usage) -> Option<Usd> {
        (**self).cost(provider, model_id, usage)
    }
}
