use crate::*;

fn failing(error: Error) -> ScriptedModel {
    ScriptedModel::from_fn(move |_| Script::new().fail(error.clone()))
}

fn waits(events: &[Event]) -> Vec<Option<u64>> {
    let wait = |event: &Event| match event {
        Event::StepRetracted { retry_in_ms, .. } => Some(*retry_in_ms),
        _ => None,
    };
    events.iter().filter_map(wait).collect()
}

#[tokio::test(start_paused = true)]
async fn a_passing_fault_is_retried_twice_with_backoff() {
    let start = tokio::time::Instant::now();
    let (events, result) =
        events(Agent::builder(failing(error(ErrorKind::Overloaded))).build().unwrap().stream("Go"))
            .await;
    let [Some(first @ 375..=500), Some(second @ 750..=1000), None] = waits(&events)[..] else {
        panic!("{events:?}")
    };
    assert_eq!(start.elapsed(), Duration::from_millis(first + second));
    assert_eq!(result.error().unwrap().kind(), ErrorKind::Overloaded);
}

#[tokio::test(start_paused = true)]
async fn the_providers_wait_is_honoured_unless_it_is_too_long() {
    let limited = |seconds| {
        Script::new().fail(error(ErrorKind::RateLimit).with_retry_after(SECOND * seconds))
    };
    let agent = Agent::builder(ScriptedModel::new([limited(48), limited(3600)])).build().unwrap();
    let (events, result) = events(agent.stream("Go")).await;
    assert_eq!(waits(&events), [Some(48_000), None]);
    assert_eq!(result.error().unwrap().retry_after(), Some(SECOND * 3600));
}

#[tokio::test]
async fn a_bad_key_quota_or_request_goes_straight_to_the_fallback() {
    for kind in [ErrorKind::Auth, ErrorKind::Quota, ErrorKind::InvalidRequest] {
        let (first, second) = (
            failing(error(kind)),
            ScriptedModel::new([call("look"), say("Done.")]).with_id("spare"),
        );
        let agent = Agent::builder(first.clone())
            .fallback(second)
            .tool(Ran::default().tool("look", 0))
            .build()
            .unwrap();
        let result = agent.run("Go").await.unwrap();
        assert_eq!((first.calls().len(), result.steps()[1].model.as_str()), (1, "scripted:spare"));
    }
}

