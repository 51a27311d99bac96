use std::collections::BTreeMap;

use lariat_provider_core::{Prices, Usage, Usd};

use crate::ModelPrice;
use crate::bundled::Bundled;
use crate::tokens::Tokens;

/// The list prices of hosted models, and your own.
///
/// The first of these that exists gives the cost: what the provider reported, your price for the
/// model, your price for its provider, and the list price.
///
/// A list price is today's standard rate for text, with the higher rate of a long prompt where
/// there is one, so ask about one call at a time. It leaves out what [`Usage`] does not count:
/// fees for web searches, and the rates of audio, of other service tiers and of a one-hour cache.
/// Local models and compatible servers have no list price, since their names do not say what
/// they cost.
#[derive(Clone, Debug)]
pub struct PriceList {
    bundled: Bundled,
    own: BTreeMap<String, OwnPrices>,
}

/// The user's prices for one provider.
#[derive(Clone, Debug, Default)]
struct OwnPrices {
    by_model: BTreeMap<String, ModelPrice>,
    for_all: Option<ModelPrice>,
}

impl PriceList {
    /// The list prices. The first call in a process decodes them, which takes tens of
    /// milliseconds, so make it when the program starts.
    pub fn new() -> Self {
        Self { bundled: Bundled::load(), own: BTreeMap::new() }
    }

    /// Adds or replaces the price of the model with exactly this id. A price for `openai` holds
    /// for `openai-responses` too, and the other way round.
    #[must_use]
    pub fn with_model(mut self, provider: &str, model_id: &str, price: ModelPrice) -> Self {
        self.own_mut(provider).by_model.insert(model_id.to_owned(), price);
        self
    }

    /// Sets one price for all of a provider's models, apart from those that you priced by name.
    #[must_use]
    pub fn with_provider(mut self, provider: &str, price: ModelPrice) -> Self {
        self.own_mut(provider).for_all = Some(price);
        self
    }

    fn own_mut(&mut self, provider: &str) -> &mut OwnPrices {
        self.own.entry(vendor(provider).to_owned()).or_default()
    }
}

/// Maps `openai-responses` to `openai`, since a vendor charges the same through each of its APIs.
fn vendor(provider: &str) -> &str {
    provider.strip_suffix("-responses").unwrap_or(provider)
}

impl Default for PriceList {
    fn default() -> Self {
        Self::new()
    }
}

impl Prices for PriceList {
    fn cost(&self, provider: &str, model_id: &str, usage: &Usage) -> Option<Usd> {
        if usage.reported_cost.is_some() {
            return usage.reported_cost;
        }
        let (vendor, tokens) = (vendor(provider), Tokens::of(usage)?);
        let own = self.own.get(vendor);
        match own.and_then(|own| own.by_model.get(model_id).or(own.for_all.as_ref())) {
            Some(price) => Some(price.cost(&tokens)),
            None => self.bundled.cost(vendor, model_id, &tokens),
        }
    }
}
