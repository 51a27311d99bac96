use crate::*;

async fn open(store: &MemoryStore) -> Journal {
    Journal::open(store.clone(), "chat").await.unwrap()
}

async fn begun(store: &MemoryStore) -> Journal {
    let mut journal = open(store).await;
    journal.begin([Message::user("Go")]).unwrap();
    journal
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_each_call_goes_by_its_effect() {
    let (ran, store) = (Ran::default(), MemoryStore::new());
    let model = ScriptedModel::new([
        call("read").call("send", json!({})).call("edit", json!({})),
        say("Done."),
    ]);
    let tools =
        [ran.tool("read", 9).read_only(), ran.tool("send", 9), ran.tool("edit", 0).destructive()];
    let agent = Agent::builder(model).tools(tools).build().unwrap();
    tokio::time::timeout(SECOND, agent.run(begun(&store).await)).await.unwrap_err();

    let journal = open(&store).await;
    assert_eq!(journal.runs()[0].outcome(), None);
    let told = results(agent.run(journal).await.unwrap().messages());
    assert!(
        told[0] == "read done" && told[1].contains("outcome is unknown") && told[2] == "edit done",
        "{told:?}"
    );
    assert_eq!(ran.names(), ["read", "send", "read", "edit"]);
}

#[tokio::test]
async fn of_many_who_approve_at_once_one_runs_the_tool() {
    let (ran, store) = (Ran::default(), MemoryStore::new());
    let agent = Agent::builder(ScriptedModel::new([call("send"), say("Done.")]))
        .tool(ran.tool("send", 0).needs_approval())
        .build()
        .unwrap();
    let id = agent.run(begun(&store).await).await.unwrap_err().pending()[0].id.clone();
    let mut runs = Vec::new();
    for _ in 0..10 {
        let mut journal = open(&store).await;
        journal.answer(&id, Answer::Once).unwrap();
        runs.push(agent.run(journal));
    }
    let endings = futures::future::join_all(runs).await;
    let conflicts = endings.iter().filter(|ending| {
        ending.as_ref().is_err_and(|lost| lost.error().unwrap().kind() == ErrorKind::Conflict)
    });
    assert_eq!((conflicts.count(), ran.names().len()), (9, 1));
}

#[tokio::test]
async fn a_driver_that_lost_its_run_starts_no_tool() {
    let (ran, store) = (Ran::default(), MemoryStore::new());
    let agent = Agent::builder(ScriptedModel::new([call("send"), say("Done.")]))
        .tool(ran.tool("send", 0))
        .build()
        .unwrap();
    let mut slow = agent.stream(begun(&store).await);
    until(&mut slow, "scheduled").await;
    let mut watcher = open(&store).await;
    agent.run(open(&store).await).await.unwrap();
    let lost = slow.finish().await.unwrap_err();
    assert_eq!((lost.error().unwrap().kind(), ran.names().len()), (ErrorKind::Conflict, 1));
    assert_valid(&lost.history());
    watcher.catch_up().await.unwrap();
    assert_eq!(watcher.runs()[0].text(), "Done.");
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_a_request_is_sent_again_unless_it_had_effects() {
    for effects in [false, true] {
        let (store, can) = (MemoryStore::new(), provider_core::Capabilities::default());
        let model = ScriptedModel::new([say("So").hang(), say("Done.")])
            .with_capabilities(can.with_effects(effects));
        let agent = Agent::builder(model.clone()).build().unwrap();
        tokio::time::timeout(SECOND, agent.run(begun(&store).await)).await.unwrap_err();
        let (_, result) = events(agent.stream(open(&store).await)).await;
        assert_eq!(result.error().is_some_and(Error::may_have_effects), effects);
        assert_eq!(model.calls().len(), if effects { 1 } else { 2 });
    }
}

#[tokio::test]
async fn a_log_that_a_later_release_went_on_with_is_refused_by_name() {
    let store = MemoryStore::new();
    begun(&store).await.save().await.unwrap();
    let newer = [r#"{"format":"lariat-journal","version":3}"#, r#"{"type":"compacted"}"#];
    store.append("chat", 2, &newer.map(String::from)).await.unwrap();
    let error = Journal::open(store, "chat").await.unwrap_err();
    assert!(error.to_string().contains("in format 3"), "{error}");
}
