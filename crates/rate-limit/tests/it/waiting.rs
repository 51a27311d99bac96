use futures::FutureExt;
use lariat_rate_limit::RateLimit;
use lariat_rate_limit::provider_core::*;
use lariat_testkit::Script;
use tokio::time::timeout;

use crate::{SECOND, always, end_times, sized};

#[tokio::test(start_paused = true)]
async fn only_so_many_calls_run_at_once() {
    let limit = RateLimit::builder().concurrent_calls(2).build().unwrap();
    let model = limit.wrap(always(Script::new().text("a").wait(10 * SECOND)));
    assert_eq!(end_times(&model, vec![sized(4); 5]).await, [10, 10, 20, 20, 30]);
}

#[tokio::test]
async fn a_call_holds_its_place_until_its_stream_finishes_fails_or_is_dropped() {
    let limit = RateLimit::builder().concurrent_calls(1).build().unwrap();
    let other = limit.wrap(always(Script::new()));
    let is_free = || other.stream("").now_or_never().is_some();
    let error = Error::new(ErrorKind::Server, "failed");
    for script in [Script::new().text("a"), Script::new().text("a").fail(error.clone())] {
        let mut kept = limit.wrap(always(script)).stream("").await.unwrap();
        while !matches!(kept.next().await.unwrap(), Ok(StreamPart::Finish { .. }) | Err(_)) {
            assert!(!is_free());
        }
        assert!(is_free());
    }
    let hanging = limit.wrap(always(Script::new().hang())).stream("").await.unwrap();
    assert!(!is_free());
    drop(hanging);
    limit.wrap(always(Script::new().fail(error))).stream("").await.unwrap_err();
    assert!(is_free());
}

#[tokio::test(start_paused = true)]
async fn a_call_cancelled_while_it_waits_for_tokens_uses_nothing() {
    let limit = RateLimit::builder().requests_per_minute(2).tokens_per_minute(600);
    let inner = always(Script::new());
    let model = limit.concurrent_calls(1).build().unwrap().wrap(inner.clone());
    model.generate(sized(600)).await.unwrap();
    timeout(5 * SECOND, model.generate(sized(600))).await.unwrap_err();
    assert_eq!(end_times(&model, [sized(50)]).await, [0]);
    assert_eq!(inner.calls().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_call_cancelled_while_it_waits_for_a_request_lets_the_next_one_go() {
    let limit = RateLimit::builder().requests_per_minute(6).request_burst(1).tokens_per_minute(600);
    let model = limit.build().unwrap().wrap(always(Script::new()));
    model.generate(sized(4)).await.unwrap();
    let (cancelled, next) = tokio::join!(
        biased;
        timeout(5 * SECOND, model.generate(sized(500))),
        end_times(&model, [sized(600)])
    );
    assert_eq!((cancelled.is_err(), next), (true, vec![10]));
}

#[tokio::test(start_paused = true)]
async fn small_calls_do_not_overtake_a_large_one() {
    let limit = RateLimit::builder().tokens_per_minute(600).build().unwrap();
    let calls = [sized(300), sized(600), sized(10), sized(10)];
    assert_eq!(end_times(&limit.wrap(always(Script::new())), calls).await, [0, 30, 31, 32]);
}
