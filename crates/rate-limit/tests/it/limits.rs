use lariat_rate_limit::RateLimit;
use lariat_rate_limit::provider_core::*;
use lariat_testkit::{Conformance, Script};

use crate::{SECOND, always, end_times, sized};

fn tokens(per_minute: u32) -> RateLimit {
    RateLimit::builder().tokens_per_minute(per_minute).build().unwrap()
}

#[tokio::test(start_paused = true)]
async fn requests_beyond_the_burst_are_evenly_spaced() {
    let three = RateLimit::builder().requests_per_minute(3);
    for (limit, expected) in [
        (three.clone(), [0, 0, 0, 20, 40]),
        (three.clone().request_burst(u32::MAX), [0, 0, 0, 20, 40]),
        (three.request_burst(1), [0, 20, 40, 60, 80]),
    ] {
        let model = limit.build().unwrap().wrap(always(Script::new()));
        assert_eq!(end_times(&model, vec![sized(4); 5]).await, expected);
        tokio::time::sleep(3600 * SECOND).await;
        assert_eq!(end_times(&model, vec![sized(4); 5]).await, expected, "after a quiet hour");
    }
}

#[tokio::test(start_paused = true)]
async fn clones_and_other_models_share_the_allowance() {
    let limit = RateLimit::builder().requests_per_minute(2).build().unwrap();
    let first = limit.wrap(always(Script::new()));
    let second = limit.clone().wrap(always(Script::new()).with_id("other"));
    assert_eq!(end_times(&first, [sized(4)]).await, [0]);
    assert_eq!(end_times(&first.clone(), [sized(4)]).await, [0]);
    assert_eq!(end_times(&second, [sized(4)]).await, [30]);
}

#[tokio::test(start_paused = true)]
async fn reported_usage_replaces_the_estimate() {
    let failure = |kind| Error::new(kind, "failed");
    let used = Usage::new(800, 100);
    for (script, wait) in [
        (Script::new().usage(50, 50), 10),
        (Script::new().usage(800, 100), 90),
        (Script::new().text("a").fail(failure(ErrorKind::Server).with_usage(used)), 90),
        (Script::new().usage(u64::MAX, u64::MAX), 3660),
        // With no usage the estimate stands, unless the request was refused.
        (Script::new(), 30),
        (Script::new().text("a").fail(failure(ErrorKind::Server)), 30),
        (Script::new().fail(failure(ErrorKind::Timeout)), 30),
        (Script::new().fail(failure(ErrorKind::Auth)), 0),
    ] {
        let limit = tokens(600);
        limit.wrap(always(script)).generate(sized(300)).await.ok();
        assert_eq!(end_times(&limit.wrap(always(Script::new())), [sized(600)]).await, [wait]);
    }
}

#[tokio::test(start_paused = true)]
async fn tokens_that_come_back_wake_a_waiting_call() {
    let model = tokens(600).wrap(always(Script::new().wait(SECOND).usage(1, 1)));
    assert_eq!(end_times(&model, vec![sized(500); 3]).await, [1, 2, 3]);
}

#[tokio::test(start_paused = true)]
async fn the_estimate_counts_text_tools_results_and_images() {
    let text = "a".repeat(6000);
    let mut with_tool = CallOptions::new("");
    with_tool.tools.push(ToolSpec::new("", &text, serde_json::json!({})));
    let result = ToolResult::new("1", "read", ToolOutput::text(&text));
    let image = File::from_bytes("image/png", vec![0; 1_000_000]);
    for call in
        [(&text).into(), with_tool, Message::tool([result]).into(), Message::user(image).into()]
    {
        let model = tokens(6000).wrap(always(Script::new()));
        assert_eq!(end_times(&model, [call, sized(6000)]).await, [0, 15]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_larger_than_the_allowance_goes_when_it_is_full_and_is_paid_for() {
    let model = tokens(600).wrap(always(Script::new()));
    assert_eq!(end_times(&model, [sized(100), sized(1200), sized(10)]).await, [0, 10, 71]);
}

#[tokio::test(start_paused = true)]
async fn the_largest_limits_hold_nothing_back() {
    let limit = RateLimit::builder().requests_per_minute(u32::MAX).tokens_per_minute(u32::MAX);
    let model = limit.concurrent_calls(u32::MAX).build().unwrap().wrap(always(Script::new()));
    assert_eq!(end_times(&model, vec![sized(1000); 100]).await, [0; 100]);
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    let builder = RateLimit::builder;
    for (limit, words) in [
        (builder().requests_per_minute(0), "requests_per_minute is 0"),
        (builder().tokens_per_minute(0), "tokens_per_minute is 0"),
        (builder().concurrent_calls(0), "concurrent_calls is 0"),
        (builder().requests_per_minute(1).request_burst(0), "request_burst is 0"),
        (builder().request_burst(1), "set requests_per_minute"),
    ] {
        let error = limit.build().unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

struct Whole;

#[async_trait]
impl LanguageModel for Whole {
    fn provider(&self) -> &str {
        "acme"
    }
    fn model_id(&self) -> &str {
        "whole"
    }
    fn capabilities(&self) -> Capabilities {
        Capabilities::default().with_context_tokens(9)
    }
    fn specification_version(&self) -> &'static str {
        "v9"
    }
    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        let mut response = always(Script::new()).do_stream(call).await?;
        response.headers.push(("x-request-id".into(), "7".into()));
        Ok(response)
    }
    async fn do_generate(&self, call: &CallOptions) -> Result<Reply, Error> {
        always(Script::new().text("whole").usage(5, 5)).generate(call).await
    }
}

#[tokio::test(start_paused = true)]
async fn every_method_is_forwarded() {
    let model = tokens(60).wrap(Whole);
    let names = (model.provider(), model.model_id(), model.specification_version());
    assert_eq!((names, model.capabilities()), (("acme", "whole", "v9"), Whole.capabilities()));
    assert_eq!(model.do_generate(&sized(60)).await.unwrap().text(), "whole");
    assert_eq!(end_times(&model, [sized(60)]).await, [10]);
    assert_eq!(model.stream("").await.unwrap().headers.len(), 1);
    let report = Conformance::of(tokens(1000).wrap(Whole)).run().await;
    assert!(report.is_ok(), "{report}");
}
