use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::future::join_all;
use lariat_agent_loop::CancelToken;
use lariat_server::{Agent, MemoryStore, Server, Store};
use lariat_testkit::ScriptedModel;
use serde_json::json;

use crate::rig::*;

const SHORT: Duration = Duration::from_millis(300);
const LONG: Duration = Duration::from_secs(600);

fn pair(agent: &Agent, lease: Duration) -> ([Replica; 2], [Arc<Link>; 2]) {
    let store = MemoryStore::new();
    let links = [Link::to(&store), Link::to(&store)];
    let start = |link: Arc<Link>| Replica::start(Server::builder(agent.clone(), link).lease(lease));
    (links.clone().map(start), links)
}

/// Calls `work`, and then says what came of it.
fn working(counter: &Counter) -> Agent {
    let model =
        ScriptedModel::from_fn(|call| match call.prompt.last().unwrap().tool_results().next() {
            None => says("Working. ").call("work", json!({})),
            Some(result) => says(&result.output.to_text()),
        });
    agent(&model, [counter.tool("work")])
}

#[tokio::test]
async fn another_replica_streams_a_run_live_and_stops_it() {
    let model = ScriptedModel::new([says("So far").hang()]);
    let ([driver, other], _) = pair(&agent(&model, []), LONG);
    let near = Stream::open(driver.submit(user("u", "Hi"))).await;
    let far = Stream::open(other.get("chat/c/stream")).await.seen("So far").await;
    assert_eq!(json_of(other.post("chat/c/stop", "")).await["stopped"], true);
    assert_eq!(near.rest().await, far.rest().await);
    assert_eq!(other.last_message().await.text(), "So far");
    assert_eq!(json_of(driver.post("chat/c/stop", "")).await["stopped"], false);
}

#[tokio::test]
async fn a_retraction_is_relayed() {
    let gate = CancelToken::new();
    let ([driver, other], _) = pair(&crate::streaming::failing_once(&gate), LONG);
    drop(Stream::open(driver.submit(user("u", "Hi"))).await);
    let far =
        Stream::open(other.get("chat/c/stream").header(RESETS, "1")).await.seen("Worse").await;
    gate.cancel();
    assert_eq!(far.reply().await.parts, other.last_message().await.parts);
}

