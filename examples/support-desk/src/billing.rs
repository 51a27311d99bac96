//! The billing agent. Its tools stand in for a payment service, which has one order.

use std::sync::Arc;

use lariat_agent_loop::*;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct Refund {
    /// The order's id
    order: String,
    /// The amount in cents
    #[schemars(range(min = 1))]
    cents: u32,
}

pub(crate) fn agent(
    model: impl LanguageModel + 'static,
    ledger: Arc<dyn Store>,
) -> Result<Agent, Error> {
    let orders = Tool::new("orders", "The customer's orders", |(): ()| async {
        Ok("Order A17, 2500 cents, was charged twice to the card 4242 4242 4242 4242.")
    });
    let refund = move |Refund { order, cents }, context: Context| {
        let ledger = ledger.clone();
        async move {
            // A real payment service takes this key too, and pays once for each.
            let key = format!("refunds/{}", context.idempotency_key());
            let receipt = format!("Refunded {cents} cents of order {order}.");
            ledger.append(&key, 0, std::slice::from_ref(&receipt)).await?;
            Ok(receipt)
        }
    };
    Agent::builder(model)
        .system("You handle billing. Look up the orders, then refund what was charged wrongly.")
        .tool(orders.read_only())
        .tool(Tool::new_with_context("refund", "Refunds an order", refund).needs_approval())
        .recommended()
        .build()
}
