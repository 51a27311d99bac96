//! Messages that arrive while a run is open, regenerating, and retrying.

use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::future::join_all;
use lariat_agent_loop::provider_core::Role;
use lariat_server::{Agent, Error, ErrorKind, MemoryStore, OnMessage, Server};
use lariat_testkit::{Script, ScriptedModel};
use serde_json::{Value, json};

use crate::rig::*;

/// Calls `work` once, and then repeats what the user has said.
fn repeating(tool: lariat_agent_loop::Tool) -> Agent {
    let model = ScriptedModel::from_fn(|call| {
        let said = call.prompt.iter().filter(|it| it.role() == Role::User).map(|it| it.text());
        match call.prompt.len() {
            1 => calls("work"),
            _ => says(&said.collect::<Vec<_>>().join("+")),
        }
    });
    agent(&model, [tool])
}

fn pair(agent: &Agent, policy: OnMessage) -> [Replica; 2] {
    let store = MemoryStore::new();
    [(); 2]
        .map(|()| Replica::start(Server::builder(agent.clone(), store.clone()).on_message(policy)))
}

fn regenerate(messages: Value) -> Value {
    json!({"id": "c", "messages": messages, "trigger": "regenerate-message"})
}

#[tokio::test]
async fn a_steering_message_joins_the_run_on_another_replica_once() {
    let counter = Counter::default();
    let [driver, other] = pair(&repeating(counter.tool("work")), OnMessage::Steer);
    let first = Stream::open(driver.submit(user("u1", "A"))).await;
    until(async || counter.runs() == 1).await;
    let second = Stream::open(other.submit(user("u2", "B"))).await;
    let repeated = Stream::open(driver.submit(user("u2", "B"))).await;
    assert_refused(answer_to(other.submit(user("u2", "C"))).await, 409, "has this id");
    counter.gate.cancel();
    for stream in [first, second, repeated, Stream::open(other.submit(user("u2", "B"))).await] {
        let reply = stream.reply().await;
        assert_eq!((&*reply.text(), &*reply.ending), ("A+B", "stop"));
    }
    assert_eq!(counter.runs(), 1);

    let messages = json!([user("u1", "A"), user("u2", "B")]);
    let again = Stream::open(other.post("chat", regenerate(messages))).await.reply().await;
    assert_eq!(again.text(), "A+B");
    let edit = json!({"id": "c", "message": user("u2", "D"), "messageId": "u2"});
    assert_eq!(Stream::open(other.post("chat", edit)).await.reply().await.text(), "A+D");
}

#[tokio::test]
async fn steering_leaves_an_approval_waiting() {
    let counter = Counter::open();
    let [server, _] = pair(&repeating(counter.tool("work").needs_approval()), OnMessage::Steer);
    let mut reply = server.say("A").await;
    assert_eq!(server.say("B").await.ending, "tool-calls");
    reply.approve(true);
    assert_eq!((&*server.go_on(reply).await.text(), counter.runs()), ("A+B", 1));
}

#[tokio::test]
async fn a_rejected_message_changes_nothing_and_is_taken_after_the_run() {
    let counter = Counter::default();
    let [driver, other] = pair(&repeating(counter.tool("work")), OnMessage::Reject);
    let first = Stream::open(driver.submit(user("u1", "A"))).await;
    assert_refused(answer_to(other.submit(user("u2", "B"))).await, 409, "not finished");
    let repeated = Stream::open(other.submit(user("u1", "A"))).await;
    counter.gate.cancel();
    assert_eq!([first.reply().await.text(), repeated.reply().await.text()], ["A", "A"]);
    assert_eq!(other.say("B").await.text(), "A+B");
}

#[tokio::test]
async fn an_interrupt_waits_longer_than_a_lease_for_a_tool_that_must_finish() {
    let (counter, store) = (Counter::default(), MemoryStore::new());
    let agent = repeating(counter.tool("work").uninterruptible());
    let lease = std::time::Duration::from_secs(2);
    let [driver, other] = [(); 2]
        .map(|()| Replica::start(Server::builder(agent.clone(), store.clone()).lease(lease)));
    drop(Stream::open(driver.submit(user("u1", "A"))).await);
    until(async || counter.runs() == 1).await;
    let second = tokio::spawn(Stream::open(other.submit(user("u2", "B"))));
    tokio::time::sleep(lease * 3 / 2).await;
    assert!(!second.is_finished());
    counter.gate.cancel();
    assert_eq!(second.await.unwrap().reply().await.text(), "A+B");
    let interrupted = other.conversation().await["messages"][1]["parts"].to_string();
    assert!(interrupted.contains("output-available"), "{interrupted}");
}

