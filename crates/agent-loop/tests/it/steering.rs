//! Messages during a run, pauses, and tools that a cancel waits for.

use crate::*;

fn roles(messages: &[Message]) -> Vec<Role> {
    messages.iter().map(Message::role).collect()
}

async fn open(store: &MemoryStore) -> Journal {
    Journal::open(store.clone(), "k").await.unwrap()
}

async fn begun(store: &MemoryStore) -> Journal {
    let mut journal = open(store).await;
    journal.begin([Message::user("Go")]).unwrap();
    journal
}

#[tokio::test(start_paused = true)]
async fn a_message_reaches_the_next_step_after_the_results_from_a_task_or_a_process() {
    for is_remote in [false, true] {
        let (ran, store) = (Ran::default(), MemoryStore::new());
        let model = ScriptedModel::new([call("send"), say("Done.")]);
        let agent = Agent::builder(model.clone()).tool(ran.tool("send", 5)).build().unwrap();
        let run = agent.stream(begun(&store).await);
        let (steering, run) = (run.steering(), tokio::spawn(run.finish()));
        tokio::time::sleep(SECOND).await;
        match is_remote {
            true => open(&store).await.steer(Message::user("In French")).await.unwrap(),
            false => steering.send(Message::user("In French")).unwrap(),
        }
        tokio::time::sleep(SECOND).await;
        assert!(
            open(&store).await.to_json().unwrap().contains("In French"),
            "it is stored at once"
        );
        let result = run.await.unwrap().unwrap();
        let prompt = &model.calls()[1].prompt;
        assert_eq!(roles(prompt), [Role::User, Role::Assistant, Role::Tool, Role::User]);
        assert_eq!((results(prompt), &*prompt[3].text()), (vec!["send done".into()], "In French"));
        assert_eq!(open(&store).await.to_json().unwrap(), result.journal().to_json().unwrap());
        assert!(steering.send(Message::user("Late")).is_err());
    }
}

#[tokio::test]
async fn a_message_that_comes_as_the_run_would_complete_is_answered() {
    for is_remote in [false, true] {
        let store = MemoryStore::new();
        let agent = Agent::builder(ScriptedModel::new([say("One."), say("Two.")])).build().unwrap();
        let mut run = agent.stream(begun(&store).await);
        until(&mut run, "step-end").await;
        match is_remote {
            true => open(&store).await.steer(Message::user("And?")).await.unwrap(),
            false => run.steering().send(Message::user("And?")).unwrap(),
        }
        assert_eq!(run.finish().await.unwrap().text(), "Two.");
        assert_eq!(open(&store).await.history().len(), 4);
    }
}

#[tokio::test]
async fn approvals_go_on_waiting_and_a_cancel_loses_no_message() {
    let (ran, store) = (Ran::default(), MemoryStore::new());
    let model = ScriptedModel::new([call("send"), call("send")]);
    let agent =
        Agent::builder(model.clone()).tool(ran.tool("send", 0).needs_approval()).build().unwrap();
    let asked = agent.run(begun(&store).await).await.unwrap_err().pending();
    let mut stale = open(&store).await;
    open(&store).await.steer(Message::user("Hurry")).await.unwrap();
    assert_eq!(open(&store).await.pending(), asked);
    stale.answer(&asked[0].id, Answer::Once).unwrap();
    agent.run(stale).await.unwrap_err();
    assert_eq!((ran.names().len(), &*model.calls()[1].prompt[3].text()), (1, "Hurry"));

    let (mut late, mut journal) = (open(&store).await, open(&store).await);
    journal.steer(Message::user("Stop that")).await.unwrap();
    journal.cancel().unwrap();
    journal.save().await.unwrap();
    assert_eq!(journal.history().last().unwrap().text(), "Stop that");
    assert_valid(&journal.history());
    assert_eq!(late.steer(Message::user("Hello?")).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert!(begun(&store).await.steer(Message::assistant("Forged")).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_pause_finishes_the_step_stores_no_ending_and_goes_on_elsewhere() {
    let (ran, store, pause) = (Ran::default(), MemoryStore::new(), CancelToken::new());
    let model = ScriptedModel::new([call("send").wait(SECOND), say("Done.")]);
    let agent = Agent::builder(model.clone()).tool(ran.tool("send", 1)).build().unwrap();
    let mut run = agent.stream(RunInput::new(begun(&store).await).pause_on(&pause));
    until(&mut run, "tool-call").await;
    pause.cancel();
    let paused = run.finish().await.unwrap_err();
    assert_eq!(
        (paused.outcome(), results(paused.messages())),
        (&Outcome::Paused, vec!["send done".into()])
    );
    let journal = open(&store).await;
    assert_eq!((journal.runs()[0].outcome(), model.calls().len()), (None, 1));
    assert_eq!((agent.run(journal).await.unwrap().text(), ran.names().len()), ("Done.".into(), 1));
}

#[tokio::test(start_paused = true)]
async fn a_cancel_waits_for_an_uninterruptible_tool_that_has_started() {
    let ran = Ran::default();
    let model = ScriptedModel::new([call("pay").call("pay", json!({}))]);
    let agent = Agent::builder(model).tool(ran.tool("pay", 60).destructive().uninterruptible());
    let mut run = agent.build().unwrap().stream("Go");
    until(&mut run, "executing").await;
    tokio::time::timeout(SECOND, run.next()).await.unwrap_err();
    let cancelled = run.cancel().await;
    let told = results(cancelled.messages());
    assert_eq!((cancelled.outcome(), &*told[0]), (&Outcome::Cancelled, "pay done"));
    assert!(told[1].contains("did not run") && ran.names().len() == 1);
}

#[tokio::test]
async fn a_message_waits_for_the_end_of_a_turn_that_the_provider_paused() {
    let mut paused = provider_core::FinishReason::from(Finish::Stop);
    paused.paused = true;
    let model = ScriptedModel::new([say("One, ").finish(paused), say("two."), say("Un, deux.")]);
    let mut run = Agent::builder(model.clone()).build().unwrap().stream("Count");
    until(&mut run, "text-delta").await;
    run.steering().send(Message::user("In French")).unwrap();
    run.finish().await.unwrap();
    let last = |call: &CallOptions| call.prompt.last().unwrap().text().into_owned();
    assert_eq!(model.calls().iter().map(last).collect::<Vec<_>>(), ["Count", "One, ", "In French"]);
}
