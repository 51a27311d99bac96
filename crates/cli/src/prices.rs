//! What the command line's models cost.

use std::sync::LazyLock;

use lariat_prices::{PriceList, Prices, Usage, Usd};

use crate::providers::is_local;

/// Decoding the list takes tens of milliseconds, which a run on a local model is spared.
static LIST: LazyLock<PriceList> = LazyLock::new(PriceList::new);

/// List prices for hosted models. Local models are free.
pub(crate) struct ListOrFree;

impl Prices for ListOrFree {
    fn cost(&self, provider: &str, model_id: &str, usage: &Usage) -> Option<Usd> {
        // Ollama passes a model such as `gpt-oss:120b-cloud` on to its hosted service.
        let is_hosted = model_id.ends_with("-cloud") || model_id.ends_with(":cloud");
        match is_local(provider) && !is_hosted {
            true => Some(Usd::ZERO),
            false => LIST.cost(provider, model_id, usage),
        }
    }
}
