//! What a caller can do, and that each call is safe to repeat.

use futures::future::try_join_all;
use lariat_agent_loop::provider_core::ToolOutput;
use lariat_agent_loop::{Answer, ErrorKind, Event, Outcome};
use lariat_temporal::Update;
use temporal_trials::{bytes_of, json_of};

use super::*;

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn a_conversation_goes_on_and_a_repeated_message_runs_once() {
    let model = ScriptedModel::new([says("First"), says("Second")]);
    let (scene, _worker) = Scene::with(Agent::builder(model.clone())).await;
    let sends = (0..8).map(|_| scene.agent.send(&scene.id, "One", Message::user("One")));
    let runs = try_join_all(sends).await.unwrap();
    assert!(runs.iter().all(|run| run.id() == runs[0].id()));
    assert_eq!(waited(&runs[0]).await.text(), "First");

    let second = waited(&scene.send("Two").await).await;
    let history: Vec<_> = second.history().iter().map(|it| it.text().into_owned()).collect();
    assert_eq!(history, ["One", "First", "Two", "Second"]);
    assert_eq!(waited(&scene.send("One").await).await.text(), "First");
    assert_eq!(model.calls().len(), 2);

    let conversation = runs[0].conversation();
    assert!(conversation.delete().await.unwrap() && !conversation.delete().await.unwrap());
    assert_eq!(runs[0].wait().await.unwrap_err().kind(), ErrorKind::Conflict);
}

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn approvals_and_client_tools_are_listed_shown_and_answered_once() {
    let work = Work::released();
    let model = ScriptedModel::new([calls("work").call("locate", json!({})), says("Done")]);
    let locate = Tool::client(Tool::spec_of::<()>("locate", "Asks the caller"));
    let agent = Agent::builder(model).tools([work.tool().needs_approval(), locate]);
    let (scene, _worker) = Scene::with(agent).await;
    let run = scene.send("Go").await;
    assert_eq!(*waited(&run).await.outcome(), Outcome::Suspended);
    assert_eq!(scene.shows("suspended").await, ["approval of work", "result of locate"]);
    let (conversation, listed) =
        (run.conversation(), scene.client.approvals(Some(&scene.rig.task_queue), 1));
    let (pending, listed) = (conversation.pending().await.unwrap(), listed.await.unwrap());
    assert_eq!((&listed[0].conversation, &listed[0].pending[..]), (&scene.id, &pending[..1]));

    let answers = [Answer::Once, Answer::Result(ToolOutput::text("Lisbon"))];
    for _ in 0..2 {
        for (call, answer) in pending.iter().zip(&answers) {
            conversation.answer(&call.id, answer.clone()).await.unwrap();
        }
        assert_eq!(results(&waited(&run).await), ["worked", "Lisbon"]);
    }
    let refusal = async |id| conversation.answer(id, Answer::Deny(None)).await.unwrap_err().kind();
    assert_eq!(refusal(&pending[0].id).await, ErrorKind::Conflict);
    assert_eq!(refusal("other").await, ErrorKind::InvalidRequest);
    assert_eq!(work.calls(), 1);
}

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn a_steering_message_reaches_the_run_once_or_begins_one() {
    let work = Work::default();
    let model = ScriptedModel::new([calls("work"), says("Done")]);
    let (scene, _worker) = Scene::with(Agent::builder(model.clone()).tool(work.tool())).await;
    let steer = |text: &'static str| scene.agent.steer(&scene.id, text, Message::user(text));
    let run = steer("Go").await.unwrap();
    soon(work.began.cancelled()).await;
    try_join_all((0..6).map(|_| steer("Faster"))).await.unwrap();
    work.released.cancel();
    assert_eq!(results(&waited(&run).await), ["worked"]);
    let prompt: Vec<_> = model.calls()[1].prompt.iter().map(|it| it.text().into_owned()).collect();
    assert_eq!(prompt, ["Go", "", "", "Faster"]);
    assert_eq!(steer("Faster").await.unwrap().id(), run.id());
}

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn a_follower_gets_tokens_and_a_cancel_keeps_them_and_spares_the_next_run() {
    let model = ScriptedModel::new([says("So far").hang(), says("Again").hang(), says("Done")]);
    let (scene, _worker) = Scene::with(Agent::builder(model)).await;
    let first_token = async |run: &RemoteRun| {
        let mut updates = run.follow().await.unwrap();
        loop {
            let update = soon(updates.next()).await.unwrap().unwrap();
            if let Update::Event(Event::TextDelta { delta, .. }) = update {
                break (delta, updates);
            }
        }
    };
    let first = scene.send("One").await;
    let (token, mut updates) = first_token(&first).await;
    assert_eq!(token, "So far");
    let cancelled = first.cancel().await.unwrap();
    assert_eq!((cancelled.outcome(), &*cancelled.text()), (&Outcome::Cancelled, "So far"));
    let mut last = None;
    while let Some(update) = soon(updates.next()).await.unwrap() {
        last = Some(update);
    }
    assert!(matches!(last, Some(Update::Event(Event::RunEnd(end))) if end.text() == "So far"));

    let second = scene.send("Two").await;
    first_token(&second).await;
    first.cancel().await.unwrap();
    let bad = scene.agent.send(&scene.id, "bad", Message::assistant("Hello")).await;
    assert_eq!(bad.unwrap_err().kind(), ErrorKind::InvalidRequest);
    assert!(second.conversation().journal().await.unwrap().runs()[1].is_open());
    assert_eq!(waited(&scene.send("Three").await).await.text(), "Done");
    assert_eq!(*waited(&second).await.outcome(), Outcome::Cancelled);
}

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn cancelling_the_workflow_cancels_the_run() {
    let work = Work::default();
    let (scene, _worker) = Scene::with(calling(work.tool())).await;
    let run = scene.send("Go").await;
    soon(work.began.cancelled()).await;
    scene.rig.workflow(&scene.key).cancel(Default::default()).await.unwrap();
    assert_eq!(*waited(&run).await.outcome(), Outcome::Cancelled);
    scene.shows("cancelled").await;
}

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn nothing_that_was_said_enters_the_history() {
    let failure = Error::new(ErrorKind::Auth, "secret error");
    let model = ScriptedModel::new([
        says("secret text").call("echo", json!({"what": "secret argument"})),
        Script::new().fail(failure),
    ]);
    let echo = Tool::new("echo", "Repeats", |input: serde_json::Map<_, _>| async {
        Ok(serde_json::Value::from(input))
    });
    let (scene, _worker) = Scene::with(Agent::builder(model).tool(echo.needs_approval())).await;
    let run = scene.send("secret prompt").await;
    scene.shows("suspended").await;
    run.conversation().answer(&waited(&run).await.pending()[0].id, Answer::Once).await.unwrap();
    let result = waited(&run).await;
    assert!(results(&result)[0].contains("secret") && result.error().is_some());
    scene.shows("failed").await;
    let history = scene.rig.histories(&scene.key).await.unwrap().remove(0);
    let text = String::from_utf8_lossy(&bytes_of(&history)).into_owned();
    assert!(text.contains("approval of echo") && text.contains("the run failed (auth)"));
    assert!(!text.contains("secret"), "{}", json_of(history).await.unwrap());
}