#[tokio::test]
async fn a_request_that_may_have_had_effects_is_never_sent_again() {
    let (first, second) = (
        failing(error(ErrorKind::Network).with_possible_effects()),
        ScriptedModel::new([say("No.")]),
    );
    Agent::builder(first.clone())
        .fallback(second.clone())
        .build()
        .unwrap()
        .run("Go")
        .await
        .unwrap_err();
    assert_eq!((first.calls().len(), second.calls().len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_step_that_breaks_is_retracted_with_its_calls_and_its_usage_counts() {
    let ran = Ran::default();
    let broken = say("Wrong").call("read", json!({})).call("send", json!({})).wait(SECOND);
    let broken = broken.fail(error(ErrorKind::Truncated).with_usage(Usage::new(100, 7)));
    let malformed = say("Also wrong").finish(Finish::Error).usage(100, 3);
    let model = ScriptedModel::new([broken, malformed, say("Right").usage(100, 1)]);
    let agent = Agent::builder(model.clone())
        .tools([ran.tool("read", 0).read_only(), ran.tool("send", 0)])
        .build()
        .unwrap();
    let (events, result) = events(agent.stream("Go")).await;
    assert_eq!(
        (waits(&events).len(), result.text().as_str(), result.usage().total()),
        (2, "Right", Some(311))
    );
    assert_eq!((result.messages().len(), model.calls()[2].prompt.len()), (1, 1));
    assert_eq!(ran.names(), ["read"]);
}

#[tokio::test(start_paused = true)]
async fn each_step_and_each_model_has_its_own_retries_and_tools_do_not_run_again() {
    let ran = Ran::default();
    let down = || Script::new().fail(error(ErrorKind::Network));
    let first = ScriptedModel::new([down(), down(), call("send"), down(), down(), down()]);
    let second = ScriptedModel::new([down(), down(), say("Done.")]);
    let agent = Agent::builder(first).fallback(second).tool(ran.tool("send", 0)).build().unwrap();
    assert_eq!(agent.run("Go").await.unwrap().text(), "Done.");
    assert_eq!(ran.names(), ["send"]);
}

#[tokio::test]
async fn a_fallbacks_error_does_not_hide_the_first_models() {
    let agent = Agent::builder(failing(error(ErrorKind::Auth)))
        .fallback(failing(error(ErrorKind::ModelNotFound)))
        .build()
        .unwrap();
    let failed = agent.run("Go").await.unwrap_err();
    assert_eq!(failed.to_string(), "model-not-found (model 1 failed first: auth)");
    assert_eq!(failed.error().unwrap().kind(), ErrorKind::ModelNotFound);
}

#[tokio::test]
async fn a_run_that_no_model_answered_goes_on_later_without_running_its_tool_again() {
    let (ran, store) = (Ran::default(), MemoryStore::new());
    let down = || Script::new().fail(error(ErrorKind::Quota));
    let first = ScriptedModel::new([call("pay"), down(), say("Paid.")]);
    let agent = Agent::builder(first).fallback(ScriptedModel::new([down()]));
    let agent = agent.tool(ran.tool("pay", 0)).build().unwrap();
    let open = async || Journal::open(store.clone(), "k").await.unwrap();
    let mut journal = open().await;
    journal.begin([Message::user("Go")]).unwrap();
    agent.run(journal).await.unwrap_err();

    let mut journal = open().await;
    journal.retry().unwrap();
    let done = agent.run(journal).await.unwrap();
    assert_eq!((done.text().as_str(), ran.names().len()), ("Paid.", 1));
    assert_eq!(results(done.messages()), ["pay done"]);
    let mut stored = open().await;
    assert_eq!((stored.runs().len(), stored.history()), (1, done.history()));
    assert_eq!(stored.retry().unwrap_err().kind(), ErrorKind::InvalidRequest);
}

#[tokio::test]
async fn only_the_last_runs_own_harmless_failure_can_be_retried() {
    let fail = async |mut journal: Journal, error| {
        journal.begin([Message::user("Go")]).unwrap();
        let agent = Agent::builder(failing(error)).build().unwrap();
        agent.run(journal).await.unwrap_err().into_result().into_journal()
    };
    let mut journal = fail(Journal::new(), error(ErrorKind::Network).with_possible_effects()).await;
    assert!(journal.retry().is_err());

    let mut journal = fail(journal, error(ErrorKind::Auth)).await;
    let second = journal.runs()[1].id().to_owned();
    journal.rewind(&second).unwrap();
    assert!(journal.retry().is_err());
}

#[tokio::test(start_paused = true)]
async fn a_hook_sees_the_steps_model_and_the_error_before_it() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let noted = seen.clone();
    let agent = Agent::builder(failing(error(ErrorKind::Overloaded)))
        .retry(Retry::times(1))
        .fallback(ScriptedModel::new([call("look"), say("Done.")]).with_id("spare"))
        .tool(Ran::default().tool("look", 0))
        .before_step(move |step| {
            let error = step.last_error().map_or("none".into(), Error::to_string);
            noted.lock().unwrap().push(format!("{} {error}", step.model().model_id()));
            async { step }
        });
    agent.build().unwrap().run("Go").await.unwrap();
    assert_eq!(
        *seen.lock().unwrap(),
        ["model none", "model overloaded", "spare overloaded", "spare none"]
    );
}

#[tokio::test]
async fn a_backend_that_panics_is_a_failed_attempt() {
    let agent = Agent::builder(ScriptedModel::from_fn(|_| panic!("boom")))
        .fallback(ScriptedModel::new([say("Hi")]));
    let (events, result) = events(agent.build().unwrap().stream("Go")).await;
    assert!(result.text() == "Hi" && json!(events).to_string().contains("panicked: boom"));
}

#[tokio::test]
async fn a_backend_that_keeps_the_history_gets_one_session_from_the_first_message_on() {
    let can = provider_core::Capabilities::default().with_keeps_history(true);
    let model = failing(error(ErrorKind::Auth)).with_capabilities(can);
    let agent = Agent::builder(model.clone()).build().unwrap();
    let first = agent.run("One").await.unwrap_err();
    agent.run(RunInput::new("Two").history(first.history())).await.unwrap_err();
    let session = |call: &CallOptions| {
        call.prompt[0].provider_options().get("scripted", "sessionId").cloned()
    };
    let [one, two] = model.calls().iter().map(session).collect::<Vec<_>>().try_into().unwrap();
    assert!(one.is_some() && one == two);
}
