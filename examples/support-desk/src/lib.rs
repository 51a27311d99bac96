//! A support desk. A triage agent writes a typed ticket, and hands billing matters to a sub-agent
//! whose refunds a person approves. Each customer has one conversation, with a spending cap.

mod billing;
mod guardrails;

use std::path::Path;
use std::sync::Arc;

use guardrails::{Audit, Redacted, redact};
use lariat_agent_loop::provider_core::Prices;
use lariat_agent_loop::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// The model fills the fields in this order, so it sums up before it decides.
#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
pub struct Ticket {
    /// What the customer needs, in one sentence
    pub summary: String,
    /// What to tell the customer
    pub reply: String,
    /// Whether nothing is left to do
    pub resolved: bool,
}

#[derive(Debug, PartialEq)]
pub enum Status {
    Filed(Ticket),
    NeedsApproval(Vec<Pending>),
    OverCap,
}

pub struct Desk {
    triage: TypedAgent<Ticket>,
    store: Arc<dyn Store>,
}

impl Desk {
    /// `cap` is what the models may cost for one customer, over all of their messages.
    pub fn new(
        model: impl LanguageModel + 'static,
        prices: impl Prices + 'static,
        cap: Usd,
        store: Arc<dyn Store>,
        audit_log: &Path,
    ) -> Result<Self, Error> {
        let model = Arc::new(Redacted(model));
        let billing = billing::agent(model.clone(), store.clone())?;
        let triage = Agent::builder(model)
            .system("You triage support messages. Give charges and refunds to the billing tool.")
            .tool(billing.as_tool("billing", "Looks into charges and makes refunds"))
            .tool_hook(Audit(audit_log.to_owned()))
            .prices(prices)
            .conversation_budget(cap)
            .recommended()
            .build()?;
        Ok(Self { triage: triage.typed()?, store })
    }

    /// The customer's conversation, which has its cost and its pending approvals.
    pub async fn journal(&self, customer: &str) -> Result<Journal, Error> {
        Journal::open(self.store.clone(), format!("customers/{customer}")).await
    }

    /// Takes a customer's message. An approval that is still pending lapses.
    pub async fn ask(
        &self,
        customer: &str,
        message: &str,
        show: impl FnMut(Value),
    ) -> Result<Status, Error> {
        let mut journal = self.journal(customer).await?;
        journal.begin([Message::user(redact(message))])?;
        self.run(journal, show).await
    }

    /// Answers a pending approval, in any process, and goes on.
    pub async fn answer(
        &self,
        customer: &str,
        id: &str,
        answer: Answer,
        show: impl FnMut(Value),
    ) -> Result<Status, Error> {
        let mut journal = self.journal(customer).await?;
        journal.answer(id, answer)?;
        self.run(journal, show).await
    }

    /// Goes on with the journal's open run, also after a crash. `show` gets the ticket as it fills
    /// in, and null when a draft is taken back.
    pub async fn run(
        &self,
        journal: Journal,
        mut show: impl FnMut(Value),
    ) -> Result<Status, Error> {
        let mut run = self.triage.stream(journal);
        let result = loop {
            match run.next().await {
                Some(Event::PartialObject { value, .. }) => show(value),
                Some(Event::RunEnd(result)) => break result,
                Some(_) => {}
                None => unreachable!("a run ends with RunEnd"),
            }
        };
        match result.outcome() {
            Outcome::Suspended => Ok(Status::NeedsApproval(result.pending())),
            Outcome::Stopped { reason: StopReason::CostBudget, .. } => Ok(Status::OverCap),
            _ => self.triage.value(&result).map(Status::Filed),
        }
    }
}
