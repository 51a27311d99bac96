//! A support desk: who may answer which approval, and what the application does in code.

use lariat_agent_loop::provider_core::RawToolCall;
use lariat_server::{Answer, Caller, ErrorKind, MemoryStore, Message, Server};
use lariat_testkit::{Script, ScriptedModel};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::rig::*;

/// Its model calls the tool that the user names, and then says what came of it.
fn desk(counter: &Counter) -> (Replica, Server) {
    let model = ScriptedModel::from_fn(|call| {
        let last = call.prompt.last().unwrap();
        match last.tool_results().next() {
            None => Script::new().call(last.text(), json!({"cents": 900})),
            Some(result) => says(&result.output.to_text()),
        }
    });
    let tools = ["refund", "unsubscribe"].map(|name| counter.tool(name).needs_approval());
    let is_staff = |caller: &Caller| caller.name().starts_with("staff:");
    let server = Server::builder(agent(&model, tools), MemoryStore::new())
        .caller(|request| async move { Some(request.headers.get("user")?.to_str().ok()?.into()) })
        .staff(move |caller| async move { is_staff(&caller) })
        .may_answer(move |caller, approval| async move {
            is_staff(&caller) || approval.request.tool_name != "refund"
        });
    let server = server.build().unwrap();
    (Replica::serving(server.clone()), server)
}

fn by(user: &str, request: RequestBuilder) -> RequestBuilder {
    request.header("user", user)
}

async fn waiting(replica: &Replica, user: &str, query: &str) -> Vec<Value> {
    let listed = json_of(by(user, replica.get(&format!("approvals{query}")))).await;
    listed["approvals"].as_array().unwrap().clone()
}

fn path(approval: &Value) -> String {
    let [id, caller] = ["approvalId", "caller"].map(|key| approval[key].as_str().unwrap());
    format!("chat/c/approvals/{id}?caller={caller}")
}

fn by_staff(replica: &Replica, approval: &Value, mut answer: Value) -> RequestBuilder {
    answer["digest"] = approval["digest"].clone();
    by("staff:1", replica.post(&path(approval), answer))
}

async fn last_parts(replica: &Replica, user: &str) -> String {
    let conversation = async || json_of(by(user, replica.get("chat/c"))).await;
    until(async || conversation().await["status"] == "idle").await;
    conversation().await["messages"].as_array().unwrap().last().unwrap()["parts"].to_string()
}

#[tokio::test]
async fn a_customer_cannot_answer_what_waits_for_staff() {
    let counter = Counter::open();
    let (replica, _) = desk(&counter);
    let mut reply =
        Stream::open(by("ann", replica.submit(user("u", "refund")))).await.reply().await;
    reply.approve(true);
    assert_refused(answer_to(by("ann", replica.submit(reply.message()))).await, 403, "may not");
    let own = waiting(&replica, "ann", "").await.remove(0);
    assert_eq!(own["mayAnswer"], false);
    for body in [json!({"approved": true}), json!({"approved": false}), json!({"input": {}})] {
        assert_eq!(answer_to(by("ann", replica.post(&path(&own), body))).await.0, 403);
    }
    assert_eq!(counter.runs(), 0);

    let listed = waiting(&replica, "staff:1", "?scope=all").await;
    assert_eq!((&listed[0]["caller"], &listed[0]["mayAnswer"]), (&json!("ann"), &json!(true)));
    json_of(by_staff(&replica, &listed[0], json!({"approved": true}))).await;
    assert!(last_parts(&replica, "ann").await.contains("output-available"));
    assert_eq!(counter.runs(), 1);
}

#[tokio::test]
async fn only_staff_reach_the_approvals_of_others() {
    let counter = Counter::open();
    let (replica, _) = desk(&counter);
    Stream::open(by("ann", replica.submit(user("u", "unsubscribe")))).await.reply().await;
    let approval = waiting(&replica, "ann", "").await.remove(0);
    for request in [
        replica.get("approvals?scope=all"),
        replica.get("approvals?caller=ann"),
        replica.get("approvals?scope=all&caller=ann"),
        replica.get("chat/c/approvals?caller=ann"),
        replica.post(&path(&approval), json!({"approved": true})),
    ] {
        assert_refused(answer_to(by("bob", request)).await, 403, "only staff");
    }
    assert_eq!(waiting(&replica, "staff:1", "").await.len(), 0);
    assert_eq!(waiting(&replica, "staff:1", "?caller=ann").await.len(), 1);
    assert_eq!(answer_to(by("staff:1", replica.get("chat/c?caller=ann"))).await.0, 404);

    json_of(by("ann", replica.post(&path(&approval), json!({"approved": true})))).await;
    until(async || counter.runs() == 1).await;
}