#[tokio::test(flavor = "multi_thread")]
async fn fifty_simultaneous_approvals_run_the_tool_once() {
    let counter = Counter::open();
    let model = ScriptedModel::new([calls("pay"), says("Done.")]);
    let (replicas, _) = pair(&agent(&model, [counter.tool("pay").needs_approval()]), LONG);
    let mut reply = replicas[0].say("Pay").await;
    reply.approve(true);
    let posts = (0..50).map(|turn| answer_to(replicas[turn % 2].submit(reply.message())));
    let mut statuses: Vec<_> =
        join_all(posts).await.into_iter().map(|(status, _)| status).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [[200].as_slice(), &[409; 49]].concat());
    assert_eq!(counter.runs(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_acknowledged_one_of_simultaneous_messages_is_kept() {
    let (replicas, _) = pair(&agent(&ScriptedModel::from_fn(|_| says("Yes")), []), LONG);
    let post = async |turn: usize| {
        let (status, _) = answer_to(replicas[turn % 2].submit(user(&turn.to_string(), "Hi"))).await;
        (status == 200).then(|| turn.to_string())
    };
    let mut acknowledged: Vec<_> =
        join_all((0..10).map(post)).await.into_iter().flatten().collect();
    let stored = replicas[0].conversation().await;
    let asked = stored["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "user");
    let mut kept: Vec<_> = asked.map(|message| message["id"].as_str().unwrap()).collect();
    kept.sort_unstable();
    acknowledged.sort_unstable();
    assert!(kept == acknowledged && kept.len() >= 5, "{kept:?} {acknowledged:?}");
}

#[tokio::test]
async fn a_deserted_run_is_taken_up_with_no_client_and_leaves_nothing_behind() {
    let counter = Counter::default();
    let ([driver, other], links) = pair(&working(&counter), SHORT);
    drop(Stream::open(driver.submit(user("u", "Hi"))).await);
    until(async || counter.runs() == 1).await;
    links[0].cut.store(true, Ordering::SeqCst);

    until(async || links[1].store.list("live/").await.unwrap().is_empty()).await;
    let stored = other.conversation().await;
    assert_eq!(stored["status"], "idle");
    assert!(other.last_message().await.text().contains("outcome is unknown"));
    assert_refused(answer_to(driver.get("health")).await, 503, "the link is cut");

    // The first driver comes back, and its late result changes nothing.
    links[0].cut.store(false, Ordering::SeqCst);
    counter.gate.cancel();
    driver.shutdown.cancel();
    driver.served.await.unwrap().unwrap();
    assert_eq!((other.conversation().await, counter.runs()), (stored, 1));
}

#[tokio::test]
async fn a_reader_follows_a_run_from_one_driver_to_the_next() {
    let counter = Counter::default();
    let ([driver, other], links) = pair(&working(&counter), SHORT);
    drop(Stream::open(driver.submit(user("u", "Hi"))).await);
    until(async || counter.runs() == 1).await;
    let far = Stream::open(other.get("chat/c/stream")).await.seen("tool-input-available").await;
    links[0].cut.store(true, Ordering::SeqCst);
    let reply = far.reply().await;
    assert_eq!(reply.ending, "stop");
    assert_eq!(reply.parts, other.last_message().await.parts);
}

#[tokio::test(start_paused = true)]
async fn a_living_driver_keeps_a_long_run() {
    // No socket: a paused clock would leap ahead while it waited for one.
    use lariat_server::axum::body::Body;
    use lariat_server::axum::http::Request;
    use tower_service::Service;

    let (counter, store) = (Counter::default(), Arc::new(MemoryStore::new()));
    let build = || Server::builder(working(&counter), store.clone()).lease(SHORT).build().unwrap();
    let (driver, _other) = (build(), build());
    let post = Request::post("/api/chat").header("host", "localhost");
    let body = Body::from(json!({"id": "c", "message": user("u", "Hi")}).to_string());
    let post = post.header("content-type", "application/json").body(body).unwrap();
    let response = driver.router::<()>().call(post).await.unwrap();

    tokio::time::sleep(SHORT * 250).await;
    counter.gate.cancel();
    let body = lariat_server::axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap();
    let reply = crate::client::Reply::default().extended_by(std::str::from_utf8(&body).unwrap());
    assert_eq!(reply.text(), "Working. {}");
}

#[tokio::test]
async fn a_replica_goes_on_with_its_own_run_once_its_store_is_back() {
    let (counter, link) = (Counter::default(), Link::to(&MemoryStore::new()));
    let server = Replica::start(Server::builder(working(&counter), link.clone()).lease(SHORT));
    let stream = Stream::open(server.submit(user("u", "Hi"))).await;
    until(async || counter.runs() == 1).await;
    link.cut.store(true, Ordering::SeqCst);
    counter.gate.cancel();
    assert_eq!(stream.reply().await.ending, "error: the link is cut");
    assert_eq!(answer_to(server.submit(user("lost", "Hi"))).await.0, 503);
    link.cut.store(false, Ordering::SeqCst);
    assert!(server.last_message().await.text().contains("outcome is unknown"));
    assert_eq!(counter.runs(), 1);
}

#[tokio::test]
async fn a_run_that_reaches_the_store_after_its_append_timed_out_is_taken_up() {
    let link = Link::to(&MemoryStore::new());
    let agent = agent(&ScriptedModel::new([says("Yes")]), []);
    let server = Replica::start(Server::builder(agent, link.clone()).lease(SHORT));
    link.times_out.store(true, Ordering::SeqCst);
    assert_refused(answer_to(server.submit(user("u", "Hi"))).await, 503, "timed out");

    // The replica looks for the run meanwhile, and finds none.
    tokio::time::sleep(SHORT * 2).await;
    let entries = link.delayed.lock().unwrap().clone();
    link.store.append("chat//c", 0, &entries).await.unwrap();
    assert_eq!(server.last_message().await.text(), "Yes");
    until(async || link.store.list("live/").await.unwrap().is_empty()).await;
}

#[tokio::test]
async fn a_run_whose_driver_is_gone_can_be_stopped() {
    let model = ScriptedModel::from_fn(|_| says("So far").hang());
    let ([driver, other], links) = pair(&agent(&model, []), SHORT);
    drop(Stream::open(driver.submit(user("u", "Hi"))).await);
    links[0].cut.store(true, Ordering::SeqCst);
    assert_eq!(json_of(other.post("chat/c/stop", "")).await["stopped"], true);
    assert_eq!(other.conversation().await["messages"][1]["metadata"]["status"], "cancelled");
}

#[tokio::test]
async fn a_drain_refuses_new_runs_and_finishes_those_under_way() {
    let counter = Counter::default();
    let server = Replica::alone(working(&counter));
    let stream = Stream::open(server.submit(user("u", "Hi"))).await;
    server.shutdown.cancel();
    until(async || answer_to(server.get("health")).await.0 == 503).await;
    assert_refused(answer_to(server.submit(user("late", "Hi"))).await, 503, "shutting down");
    counter.gate.cancel();
    assert_eq!(stream.reply().await.text(), "Working. {}");
    server.served.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_run_that_outlasts_the_drain_breaks_its_stream_and_goes_to_the_next_start() {
    let (counter, store) = (Counter::default(), Arc::new(MemoryStore::new()));
    let builder = || Server::builder(working(&counter), store.clone()).lease(SHORT);
    let first = Replica::start(builder().drain_timeout(Duration::ZERO));
    let stream = Stream::open(first.submit(user("u", "Hi"))).await;
    until(async || counter.runs() == 1).await;
    first.shutdown.cancel();
    assert!(stream.response.bytes().await.is_err(), "a clean end would count as success");
    first.served.await.unwrap().unwrap();
    assert!(Replica::start(builder()).last_message().await.text().contains("outcome is unknown"));
    assert_eq!(counter.runs(), 1);
}

#[tokio::test]
async fn a_paused_replica_cannot_write_to_a_new_conversation_of_the_same_id() {
    let (store, counter) = (MemoryStore::new(), Counter::open());
    // Each replica's steps wait for its gate.
    let start = |link, lease, script: lariat_testkit::Script| {
        let (gate, reached) = (CancelToken::new(), CancelToken::new());
        let model = ScriptedModel::from_fn(move |_| script.clone());
        let (opened, at_step) = (gate.clone(), reached.clone());
        let agent = agent(&model, [counter.tool("work")]).to_builder().before_step(move |step| {
            at_step.cancel();
            let opened = opened.clone();
            async move {
                opened.cancelled().await;
                step
            }
        });
        let server = Server::builder(agent.build().unwrap(), link).lease(lease);
        (Replica::start(server), reached, gate)
    };
    let link = Link::to(&store);
    link.deaf.store(true, Ordering::SeqCst);
    let (paused, has_paused, wake) = start(link, LONG, calls("work"));
    drop(Stream::open(paused.submit(user("u", "Old"))).await);
    has_paused.cancelled().await;
    let known_length = store.read("chat//c", 0).await.unwrap().len();

    let (other, _, release) = start(Link::to(&store), SHORT, says("New answer."));
    let deleted = other.request(reqwest::Method::DELETE, "chat/c").send().await.unwrap();
    assert!(deleted.status().is_success());
    let stream = Stream::open(other.submit(user("u", "New"))).await;
    // The length alone does not tell the new log from the old one.
    until(async || store.read("chat//c", 0).await.unwrap().len() == known_length).await;

    wake.cancel();
    paused.shutdown.cancel();
    paused.served.await.unwrap().unwrap();
    release.cancel();
    assert_eq!(stream.reply().await.text(), "New answer.");
    assert_eq!((&*other.last_message().await.text(), counter.runs()), ("New answer.", 0));
}

#[tokio::test]
async fn a_relay_ends_when_its_reader_leaves() {
    let tick = |script: lariat_testkit::Script, _| script.text("x").wait(Duration::from_millis(10));
    let model = ScriptedModel::new([(0..12_000).fold(says("So far"), tick)]);
    let ([driver, other], links) = pair(&agent(&model, []), LONG);
    let near = Stream::open(driver.submit(user("u", "Hi"))).await.seen("So far").await;
    let sent = || links[0].mail_sent.load(Ordering::SeqCst);
    assert_eq!(sent(), 0);
    let far = Stream::open(other.get("chat/c/stream")).await;
    until(async || sent() > 3).await;
    drop(far);
    until(async || {
        let before = sent();
        tokio::time::sleep(Duration::from_millis(500)).await;
        sent() == before
    })
    .await;
    assert_eq!(json_of(driver.post("chat/c/stop", "")).await["stopped"], true);
    assert_eq!(near.reply().await.ending, "abort");
}

#[tokio::test]
async fn a_clean_shutdown_hands_its_runs_over_without_waiting_for_the_lease() {
    let (counter, store) = (Counter::default(), MemoryStore::new());
    let builder = || Server::builder(working(&counter), store.clone()).lease(LONG);
    let first = Replica::start(builder().drain_timeout(Duration::ZERO));
    drop(Stream::open(first.submit(user("u", "Hi"))).await);
    until(async || counter.runs() == 1).await;
    first.shutdown.cancel();
    first.served.await.unwrap().unwrap();
    assert!(Replica::start(builder()).last_message().await.text().contains("outcome is unknown"));
}
