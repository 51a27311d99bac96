//! Cost in money, and budgets.

use lariat_agent_loop::provider_core::Prices;

use crate::subagents::*;
use crate::*;

/// A cent for each token, except on the model `unlisted`.
struct CentPerToken;

impl Prices for CentPerToken {
    fn cost(&self, _: &str, model_id: &str, usage: &Usage) -> Option<Usd> {
        usage.total().filter(|_| model_id != "unlisted").map(Usd::from_cents)
    }
}

fn priced(scripts: impl IntoIterator<Item = Script>) -> AgentBuilder {
    Agent::builder(ScriptedModel::new(scripts)).prices(CentPerToken)
}

fn cents(cents: u64) -> Option<Usd> {
    Some(Usd::from_cents(cents))
}

#[tokio::test]
async fn a_reported_cost_wins_and_needs_no_prices() {
    let usage = Usage::new(50, 50).with_reported_cost(cents(3));
    let answer = say("Hi").write(move |out| out.finish(Finish::Stop, usage));
    for agent in [priced([answer.clone()]), Agent::builder(ScriptedModel::new([answer]))] {
        let cost = agent.build().unwrap().run("Go").await.unwrap().cost();
        assert_eq!((cost.total(), cost.is_estimated()), (cents(3), false));
    }
}

#[tokio::test]
async fn an_unknown_price_is_never_zero_and_a_budget_says_so() {
    let unlisted = ScriptedModel::new([say("Hi").usage(5, 5)]).with_id("unlisted");
    let agent = parent_of(child("helper", Agent::builder(unlisted))).prices(CentPerToken);
    let agent = agent.cost_budget(Usd::from_cents(100)).build().unwrap();
    let (events, result) = events(agent.stream("Go")).await;
    let cost = result.cost();
    assert_eq!((cost.total(), Some(cost.at_least())), (None, cents(22)));
    assert_eq!(json!(result)["cost"]["usd"], Value::Null);
    assert!(cost.to_string().starts_with("at least $0.22"), "{cost}");
    let warning = "cannot be enforced, because the price of scripted:unlisted is unknown";
    assert_eq!(json!(events).to_string().matches(warning).count(), 1);

    let bare = Agent::builder(ScriptedModel::new([say("Hi").usage(5, 5)])).build().unwrap();
    assert_eq!(bare.run("Go").await.unwrap().cost().to_string(), "unknown");
}

#[tokio::test(start_paused = true)]
async fn failed_attempts_count_and_are_estimated_where_no_usage_came() {
    let agent = priced([
        Script::new().fail(error(ErrorKind::Server)),
        say("Half an answer").fail(error(ErrorKind::Server).with_usage(Usage::new(4, 3))),
        say("Half an answer").fail(error(ErrorKind::Server)),
        say("Whole").usage(4, 1),
    ]);
    let result = agent.retry(Retry::times(3)).build().unwrap().run("Go").await.unwrap();
    let [refused, reported, silent, answered] = result.attempts() else { panic!() };
    let totals = [refused, reported, answered].map(|attempt| attempt.cost.total());
    assert_eq!(totals, [cents(0), cents(7), cents(5)]);
    assert!(!reported.cost.is_estimated() && silent.cost.is_estimated());
    assert!(silent.kind == AttemptKind::Failed && silent.cost.total() > cents(0));
    assert!(result.cost().is_estimated());
    assert_eq!(
        result.cost().at_least(),
        silent.cost.at_least().saturating_add(Usd::from_cents(12))
    );
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_attempt_of_a_child_is_estimated_and_stored() {
    let store = Arc::new(MemoryStore::new());
    let helper = child("helper", Agent::builder(ScriptedModel::new([say("Half of it").hang()])));
    let agent = parent_of(helper).prices(CentPerToken).build().unwrap();
    let mut run = agent.stream(begun(&store).await);
    while json!(run.next().await.unwrap())["event"]["type"] != "text-delta" {}
    let result = run.cancel().await;
    assert!(result.attempts().iter().any(|attempt| attempt.kind == AttemptKind::Cancelled));
    assert!(result.cost().is_estimated() && result.cost().total() > cents(11), "{}", result.cost());
    assert_eq!(open(&store).await.cost(), result.cost());
}

#[tokio::test]
async fn a_budget_in_money_reaches_a_grandchild() {
    let endless = ScriptedModel::from_fn(|_| call("look").usage(10, 0));
    let inner = Agent::builder(endless.clone()).tool(Ran::default().tool("look", 0));
    let agent = parent_of(child("outer", parent_of(child("inner", inner)))).prices(CentPerToken);
    let ending = agent.cost_budget(Usd::from_cents(50)).build().unwrap().run("Go").await;
    let ending = ending.unwrap_err();
    assert_eq!(ending.outcome(), &StopReason::CostBudget.into());
    assert_eq!((endless.calls().len(), ending.cost().total()), (3, cents(52)));
}

#[tokio::test]
async fn a_conversation_keeps_its_cost_through_a_reopen_and_a_rewind() {
    let store = Arc::new(MemoryStore::new());
    let helper = Agent::builder(ScriptedModel::from_fn(|_| say("Hi").usage(7, 1)));
    let agent = parent_of(child("helper", helper)).prices(CentPerToken);
    let agent = agent.conversation_budget(Usd::from_cents(40)).build().unwrap();
    assert_eq!(agent.run(begun(&store).await).await.unwrap().cost().total(), cents(30));
    let second = agent.run(begun(&store).await).await.unwrap();
    let mut journal = open(&store).await;
    journal.rewind(second.id()).unwrap();
    journal.save().await.unwrap();
    assert_eq!(open(&store).await.cost().total(), cents(41));
    let third = agent.run(begun(&store).await).await.unwrap_err();
    assert_eq!((third.outcome(), third.attempts().len()), (&StopReason::CostBudget.into(), 0));
}