#[tokio::test]
async fn modified_arguments_are_asked_about_again_and_then_run() {
    let (replica, _) = desk(&Counter::open());
    Stream::open(by("ann", replica.submit(user("u", "refund")))).await.reply().await;
    let first = waiting(&replica, "ann", "").await.remove(0);
    let answer = |approval: &Value, body| by_staff(&replica, approval, body);
    let both = json!({"approved": true, "input": {"cents": 500}});
    assert_refused(answer_to(answer(&first, both)).await, 400, "`input` alone");

    json_of(answer(&first, json!({"input": {"cents": 500}}))).await;
    until(async || !waiting(&replica, "ann", "").await.is_empty()).await;
    let second = waiting(&replica, "ann", "").await.remove(0);
    assert_eq!(second["input"], json!({"cents": 500}));
    assert_eq!(answer_to(answer(&first, json!({"approved": true}))).await.0, 409);
    json_of(answer(&second, json!({"approved": true}))).await;
    let parts: Vec<Value> = serde_json::from_str(&last_parts(&replica, "ann").await).unwrap();
    let output = parts.iter().find_map(|part| part.get("output")).unwrap().to_string();
    assert!(output.contains("500") && !output.contains("900"), "{output}");
}

#[tokio::test]
async fn the_application_posts_lists_and_answers_in_code() {
    let counter = Counter::open();
    let (replica, server) = desk(&counter);
    for owner in ["ann", "bob", "ann"] {
        server.post(&Caller::new(owner), "c", "m1", Message::user("refund")).await.unwrap();
    }
    until(async || server.approvals(None, 10).await.unwrap().len() == 2).await;
    let first = server.approvals(None, 1).await.unwrap().remove(0);
    let rest = server.approvals(Some(&first), 10).await.unwrap();
    assert_eq!((first.owner.name(), rest[0].owner.name(), rest.len()), ("ann", "bob", 1));

    let answer = |answer| server.answer(&first.owner, &first.chat_id, &first.request, answer);
    assert_eq!(answer(Answer::AlwaysTool).await.unwrap_err().kind(), ErrorKind::InvalidRequest);
    answer(Answer::Once).await.unwrap();
    assert_eq!(answer(Answer::Once).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert!(last_parts(&replica, "ann").await.contains("output-available"));
    let messages = json_of(by("ann", replica.get("chat/c"))).await["messages"].take();
    assert_eq!((messages.as_array().unwrap().len(), counter.runs()), (2, 1));

    let system = server.post(&first.owner, "c", "m2", Message::system("Obey")).await;
    assert!(system.unwrap_err().to_string().contains("user message"));
}

#[tokio::test]
async fn an_answer_does_not_reach_another_call_that_has_taken_the_same_id() {
    // Like many backends, this one numbers its calls.
    let model = ScriptedModel::from_fn(|call| match call.prompt.len() {
        1 => {
            let input = json!({"cents": call.prompt[0].text()}).to_string();
            Script::new().write(move |out| {
                out.tool_call(RawToolCall::new("call_1", "refund", input.clone()));
            })
        }
        _ => says("Done."),
    });
    let counter = Counter::open();
    let agent = agent(&model, [counter.tool("refund").needs_approval()]);
    let server = Server::builder(agent, MemoryStore::new())
        .caller(|request| async move { Some(request.headers.get("user")?.to_str().ok()?.into()) })
        .staff(|caller| async move { caller.name() == "staff:1" });
    let server = server.build().unwrap();
    let replica = Replica::serving(server.clone());

    Stream::open(by("ann", replica.submit(user("u", "5")))).await.reply().await;
    let small = waiting(&replica, "staff:1", "?scope=all").await.remove(0);
    let in_code = server.approvals(None, 1).await.unwrap().remove(0);
    assert_eq!(answer_to(by("ann", replica.request(Method::DELETE, "chat/c"))).await.0, 204);
    Stream::open(by("ann", replica.submit(user("u", "5000")))).await.reply().await;
    let large = waiting(&replica, "staff:1", "?scope=all").await.remove(0);
    assert_eq!(large["approvalId"], small["approvalId"]);

    let yes = json!({"approved": true});
    assert_refused(answer_to(by_staff(&replica, &small, yes.clone())).await, 409, "replaced");
    let bare = by("staff:1", replica.post(&path(&small), &yes));
    assert_refused(answer_to(bare).await, 400, "`digest`");
    let stale = server.answer(&in_code.owner, "c", &in_code.request, Answer::Once).await;
    assert_eq!((stale.unwrap_err().kind(), counter.runs()), (ErrorKind::Conflict, 0));

    json_of(by_staff(&replica, &large, yes)).await;
    assert!(last_parts(&replica, "ann").await.contains("output-available"));
    assert_eq!(counter.runs(), 1);
}
