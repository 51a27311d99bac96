//! The hooks that decide what a client sees. Whatever says `secret` must not reach it.

use std::sync::atomic::Ordering;

use lariat_agent_loop::provider_core::RawToolCall;
use lariat_agent_loop::tools::ApprovalDetails;
use lariat_agent_loop::{Retry, Tool, ToolError};
use lariat_server::{Agent, Error, ErrorKind, MemoryStore, Redaction, Server, ToolOutput};
use lariat_testkit::{Script, ScriptedModel};
use serde_json::{Value, json};

use crate::client::Reply;
use crate::rig::*;

fn hiding_errors() -> Redaction {
    Redaction::new().error(|error| format!("Sorry: {}", error.kind()))
}

fn without_card(mut value: Value) -> Value {
    value.as_object_mut().map(|fields| fields.remove("card"));
    value
}

fn hiding_cards() -> Redaction {
    Redaction::new().tool_input(|_, input| without_card(input)).tool_result(|tool, result| {
        match result {
            ToolOutput::Json { value, .. } => ToolOutput::json(without_card(value)),
            _ => ToolOutput::text(format!("{tool} is done")),
        }
    })
}

fn serve(agent: Agent, redaction: Redaction) -> Replica {
    Replica::start(Server::builder(agent, MemoryStore::new()).redact(redaction))
}

/// Checks the stream that gave `reply`, and every other way to read the conversation `c`.
async fn assert_hidden(server: &Replica, reply: &Reply) {
    let mut seen = vec![json!(reply.chunks).to_string()];
    for path in ["chat", "chat/c", "approvals", "chat/c/approvals"] {
        seen.push(json_of(server.get(path)).await.to_string());
    }
    seen.push(Stream::open(server.submit(user("Go", "Go"))).await.rest().await);
    for text in seen {
        assert!(!text.contains("secret"), "{text}");
    }
}

fn revoked() -> Script {
    Script::new().fail(Error::new(ErrorKind::Auth, "the secret key was revoked"))
}

#[tokio::test]
async fn a_providers_error_is_shown_by_default_and_hidden_by_the_hook() {
    let failing = || agent(&ScriptedModel::new([revoked()]), []);
    assert!(Replica::alone(failing()).say("Go").await.ending.contains("secret key"));

    let server = serve(failing(), hiding_errors());
    let reply = server.say("Go").await;
    assert_eq!(reply.ending, "error: Sorry: auth");
    assert_eq!(server.conversation().await["messages"][1]["metadata"]["reason"], "Sorry: auth");
    assert_hidden(&server, &reply).await;
}

#[tokio::test]
async fn a_retracted_step_quotes_no_error() {
    let busy = Error::new(ErrorKind::Overloaded, "the secret host is busy");
    let first = says("Half");
    let model = ScriptedModel::new([
        first.wait(std::time::Duration::from_millis(200)).fail(busy),
        says("Whole"),
    ]);
    let server = serve(agent(&model, []), hiding_errors());
    let body = Stream::open(server.submit(user("Go", "Go"))).await.rest().await;
    assert!(body.contains("Sorry: overloaded (") && !body.contains("secret"), "{body}");
}

#[tokio::test]
async fn warnings_are_left_out_once_errors_are_hidden() {
    for (redaction, is_sent) in [(Redaction::new(), true), (hiding_errors(), false)] {
        let reply =
            serve(agent(&ScriptedModel::new([Script::new()]), []), redaction).say("Go").await;
        assert_eq!(reply.chunks.iter().any(|chunk| chunk["type"] == "data-warning"), is_sent);
    }
}

#[tokio::test]
async fn a_sub_agents_failure_goes_through_the_error_hook() {
    let child = Agent::builder(ScriptedModel::new([revoked()])).retry(Retry::times(0));
    let model = ScriptedModel::new([Script::new().call("ask", json!({"task": "?"})), says("No")]);
    let parent = agent(&model, [child.build().unwrap().as_tool("ask", "Asks")]);
    let server = serve(parent, hiding_errors());
    let mut reply = server.say("Go").await;
    assert_eq!(reply.part("tool-ask")["errorText"], "Sorry: server");
    assert_hidden(&server, &reply).await;
    assert!(json!(model.calls()[1].prompt).to_string().contains("secret key"));
}

