//! Computes the cost of one request to a model.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use lariat_provider_core::{Content, Prices, tokens};

use crate::cost::Charge;
use crate::{CallOptions, Error, ErrorKind, LanguageModel, Usage, Usd};

pub(super) struct Meter {
    priced: Option<Priced>,
}

struct Priced {
    prices: Arc<dyn Prices>,
    model: Arc<dyn LanguageModel>,
    /// The prompt's size by Lariat's own estimate.
    prompt_tokens: u64,
}

impl Meter {
    pub(super) fn new(
        prices: Option<&Arc<dyn Prices>>,
        model: &Arc<dyn LanguageModel>,
        call: &CallOptions,
    ) -> Self {
        Self {
            priced: prices.map(|prices| Priced {
                prices: prices.clone(),
                model: model.clone(),
                prompt_tokens: tokens::of_request(call),
            }),
        }
    }

    /// The request's cost. A cost that the provider reports is used as it is. Token counts that it
    /// did not report are estimated from the prompt and from what was `streamed`.
    pub(super) fn charge(&self, usage: Usage, streamed: &[Content]) -> Charge {
        let (None, Some(Priced { prices, model, prompt_tokens })) =
            (usage.reported_cost, &self.priced)
        else {
            return Charge { usd: usage.reported_cost, estimate: None };
        };
        let mut filled = usage;
        filled.input_tokens.total.get_or_insert(*prompt_tokens);
        filled
            .output_tokens
            .total
            .get_or_insert_with(|| streamed.iter().map(tokens::of_content).sum());
        // Prices are the user's code. If they panic, the cost is unknown, and a budget says so.
        let usd = catch_unwind(AssertUnwindSafe(|| {
            prices.cost(model.provider(), model.model_id(), &filled)
        }));
        let usd = usd.ok().flatten();
        Charge { usd, estimate: Some(filled).filter(|filled| *filled != usage && usd.is_some()) }
    }

    pub(super) fn nothing() -> Charge {
        Charge { usd: Some(Usd::ZERO), estimate: None }
    }

    /// The cost of a request that failed before its response began. A rejected request is free, but
    /// one that timed out may have been processed and billed.
    pub(super) fn charge_unanswered(&self, error: &Error) -> Charge {
        let was_turned_away =
            error.kind() != ErrorKind::Timeout && error.usage() == Usage::default();
        match was_turned_away && !error.may_have_effects() {
            true => Self::nothing(),
            false => self.charge(error.usage(), &[]),
        }
    }
}
