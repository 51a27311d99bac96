//! How typed answers, steering messages and what a client attaches come back.

use std::time::Duration;

use lariat_agent_loop::Tool;
use lariat_agent_loop::provider_core::Content;
use lariat_server::{Error, ErrorKind, MemoryStore, OnMessage, Server};
use lariat_testkit::{Script, ScriptedModel};
use serde_json::{Value, json};

use crate::client::Reply;
use crate::rig::*;

fn counting(scripts: impl IntoIterator<Item = Script>) -> Replica {
    let agent = agent(&ScriptedModel::new(scripts), []).typed::<Vec<u8>>().unwrap();
    Replica::start(Server::builder(agent, MemoryStore::new()))
}

fn objects(parts: &[Value]) -> Value {
    parts.iter().filter(|it| it["type"] == "data-object").map(|it| it["data"].clone()).collect()
}

#[tokio::test]
async fn a_typed_agents_object_fills_in_and_is_stored() {
    let server = counting([says(r#"{"value":[1,"#).text("2]}")]);
    let reply = server.say("Count").await;
    assert_eq!(objects(&reply.chunks)[0], json!([1]));
    for reply in [reply, server.say("Count").await, server.last_message().await] {
        assert_eq!(objects(&reply.parts), json!([[1, 2]]));
    }
}

#[tokio::test]
async fn an_object_that_is_corrected_or_retracted_is_taken_back() {
    let pause = Duration::from_millis(200);
    let broken =
        says(r#"{"value":[7,"#).wait(pause).fail(Error::new(ErrorKind::Overloaded, "busy"));
    let server = counting([says(r#"{"value":["one"]}"#), broken, says(r#"{"value":[1]}"#)]);
    let reply = Stream::open(server.submit(user("u", "Count")).header(RESETS, "1")).await;
    let reply = reply.reply().await;
    assert_eq!(objects(&reply.chunks), json!([["one"], null, [7], null, [1], [1]]));
    for reply in [reply, server.last_message().await] {
        assert_eq!(objects(&reply.parts), json!([[1]]));
    }
}

#[tokio::test]
async fn an_untyped_answer_has_no_object() {
    let server = Replica::alone(agent(&ScriptedModel::new([says(r#"{"a":1}"#)]), []));
    for reply in [server.say("Go").await, server.last_message().await] {
        assert_eq!(objects(&reply.parts), json!([]));
    }
}

fn steered(model: &ScriptedModel) -> Replica {
    let agent = agent(model, [Counter::open().tool("pay").needs_approval()]);
    Replica::start(Server::builder(agent, MemoryStore::new()).on_message(OnMessage::Steer))
}

async fn messages(server: &Replica) -> Vec<Value> {
    server.conversation().await["messages"].as_array().unwrap().clone()
}

#[tokio::test]
async fn a_steering_message_is_shown_whole_before_its_answer() {
    let server = steered(&ScriptedModel::new([calls("pay"), says("Paid"), says("Again")]));
    server.say("Pay").await;
    let steering = json!({"id": "s", "role": "user", "metadata": {"at": 1}, "parts": [
        {"type": "text", "text": "In euros"},
        {"type": "data-page", "data": 7},
    ]});
    let mut reply = Stream::open(server.submit(steering.clone())).await.reply().await;
    let check = async |reply: &Reply| {
        let stored = messages(&server).await;
        assert_eq!(stored[..2], [user("Pay", "Pay"), steering.clone()]);
        assert_eq!((stored.len(), &stored[2]["id"]), (3, &json!(reply.id)));
    };
    check(&reply).await;
    reply.approve(true);
    check(&server.go_on(reply).await).await;

    let again = json!({"id": "c", "messages": [steering], "trigger": "regenerate-message"});
    let reply = Stream::open(server.post("chat", again)).await.reply().await;
    assert_eq!(reply.text(), "Again");
    check(&reply).await;
}

#[tokio::test]
async fn a_stopped_answer_keeps_its_text_beside_an_undelivered_message() {
    let server = steered(&ScriptedModel::new([says("So far").hang()]));
    let _first = Stream::open(server.submit(user("1", "1"))).await.seen("So far").await;
    let _second = Stream::open(server.submit(user("2", "2"))).await;
    assert_eq!(messages(&server).await, [user("1", "1"), user("2", "2")]);
    json_of(server.post("chat/c/stop", "")).await;
    assert_eq!(server.last_message().await.text(), "So far");
    assert_eq!(messages(&server).await[1], user("2", "2"));
}

#[tokio::test]
async fn a_data_url_is_decoded_however_it_is_encoded() {
    for url in [
        "data:text/plain,Ol%C3%A1%20%3F",
        "data:,Olá %3f",
        "DATA:text/plain;charset=utf-8;BASE64,T2zDoSA/",
        "data:text/plain;base64,T2zD\noSA%2F",
    ] {
        let model = ScriptedModel::new([says("Read")]);
        let server = Replica::alone(agent(&model, []));
        let file = json!({"type": "file", "mediaType": "text/plain", "url": url});
        Stream::open(server.submit(json!({"role": "user", "parts": [file]}))).await.reply().await;
        let Content::File(file) = model.calls()[0].prompt[0].content()[0].clone() else { panic!() };
        assert_eq!(file.to_bytes().unwrap(), "Olá ?".as_bytes(), "{url}");
    }
}

#[tokio::test]
async fn a_client_tools_result_of_many_values_reaches_the_model_as_text() {
    let model = ScriptedModel::new([calls("rows"), says("Done")]);
    let server = Replica::alone(agent(&model, [Tool::client(Tool::spec_of::<()>("rows", "Rows"))]));
    let mut reply = server.say("Go").await;
    let (call, rows) = (reply.part("tool-rows"), json!(vec![0; 100_001]));
    (call["state"], call["output"]) = ("output-available".into(), rows.clone());
    assert_eq!(server.go_on(reply).await.text(), "Done");
    let output = &json!(model.calls()[1].prompt[2])["content"][0]["output"];
    assert_eq!(*output, json!({"type": "text", "value": rows.to_string()}));
}

#[tokio::test]
async fn too_many_parts_or_values_are_refused() {
    let server = Replica::alone(agent(&ScriptedModel::new([]), []));
    let parts = vec![json!({"type": "text", "text": "a"}); 10_001];
    let message = json!({"role": "user", "parts": parts});
    assert_refused(answer_to(server.submit(message)).await, 400, "at most 10000");
    let answer = server.post("chat/c/approvals/a", json!({"input": vec![0; 100_001]}));
    assert_refused(answer_to(answer).await, 400, "at most 100000");
}
