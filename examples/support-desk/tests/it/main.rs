//! The desk on a scripted model. Each request gets a new desk and a new connection to the
//! database, so nothing but the files carries over, as between processes.

use std::sync::Arc;

use lariat_agent_loop::{Answer, ErrorKind, Message, Store, Usd};
use lariat_prices::{ModelPrice, PriceList};
use lariat_store::SqliteStore;
use lariat_testkit::{Script, ScriptedModel};
use serde_json::{Value, json};
use support_desk::{Desk, Status};
use tempfile::TempDir;

/// Each answer costs one cent.
fn model() -> ScriptedModel {
    ScriptedModel::from_fn(|call| {
        let is_billing = call.prompt[0].text().starts_with("You handle billing");
        let results: Vec<_> = call.prompt.iter().flat_map(Message::tool_results).collect();
        let told = results.last().map(|result| result.output.to_text()).unwrap_or_default();
        let script = match (is_billing, results.len()) {
            (true, 0) => Script::new().call("orders", json!({})),
            (true, 1) => Script::new().call("refund", json!({"order": "A17", "cents": "2500"})),
            (true, _) => Script::new().text(told),
            (false, 0) => Script::new().call("billing", json!({"task": "Refund order A17"})),
            (false, _) => Script::new()
                .write(|out| {
                    ["It is 4242 42", "42 4242 4242"].into_iter().for_each(|it| out.reasoning(it))
                })
                .text(r#"{"summary": "The customer was charged twice on the card 4242 4242 "#)
                .text(format!(r#"4242 4242", "reply": {}, "resolved": true}}"#, json!(told))),
        };
        script.usage(10_000, 0)
    })
}

struct Files(TempDir);

impl Files {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    async fn store(&self) -> Arc<SqliteStore> {
        Arc::new(SqliteStore::open(self.0.path().join("desk.db")).await.unwrap())
    }

    async fn desk(&self, cap_in_cents: u64) -> Desk {
        let price = ModelPrice::new(Usd::from_cents(100), Usd::ZERO);
        let prices = PriceList::new().with_provider("scripted", price);
        let (cap, audit) = (Usd::from_cents(cap_in_cents), self.0.path().join("audit.jsonl"));
        Desk::new(model(), prices, cap, self.store().await, &audit).unwrap()
    }

    /// Asks for a refund, and gives the id of its approval.
    async fn ask(&self, customer: &str) -> String {
        let message = "You charged 4242-4242-4242-4242 twice";
        let status = self.desk(5).await.ask(customer, message, drop).await.unwrap();
        let Status::NeedsApproval(calls) = status else { panic!("{status:?}") };
        assert_eq!(calls[0].path, ["billing"]);
        assert_eq!(calls[0].input, json!({"order": "A17", "cents": 2500}));
        calls[0].id.clone()
    }

    async fn refunds(&self) -> usize {
        self.store().await.list("refunds/").await.unwrap().len()
    }

    /// The audit log, as each line's tool and state.
    fn audit(&self) -> Vec<String> {
        let log = std::fs::read_to_string(self.0.path().join("audit.jsonl")).unwrap();
        let describe = |line: &str| {
            let line: Value = serde_json::from_str(line).unwrap();
            assert_eq!(line["customer"], "customers/ada");
            format!("{} {}", line["tool"].as_str().unwrap(), line["state"].as_str().unwrap())
        };
        log.lines().map(describe).collect()
    }
}

#[tokio::test]
async fn an_approved_refund_is_paid_once_and_audited() {
    let files = Files::new();
    let id = files.ask("ada").await;
    assert_eq!(files.refunds().await, 0);
    let status = files.desk(5).await.answer("ada", &id, Answer::Once, drop).await.unwrap();
    let Status::Filed(ticket) = status else { panic!("{status:?}") };
    assert_eq!(ticket.reply, "Refunded 2500 cents of order A17.");
    let again = files.desk(5).await.answer("ada", &id, Answer::Once, drop).await;
    assert_eq!((again.unwrap_err().kind(), files.refunds().await), (ErrorKind::Conflict, 1));
    let calls = "billing started, orders started, orders succeeded, refund started, refund succeeded, billing succeeded";
    assert_eq!(files.audit().join(", "), calls);
}

#[tokio::test]
async fn a_denied_refund_is_audited_and_not_paid() {
    let files = Files::new();
    let id = files.ask("ada").await;
    let status = files.desk(5).await.answer("ada", &id, Answer::deny("Too late"), drop).await;
    assert!(matches!(status, Ok(Status::Filed(ticket)) if ticket.reply.contains("Too late")));
    assert_eq!(files.refunds().await, 0);
    assert!(files.audit().contains(&"refund denied".to_owned()));
}

#[tokio::test]
async fn the_ticket_streams_and_no_card_number_is_shown_or_stored() {
    let (files, mut drafts) = (Files::new(), Vec::new());
    let id = files.ask("ada").await;
    let desk = files.desk(5).await;
    desk.answer("ada", &id, Answer::Once, |draft| drafts.push(draft)).await.unwrap();
    assert!(drafts[0]["summary"].is_string() && drafts[0]["reply"].is_null(), "{drafts:?}");
    let summary = "The customer was charged twice on the card [card]";
    assert_eq!(drafts.last().unwrap()["summary"], summary);
    let stored = files.store().await.read("customers/ada", 0).await.unwrap().concat();
    assert!(stored.contains("It is [card]") && stored.contains("twice to the card [card]"));
    let everything = stored + &json!(drafts).to_string();
    assert!(!everything.contains("4242 4") && !everything.contains("4242-4242"), "{everything}");
}

#[tokio::test]
async fn each_customer_has_a_cap_that_counts_the_billing_agent() {
    let files = Files::new();
    let id = files.ask("ada").await;
    let desk = files.desk(5).await;
    desk.answer("ada", &id, Answer::Once, drop).await.unwrap();
    assert_eq!(desk.ask("ada", "Hello?", drop).await.unwrap(), Status::OverCap);
    assert_eq!(desk.journal("ada").await.unwrap().cost().total(), Some(Usd::from_cents(5)));
    files.ask("bob").await;
    // This cap is reached inside the billing agent, before it asks for a refund.
    assert_eq!(files.desk(2).await.ask("eve", "Refund me", drop).await.unwrap(), Status::OverCap);
}
