use lariat_agent_loop::{Agent, Outcome, Tool};
use lariat_rate_limit::RateLimit;
use lariat_rate_limit::provider_core::{ErrorKind, LanguageModelExt};
use lariat_testkit::{Script, ScriptedModel};
use tokio::time::{Instant, timeout};

use crate::{SECOND, always, end_times, sized};

#[tokio::test(start_paused = true)]
async fn a_timeout_or_a_cancel_ends_a_waiting_run_and_sends_nothing() {
    let inner = always(Script::new().text("Hello"));
    let model = RateLimit::builder().requests_per_minute(1).build().unwrap().wrap(inner.clone());
    let agent = Agent::builder(model.clone()).timeout(10 * SECOND).build().unwrap();
    agent.run("Hi").await.unwrap();

    let began = Instant::now();
    let timed_out = agent.run("Hi").await.unwrap_err().into_result();
    assert_eq!(timed_out.error().unwrap().kind(), ErrorKind::Timeout);

    let mut run = agent.stream("Hi");
    timeout(5 * SECOND, async { while run.next().await.is_some() {} }).await.unwrap_err();
    assert!(matches!(run.cancel().await.outcome(), Outcome::Cancelled));

    assert_eq!((began.elapsed().as_secs(), inner.calls().len()), (15, 1));
    assert_eq!(end_times(&model, [sized(4)]).await, [45]);
}

#[tokio::test(start_paused = true)]
async fn a_tool_can_call_a_model_under_the_same_limit_of_one_call() {
    let limit = RateLimit::builder().concurrent_calls(1).build().unwrap();
    let helper = limit.wrap(always(Script::new().text("42")));
    let ask = Tool::new("ask", "Asks another model", move |(): ()| {
        let helper = helper.clone();
        async move { Ok(helper.generate("Well?").await.unwrap().text().to_string()) }
    });
    // A read-only tool starts while the stream that asked for it is still open.
    let asking = Script::new().call("ask", serde_json::json!({})).wait(SECOND);
    let inner = ScriptedModel::new([asking, Script::new().text("Done")]);
    let agent = Agent::builder(limit.wrap(inner.clone())).tool(ask.read_only()).build().unwrap();
    timeout(5 * SECOND, agent.run("Go")).await.unwrap().unwrap();
    assert_eq!(inner.calls()[1].prompt[2].tool_results().next().unwrap().output.to_text(), "42");
}
