use std::sync::atomic::Ordering;

use futures::future::join_all;
use lariat_agent_loop::{Journal, Message};
use lariat_server::{MemoryStore, Server};
use lariat_testkit::{Script, ScriptedModel};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::rig::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_that_never_reads_holds_back_nobody() {
    // More than a socket's buffers hold.
    let piece = "x".repeat(1 << 16);
    let long = Script::new().write(move |out| (0..160).for_each(|_| out.text(&piece)));
    let (counter, model) = (Counter::default(), ScriptedModel::new([calls("wait"), long]));
    let server = Replica::alone(agent(&model, [counter.tool("wait")]));
    let quick = Stream::open(server.submit(user("u", "Hi"))).await;
    let mut stalled = tokio::net::TcpStream::connect(&server.address).await.unwrap();
    let request = "GET /api/chat/c/stream HTTP/1.0\r\nhost: localhost\r\nconnection: close\r\n\r\n";
    stalled.write_all(request.as_bytes()).await.unwrap();
    stalled.readable().await.unwrap();
    counter.gate.cancel();

    let body = quick.rest().await;
    assert!(body.len() > 10 << 20 && body.contains(r#""finishReason":"stop""#));
    let mut late = String::new();
    stalled.read_to_string(&mut late).await.unwrap();
    assert!(late.ends_with(&body));
}

pub(crate) async fn browsers_share_one_reading_of_the_journal(browsers: usize) {
    let (counter, store) = (Counter::default(), MemoryStore::new());
    let agent = agent(&ScriptedModel::new([calls("wait"), says("Done.")]), [counter.tool("wait")]);
    let link = Link::to(&store);
    let driver = Replica::start(Server::builder(agent.clone(), Link::to(&store)));
    let other = Replica::start(Server::builder(agent, link.clone()));
    let first = Stream::open(driver.submit(user("u", "Hi"))).await;
    let streams = join_all((0..browsers).map(|_| Stream::open(other.get("chat/c/stream")))).await;
    let streams = join_all(streams.into_iter().map(|it| it.seen("tool-input-available"))).await;
    counter.gate.cancel();
    let wanted = first.rest().await;
    assert!(
        join_all(streams.into_iter().map(Stream::rest)).await.iter().all(|body| *body == wanted)
    );
    assert!(link.journal_entries_read.load(Ordering::SeqCst) < 20);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_browsers_share_one_reading_of_the_journal() {
    browsers_share_one_reading_of_the_journal(100).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_conversation_of_ten_thousand_messages_is_read_once_a_request() {
    let link = Link::to(&MemoryStore::new());
    let mut journal = Journal::open(link.clone(), "chat//c").await.unwrap();
    let mut history = Vec::new();
    for turn in 0..5000 {
        journal.begin([Message::user("Hi")]).unwrap();
        history.extend([user(&turn.to_string(), "Hi"), json!({"role": "assistant", "parts": []})]);
    }
    journal.cancel().unwrap();
    journal.save().await.unwrap();
    let model = ScriptedModel::from_fn(|call| says(&call.prompt.len().to_string()));
    let server = Replica::start(Server::builder(agent(&model, []), link.clone()));

    history.push(user("last", "Hi"));
    let stream = Stream::open(server.post("chat", json!({"id": "c", "messages": history}))).await;
    assert_eq!(stream.reply().await.text(), "5001");
    assert_eq!(link.journal_entries_read.load(Ordering::SeqCst), 10_001);
    assert_eq!(server.conversation().await["messages"].as_array().unwrap().len(), 10_002);
}

#[tokio::test]
async fn a_message_reads_only_the_recent_turns_and_an_edit_reaches_the_first() {
    let link = Link::to(&MemoryStore::new());
    let model = ScriptedModel::from_fn(|call| says(&call.prompt.len().to_string()));
    let agent = agent(&model, []).to_builder().context_tokens(1000).build().unwrap();
    let server = Replica::start(Server::builder(agent, link.clone()));
    let message = |turn: usize| user(&turn.to_string(), &"word ".repeat(60));
    let mut read = Vec::new();
    for turn in 0..120 {
        assert_eq!(Stream::open(server.submit(message(turn))).await.reply().await.ending, "stop");
        read.push(link.journal_entries_read.swap(0, Ordering::SeqCst));
    }
    let most = |turns: &[usize]| *turns.iter().max().unwrap();
    assert!(most(&read[100..]) <= most(&read[10..30]) * 3 / 2, "{read:?}");

    // A recent message that is sent again is still recognised.
    let requests = model.calls().len();
    Stream::open(server.submit(message(119))).await.reply().await;
    assert_eq!(model.calls().len(), requests);
    assert_eq!(server.conversation().await["messages"].as_array().unwrap().len(), 240);

    let edit = json!({"id": "c", "message": user("1", "Edited"), "messageId": "1"});
    assert_eq!(Stream::open(server.post("chat", edit)).await.reply().await.text(), "3");
    assert_eq!(server.say("More").await.text(), "5");
    assert_eq!(server.conversation().await["messages"].as_array().unwrap().len(), 6);
}
