use std::time::Duration;

use super::*;

#[tokio::test]
async fn errors_replay_where_they_happened_with_all_their_facts() {
    let busy = Error::new(ErrorKind::RateLimit, "too many; wait (a little)")
        .with_status(429)
        .with_provider_message("slow down")
        .with_retry_after(Duration::from_secs(7));
    let cut =
        Error::new(ErrorKind::Network, "cut").with_usage(Usage::new(3, 1)).with_possible_effects();
    let real = ScriptedModel::new([
        Script::new().fail(busy.clone()),
        Script::new().text("Hel").fail(cut.clone()),
    ]);
    let file = Scratch::new();
    let model = file.record(real).await;
    assert_eq!(transcript(&model, "Hi").await, Err(busy.clone()));
    let recorded = transcript(&model, "Hi").await.unwrap();
    assert_eq!(recorded.last(), Some(&Err(cut)));

    let model = file.replay().await;
    assert_eq!(transcript(&model, "Hi").await, Err(busy));
    assert_eq!(transcript(&model, "Hi").await, Ok(recorded));
}

#[test]
fn a_stream_dropped_as_a_test_ends_replays_its_parts_and_then_fails() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let file = Scratch::new();
    let read = runtime().block_on(async {
        let mut parts = file.record(saying("Hello")).await.stream("Hi").await.unwrap();
        [parts.next().await.unwrap(), parts.next().await.unwrap()]
    });
    let mut replayed =
        runtime().block_on(async { transcript(&file.replay().await, "Hi").await.unwrap() });
    let error = replayed.pop().unwrap().unwrap_err();
    assert_eq!((replayed, error.is_retryable()), (read.to_vec(), false));
    assert_mentions(&error, &["dropped before its end"]);
}

#[tokio::test]
async fn a_failure_to_write_is_reported_and_loses_nothing() {
    let file = Scratch::new();
    let model = file.record(saying("Hello")).await;
    std::fs::remove_file(&file.path).unwrap();
    std::fs::create_dir(&file.path).unwrap();

    let error = model.generate("Hi").await.unwrap_err();
    assert_eq!((error.kind(), error.is_retryable()), (ErrorKind::Storage, false));
    assert_mentions(&model.save().await.unwrap_err(), &["cannot write", "test.json"]);
    Recorder::record(&file.path, saying("Hello")).await.unwrap_err();
    assert_eq!(file.path.parent().unwrap().read_dir().unwrap().count(), 1, "no temporary file");

    std::fs::remove_dir(&file.path).unwrap();
    model.save().await.unwrap();
    assert_eq!(file.replay().await.generate("Hi").await.unwrap().text(), "Hello");
}

#[tokio::test]
async fn a_call_too_deep_to_read_back_is_refused_and_the_deepest_allowed_one_replays() {
    let call = |depth| {
        let value = (0..depth).fold(json!(1), |inner, _| json!([inner]));
        Message::tool([ToolResult::new("1", "look", ToolOutput::json(value))])
    };
    let file = Scratch::new();
    let model = file.record(saying("Hello")).await;
    assert_eq!(model.generate(call(115)).await.unwrap_err().kind(), ErrorKind::TooLarge);
    model.generate(call(114)).await.unwrap();
    assert_eq!(file.replay().await.generate(call(114)).await.unwrap().text(), "Hello");
}