#[tokio::test]
async fn regenerating_from_an_old_tab_loses_no_later_turn() {
    let server = Replica::alone(agent(&ScriptedModel::from_fn(|_| says("Yes")), []));
    server.say("A").await;
    server.say("B").await;
    let (before, mut body) = (server.conversation().await, regenerate(json!([user("A", "A")])));
    assert_refused(answer_to(server.post("chat", &body)).await, 409, "later messages");
    assert_eq!(server.conversation().await, before);

    body["messageId"] = before["messages"][1]["id"].clone();
    Stream::open(server.post("chat", body)).await.reply().await;
    assert_eq!(server.conversation().await["messages"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn a_retry_goes_on_from_the_failed_step() {
    let (counter, down) = (Counter::open(), Error::new(ErrorKind::Auth, "the key was revoked"));
    let model = ScriptedModel::new([calls("work"), Script::new().fail(down), says("Done.")]);
    let [driver, other] = pair(&agent(&model, [counter.tool("work")]), OnMessage::default());
    assert_eq!(answer_to(other.post("chat/c/retry", "")).await.0, 404);
    let failed = driver.say("Go").await;
    assert!(failed.ending.contains("revoked"));

    let mut reply = Stream::open(other.post("chat/c/retry", "")).await.reply().await;
    assert_eq!((&reply.id, &*reply.text(), &*reply.ending), (&failed.id, "Done.", "stop"));
    assert_eq!(reply.part("tool-work")["state"], "output-available");
    assert_eq!((counter.runs(), model.calls().len()), (1, 3));
    assert_refused(answer_to(other.post("chat/c/retry", "")).await, 409, "only if it failed");
}

#[tokio::test]
async fn a_message_that_is_sent_to_two_replicas_at_once_is_stored_and_answered_once() {
    for (policy, is_open) in [(OnMessage::Interrupt, true), (OnMessage::Reject, false)] {
        // The second answer takes long enough for the slower replica to find it under way.
        let model = ScriptedModel::from_fn(|call| match call.prompt.len() {
            1 => calls("work"),
            _ => {
                let times = call.prompt.iter().filter(|it| it.text() == "B").count();
                Script::new().wait(Duration::from_millis(400)).text(times.to_string())
            }
        });
        let (counter, store) = (Counter::default(), MemoryStore::new());
        let agent = agent(&model, [counter.tool("work")]);
        let replicas = [(); 2].map(|()| {
            Replica::start(Server::builder(agent.clone(), Link::to(&store)).on_message(policy))
        });
        let first = Stream::open(replicas[0].submit(user("u1", "A"))).await;
        until(async || counter.runs() == 1).await;
        if !is_open {
            counter.gate.cancel();
            first.reply().await;
        }

        let streams = join_all(replicas.iter().map(|it| Stream::open(it.submit(user("u2", "B")))));
        let streams = streams.await;
        counter.gate.cancel();
        for reply in join_all(streams.into_iter().map(Stream::reply)).await {
            assert_eq!((&*reply.text(), &*reply.ending), ("1", "stop"), "{policy:?}");
        }
        assert_eq!(model.calls().len(), if is_open { 2 } else { 3 }, "{policy:?}");
    }
}

#[tokio::test]
async fn of_two_steering_messages_with_one_id_at_once_only_one_is_stored() {
    for (texts, wanted) in [(["B", "B"], [200, 200]), (["B", "C"], [200, 409])] {
        let link = Link::to(&MemoryStore::new());
        let agent = repeating(Counter::open().tool("work").needs_approval());
        let replicas = [(); 2].map(|()| {
            let server = Server::builder(agent.clone(), link.clone());
            Replica::start(server.on_message(OnMessage::Steer))
        });
        let mut reply = replicas[0].say("A").await;

        // Both replicas have read the journal before either writes.
        link.holds_writers.store(true, Ordering::SeqCst);
        let posts = [0, 1]
            .map(|at: usize| tokio::spawn(answer_to(replicas[at].submit(user("u2", texts[at])))));
        until(async || link.writers_held.load(Ordering::SeqCst) == 2).await;
        link.holds_writers.store(false, Ordering::SeqCst);
        let mut statuses: Vec<u16> =
            join_all(posts).await.into_iter().map(|post| post.unwrap().0).collect();
        let taken = texts[statuses.iter().position(|status| *status == 200).unwrap()];
        statuses.sort_unstable();
        assert_eq!(statuses, wanted);

        reply.approve(true);
        assert_eq!(replicas[1].go_on(reply).await.text(), format!("A+{taken}"));
    }
}