#[tokio::test]
async fn a_failure_of_the_store_is_hidden_and_a_refusal_is_not() {
    let link = Link::to(&MemoryStore::new());
    let agent = agent(&ScriptedModel::new([]), []);
    let server = Replica::start(Server::builder(agent, link.clone()).redact(hiding_errors()));
    assert_refused(answer_to(server.submit(user("u", " "))).await, 400, "is empty");
    link.cut.store(true, Ordering::SeqCst);
    for request in [server.submit(user("u", "Hi")), server.get("chat/c"), server.get("health")] {
        assert_eq!(answer_to(request).await, (503, "Sorry: storage".to_owned()));
    }
}

#[tokio::test]
async fn an_input_and_a_result_are_hidden_through_an_approval_that_changes_them() {
    let call = Script::new().write(|out| {
        let call = out.start_tool_call(RawToolCall::new("a", "pay", ""));
        out.tool_input(call, r#"{"card":"secret","sum":1}"#);
        out.end_tool_call(call);
    });
    let model = ScriptedModel::new([call, says("Paid")]);
    let preview = |input: Value| async move { Ok(ApprovalDetails::exec(input.to_string())) };
    let pay = Counter::open().tool("pay").needs_approval().with_approval_details(preview);
    let server = serve(agent(&model, [pay]), hiding_cards());
    let mut reply = server.say("Go").await;
    assert_eq!(reply.part("tool-pay")["input"], json!({"sum": 1}));
    let details = json!({"kind": "info", "text": r#"{"sum":1}"#});
    assert_eq!(reply.part("data-approval")["data"]["details"], details);

    for answer in [json!({"input": {"card": "secret too", "sum": 2}}), json!({"approved": true})] {
        assert_hidden(&server, &reply).await;
        let listed = json_of(server.get("approvals")).await;
        let id = listed["approvals"][0]["approvalId"].as_str().unwrap();
        json_of(server.post(&format!("chat/c/approvals/{id}"), answer)).await;
        reply = server.last_message().await;
    }
    let call = reply.part("tool-pay");
    assert_eq!([&call["input"], &call["output"]], [&json!({"sum": 2}); 2]);
    assert_hidden(&server, &reply).await;
    assert!(json!(model.calls()[1].prompt[2]).to_string().contains("secret too"));
}

#[tokio::test]
async fn the_note_on_refused_arguments_quotes_no_error() {
    for redaction in [hiding_errors(), hiding_cards()] {
        let preview = |input: Value| async move {
            match input.get("sum").is_some() {
                true => Err(ToolError::new("down", "the secret ledger is down")),
                false => Ok(ApprovalDetails::exec("pay")),
            }
        };
        let pay = Counter::open().tool("pay").needs_approval().with_approval_details(preview);
        let server = serve(agent(&ScriptedModel::new([calls("pay")]), [pay]), redaction);
        server.say("Go").await;
        let listed = json_of(server.get("approvals")).await;
        let id = listed["approvals"][0]["approvalId"].as_str().unwrap();
        json_of(server.post(&format!("chat/c/approvals/{id}"), json!({"input": {"sum": 2}}))).await;

        let mut reply = server.last_message().await;
        let note = reply.part("data-approval")["data"]["note"].clone();
        assert_eq!(note, "the changed arguments were not taken");
        assert_hidden(&server, &reply).await;
    }
}

#[tokio::test]
async fn the_artifact_of_a_long_output_is_hidden_with_the_result() {
    for (redaction, artifacts) in [(Redaction::new(), 1), (hiding_cards(), 0)] {
        let dump = Tool::new("dump", "Dumps", |_: Value| async { Ok("secret ".repeat(999)) });
        let agent = Agent::builder(ScriptedModel::new([calls("dump"), says("Done")])).tool(dump);
        let server = serve(agent.tool_output_limit(1000).build().unwrap(), redaction);
        let mut reply = server.say("Go").await;
        assert_eq!(reply.all("data-artifact").len(), artifacts);
        if artifacts == 0 {
            assert_eq!(reply.part("tool-dump")["output"], "dump is done");
            assert_hidden(&server, &reply).await;
        }
    }
}

#[tokio::test]
async fn a_hook_that_panics_shows_nothing_and_the_run_goes_on() {
    let model = ScriptedModel::new([Script::new().call("pay", json!({"a": "secret"})), revoked()]);
    let redaction = Redaction::new()
        .error(|_| panic!("a bug"))
        .tool_input(|_, _| panic!("a bug"))
        .tool_result(|_, _| panic!("a bug"));
    let server = serve(agent(&model, [Counter::open().tool("pay")]), redaction);
    let reply = server.say("Go").await;
    assert_eq!((&*reply.ending, model.calls().len()), ("error: An error occurred.", 2));
    assert_hidden(&server, &reply).await;
}
