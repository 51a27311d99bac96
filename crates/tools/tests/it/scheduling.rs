use crate::*;

#[tokio::test(start_paused = true)]
async fn only_read_only_calls_start_before_the_step_has_finished() {
    let log = Log::default();
    let scheduler = scheduler([
        log.tool("send", 1),
        log.tool("read", 1).read_only(),
        log.tool("edit", 1).destructive(),
    ]);
    let mut batch = batch(&scheduler, &["send", "read", "edit", "read"]);
    let early = idle(&mut batch).await;
    assert_eq!(states(&early, "1"), ["validating", "scheduled", "executing", "success"]);
    assert_eq!(log.lines(), ["+read", "-read"]);
    finish(batch).await;
    assert_eq!(log.lines()[2..], ["+send", "-send", "+edit", "-edit", "+read", "-read"]);
}

#[tokio::test(start_paused = true)]
async fn five_calls_run_at_once() {
    let log = Log::default();
    finish(batch(&scheduler([log.tool("t", 10)]), &["t"; 7])).await;
    assert_eq!(log.lines().iter().take_while(|line| *line == "+t").count(), 5);
    assert_eq!(log.lines().len(), 14);
}

#[tokio::test(start_paused = true)]
async fn a_tool_starts_only_after_its_event_has_been_dealt_with() {
    let log = Log::default();
    let mut batch = batch(&scheduler([log.tool("t", 0)]), &["t"]);
    batch.seal();
    while batch.next().await.unwrap().state.name() != "executing" {}
    tokio::time::sleep(Duration::from_secs(5)).await;
    assert!(log.lines().is_empty());
    assert_eq!(batch.next().await.unwrap().state.name(), "success");
}

#[tokio::test(start_paused = true)]
async fn after_a_halt_nothing_more_starts() {
    let log = Log::default();
    let scheduler =
        scheduler([log.tool("slow", 100_000).read_only(), log.tool("send", 0)]).concurrency(1);
    let mut batch = batch(&scheduler, &["slow", "slow", "send"]);
    idle(&mut batch).await;
    batch.halt();
    let events: Vec<_> = batch.collect().await;
    assert_eq!(log.lines(), ["+slow", "-slow"]);
    let not_run = |event: &&CallEvent| matches!(&event.state, CallState::Error { error, .. } if error.code() == ToolError::NOT_RUN);
    assert_eq!(events.iter().filter(not_run).count(), 2);
}

#[tokio::test(start_paused = true)]
async fn one_call_can_be_cancelled_queued_or_running() {
    let log = Log::default();
    let scheduler =
        scheduler([log.tool("a", 100_000), log.tool("b", 1), log.tool("c", 1)]).concurrency(1);
    let mut batch = batch(&scheduler, &["a", "b", "c"]);
    batch.seal();
    idle(&mut batch).await;
    let active = scheduler.active();
    assert_eq!(
        active.iter().map(|call| call.state.name()).collect::<Vec<_>>(),
        ["executing", "scheduled", "scheduled"]
    );
    active[1].cancel();
    active[0].cancel();
    let events = finish(batch).await;
    assert_eq!(
        (states(&events, "0"), states(&events, "1")),
        (vec!["cancelled"], vec!["cancelled"])
    );
    assert_eq!(log.lines(), ["+a", "+c", "-c"]);
    assert!(scheduler.active().is_empty());
}

#[tokio::test(start_paused = true)]
async fn dropping_a_batch_signals_its_tools() {
    let log = Log::default();
    let seen = log.clone();
    let tool = Tool::new_with_context("wait", "", move |(): (), context: Context| {
        let seen = seen.clone();
        async move {
            context.cancel_token().cancelled().await;
            seen.push("signalled");
            Ok(())
        }
    });
    let scheduler = scheduler([tool.read_only()]);
    let mut batch = batch(&scheduler, &["wait"]);
    idle(&mut batch).await;
    drop(batch);
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(log.lines(), ["signalled"]);
    assert!(scheduler.active().is_empty());
}

#[tokio::test(start_paused = true)]
async fn timeouts_and_panics_become_errors_and_are_counted() {
    let log = Log::default();
    let scheduler = scheduler([
        log.tool("slow", 60_000).with_timeout(Duration::from_secs(1)),
        log.tool("fine", 40),
        log.tool("rule", 0).with_rule(|_| panic!("in a rule")),
        Tool::new("panics", "", |(): ()| async { if true { panic!("boom") } else { Ok(()) } }),
    ]);
    let slow = scheduler.call("slow", json!({})).await.unwrap_err();
    assert_eq!((slow.code(), slow.is_recoverable()), (ToolError::TIMEOUT, false));
    assert_eq!(
        scheduler.call("panics", json!({})).await.unwrap_err().message(),
        "panics crashed: boom"
    );
    assert_eq!(scheduler.call("rule", json!({})).await.unwrap_err().code(), ToolError::PANIC);
    scheduler.call("fine", json!({})).await.unwrap();
    scheduler.call("fine", json!({"n": "x"})).await.unwrap_err();
    let fine = scheduler.stats()["fine"];
    assert_eq!((fine.calls, fine.errors, fine.max_time), (2, 1, Duration::from_millis(40)));
    assert!(!log.lines().contains(&"-slow".to_owned()));
    scheduler.reset_stats();
    assert!(scheduler.stats().is_empty());
}

