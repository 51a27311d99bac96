//! Requests that come from a sub-agent, or from a provider about a tool of its own.

use lariat_agent_loop::Tool;
use lariat_agent_loop::provider_core::{PartWriter, ProviderToolResult, RawToolCall};
use lariat_testkit::{Script, ScriptedModel};
use serde_json::json;

use crate::client::Reply;
use crate::rig::*;

/// A server whose agent hands over to `billing`, which calls `tool` and says what came of it.
fn delegating(tool: Tool) -> Replica {
    let echoing = |first: Script| {
        ScriptedModel::from_fn(move |call| {
            match call.prompt.last().unwrap().tool_results().next() {
                None => first.clone(),
                Some(result) => says(&result.output.to_text()),
            }
        })
    };
    let child = agent(&echoing(Script::new().call(tool.name(), json!({}))), [tool]);
    let parent = echoing(Script::new().call("billing", json!({"task": "Refund"})));
    Replica::alone(agent(&parent, [child.as_tool("billing", "Handles money")]))
}

/// The suspended message as the stream gave it, or as a reloaded page gets it.
async fn suspended(server: &Replica, reloads: bool) -> Reply {
    let streamed = server.say("Go").await;
    assert_eq!(streamed.ending, "tool-calls");
    if reloads { server.last_message().await } else { streamed }
}

#[tokio::test]
async fn a_page_answers_the_approval_of_a_sub_agent() {
    for (reloads, approves) in [(false, true), (false, false), (true, true), (true, false)] {
        let counter = Counter::open();
        let server = delegating(counter.tool("pay").needs_approval());
        let mut reply = suspended(&server, reloads).await;
        assert_eq!(reply.part("data-approval")["data"]["path"], json!(["billing"]));
        reply.approve(approves);
        assert!(reply.would_post());
        let reply = server.go_on(reply).await;
        assert_eq!((&*reply.ending, counter.runs()), ("stop", usize::from(approves)));
        for mut reply in [reply, server.last_message().await] {
            let state = if approves { "output-available" } else { "output-denied" };
            assert_eq!(reply.part("tool-pay")["state"], state);
            assert_eq!(reply.part("tool-billing")["state"], "output-available");
            assert_eq!([reply.all("tool-pay").len(), reply.all("tool-billing").len()], [1, 1]);
            assert!(!reply.would_post());
        }
    }
}

#[tokio::test]
async fn a_page_runs_the_client_tool_of_a_sub_agent() {
    for reloads in [false, true] {
        let server = delegating(Tool::client(Tool::spec_of::<()>("locate", "Where the user is")));
        let mut reply = suspended(&server, reloads).await;
        assert!(reloads || reply.fired == ["locate"]);
        reply.part("tool-locate")["state"] = "output-available".into();
        reply.part("tool-locate")["output"] = "Lisbon".into();
        assert!(reply.would_post());
        let reply = server.go_on(reply).await;
        assert!(reply.text() == "Lisbon" && !reply.would_post(), "{reply:?}");
    }
}

/// A server whose provider asks before it runs its own `search`.
fn asking_provider(approved: bool) -> Replica {
    let asks = Script::new().write(|out| {
        let mut call = RawToolCall::new("s", "search", "{}");
        call.provider_executed = true;
        let id = out.tool_call(call);
        out.tool_approval_request("ask-1", id);
    });
    Replica::alone(agent(
        &ScriptedModel::from_fn(move |call| {
            let Some(answer) = call.prompt.get(2) else {
                return asks.clone();
            };
            assert_eq!(json!(answer)["content"][0]["approved"], approved);
            let id = json!(call.prompt[1])["content"][0]["toolCallId"].as_str().unwrap().to_owned();
            let found = move |out: &mut PartWriter| {
                out.tool_result(ProviderToolResult::new(&id, "search", json!("found")));
            };
            if approved { Script::new().write(found) } else { Script::new() }.text("Done.")
        }),
        [],
    ))
}

#[tokio::test]
async fn a_page_answers_the_approval_of_a_provider() {
    for (reloads, approves) in [(false, true), (false, false), (true, true), (true, false)] {
        let server = asking_provider(approves);
        let mut reply = suspended(&server, reloads).await;
        assert_eq!(reply.part("data-approval")["data"]["toolName"], "provider__search");
        reply.approve(approves);
        assert!(reply.would_post());
        for mut reply in [server.go_on(reply).await, server.last_message().await] {
            let state = if approves { "output-available" } else { "output-denied" };
            assert_eq!(reply.part("tool-search")["state"], state);
            assert!(reply.text() == "Done." && !reply.would_post(), "{reply:?}");
        }
    }
}

#[tokio::test]
async fn both_are_listed_and_answered_through_the_approval_routes() {
    let pay = Counter::open().tool("pay").needs_approval();
    for (server, listed_as, name) in
        [(delegating(pay), "pay", "pay"), (asking_provider(true), "provider__search", "search")]
    {
        server.say("Go").await;
        let listed = &json_of(server.get("approvals")).await["approvals"][0];
        assert_eq!(listed["toolName"], listed_as);
        let path = format!("chat/c/approvals/{}", listed["approvalId"].as_str().unwrap());
        json_of(server.post(&path, json!({"approved": true}))).await;
        let mut stored = server.last_message().await;
        assert_eq!(stored.part(&format!("tool-{name}"))["state"], "output-available");
        assert_eq!(json_of(server.get("approvals")).await["approvals"], json!([]));
    }
}