#[tokio::test]
async fn a_flood_of_progress_leaves_only_the_latest() {
    let tool = Tool::new_with_context("count", "", |(): (), context: Context| async move {
        (1..=10_000).for_each(|n| context.progress(Progress::new(n.into(), None)));
        Ok(context.tool_call_id().to_owned())
    });
    let events = finish(batch(&scheduler([tool]), &["count"])).await;
    assert_eq!(
        states(&events, "0"),
        ["validating", "scheduled", "executing", "progress", "success"]
    );
    assert!(
        matches!(&events[3].state, CallState::Progress { progress, .. } if progress.done == Some(10_000.0))
    );
}

#[tokio::test]
async fn a_recovery_retries_only_what_had_no_effect() {
    let log = Log::default();
    let failing = |name: &'static str, error: ToolError| {
        let log = log.clone();
        Tool::new(name, "", move |(): ()| {
            log.push(name);
            std::future::ready(Err::<(), _>(error.clone()))
        })
    };
    let scheduler = scheduler([
        failing("safe", ToolError::new("busy", "busy").recoverable()),
        failing("unsafe", ToolError::new("busy", "busy")),
        failing("gone", ToolError::new("gone", "gone")),
    ])
    .recover("busy", |_| async { Recovery::Retry })
    .recover("gone", |error| async move {
        Recovery::Reply(ToolReply::text(format!("cached, as {error}")))
    });
    scheduler.call("safe", json!({})).await.unwrap_err();
    scheduler.call("unsafe", json!({})).await.unwrap_err();
    assert_eq!(
        scheduler.call("gone", json!({})).await.unwrap().output.to_text(),
        "cached, as gone"
    );
    assert_eq!(log.lines(), ["safe", "safe", "unsafe", "gone"]);
}

#[tokio::test]
async fn a_destructive_call_runs_only_after_its_checkpoint() {
    struct Saver(Log);
    #[async_trait]
    impl Checkpointer for Saver {
        async fn checkpoint(&self, tool: &Tool, input: &Value) -> Result<(), ToolError> {
            self.0.push(format!("save {}", tool.name()));
            if input["n"] == 1 { Err("disk full".into()) } else { Ok(()) }
        }
    }
    let log = Log::default();
    let scheduler = scheduler([log.tool("edit", 0).destructive(), log.tool("send", 0)])
        .checkpointer(Saver(log.clone()));
    finish(batch(&scheduler, &["send", "edit"])).await;
    let error = scheduler.call("edit", json!({"n": 1})).await.unwrap_err();
    assert_eq!(error.code(), ToolError::CHECKPOINT_FAILED);
    assert_eq!(log.lines(), ["+send", "-send", "save edit", "+edit", "-edit", "save edit"]);
}

#[tokio::test(start_paused = true)]
async fn a_result_just_past_the_time_limit_goes_with_the_error() {
    let tool = Log::default().tool("t", 1100).with_timeout(Duration::from_secs(1));
    let error = scheduler([tool]).call("t", json!({"n": 7})).await.unwrap_err();
    assert_eq!(
        (error.code(), error.details()),
        (ToolError::TIMEOUT, Some(&json!({"lateResult": r#"{"n":7}"#})))
    );
}

#[tokio::test(start_paused = true)]
async fn a_cancel_does_not_wait_for_a_checkpoint() {
    struct Stalls;
    #[async_trait]
    impl Checkpointer for Stalls {
        async fn checkpoint(&self, _: &Tool, _: &Value) -> Result<(), ToolError> {
            std::future::pending().await
        }
    }
    let scheduler = scheduler([Log::default().tool("edit", 0).destructive()]).checkpointer(Stalls);
    let mut batch = batch(&scheduler, &["edit"]);
    batch.seal();
    idle(&mut batch).await;
    batch.cancel();
    assert_eq!(states(&idle(&mut batch).await, "0"), ["cancelled"]);
}

#[tokio::test(start_paused = true)]
async fn a_list_of_calls_runs_with_no_model_until_its_token_is_cancelled() {
    let (log, cancel) = (Log::default(), CancelToken::new());
    let scheduler = scheduler([log.tool("quick", 1), log.tool("slow", 100_000).destructive()]);
    let calls = [("a", "quick"), ("b", "slow"), ("c", "quick")]
        .map(|(id, name)| Call::new(id, name, json!({})));
    let mut batch = scheduler.run(calls, &cancel).await;
    assert_eq!(states(&idle(&mut batch).await, "a").last(), Some(&"success"));
    cancel.cancel();
    let events: Vec<_> = batch.collect().await;
    assert_eq!(
        (states(&events, "b"), states(&events, "c")),
        (vec!["cancelled"], vec!["cancelled"])
    );
    assert_eq!(log.lines(), ["+quick", "-quick", "+slow"]);
}

#[tokio::test(start_paused = true)]
async fn many_batches_share_the_total_limit() {
    let log = Log::default();
    let scheduler = scheduler([log.tool("t", 10)]).total_concurrency(3);
    futures::future::join_all((0..4).map(|_| finish(batch(&scheduler.clone(), &["t"; 4])))).await;
    let running = log.lines().into_iter().scan(0, |running, line| {
        *running += if line == "+t" { 1 } else { -1 };
        Some(*running)
    });
    assert_eq!((running.max(), log.lines().len()), (Some(3), 32));
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_nobody_polls_does_not_keep_its_permit() {
    let log = Log::default();
    let scheduler = scheduler([log.tool("t", 10)]).total_concurrency(1);
    let mut stalled = batch(&scheduler, &["t"]);
    stalled.seal();
    while stalled.next().await.unwrap().state.name() != "executing" {}
    let other = finish(batch(&scheduler, &["t"]));
    tokio::time::timeout(Duration::from_secs(10), other).await.unwrap();
    finish(stalled).await;
    assert_eq!(log.lines(), ["+t", "-t", "+t", "-t"]);
}
