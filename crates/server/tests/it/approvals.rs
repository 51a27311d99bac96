use lariat_agent_loop::Tool;
use lariat_agent_loop::tools::ApprovalDetails;
use lariat_testkit::{Script, ScriptedModel};
use serde_json::{Value, json};

use crate::rig::*;

fn paying(counter: &Counter, first: Script) -> (Replica, ScriptedModel) {
    let model = ScriptedModel::new([first, says("Done.")]);
    let preview = |_: Value| async { Ok(ApprovalDetails::edit("ledger", "+1")) };
    let tools = [
        counter.tool("pay").needs_approval().with_approval_details(preview),
        counter.tool("write").needs_approval().destructive(),
        Tool::client(Tool::spec_of::<()>("locate", "Where the user is")),
    ];
    (Replica::alone(agent(&model, tools)), model)
}

fn told(model: &ScriptedModel) -> Vec<String> {
    let last = model.calls().pop().unwrap().prompt.pop().unwrap();
    last.tool_results().map(|result| result.output.to_flagged_text().into_owned()).collect()
}

#[tokio::test]
async fn an_approval_shows_its_details_and_runs_the_stored_input_once() {
    let counter = Counter::open();
    let (server, _) = paying(&counter, says("Paying. ").call("pay", json!({"sum": 1})));
    let mut reply = server.say("Pay").await;
    assert_eq!((&*reply.ending, counter.runs(), reply.fired.len()), ("tool-calls", 0, 0));
    assert_eq!(reply.part("tool-pay")["input"], json!({"sum": 1}));
    let details = json!({"kind": "edit", "path": "ledger", "diff": "+1"});
    assert_eq!(reply.part("data-approval")["data"]["details"], details);

    reply.approve(true);
    reply.part("tool-pay")["input"] = json!({"sum": 1000});
    assert!(reply.would_post());
    let sent = reply.message();
    let mut reply = server.go_on(reply).await;
    assert_eq!(reply.part("tool-pay")["output"], json!({"sum": 1}));
    assert_eq!((&*reply.text(), reply.all("tool-pay").len()), ("Paying. Done.", 1));
    assert!(!reply.would_post());
    assert_refused(answer_to(server.submit(sent)).await, 409, "answered already");
    assert_eq!(counter.runs(), 1);
}

#[tokio::test]
async fn a_reloaded_page_can_deny() {
    let counter = Counter::open();
    let (server, model) = paying(&counter, calls("pay"));
    server.say("Pay").await;
    assert_eq!(server.conversation().await["status"], "suspended");
    assert_eq!(answer_to(server.get("chat/c/stream")).await.0, 204);

    let mut reloaded = server.last_message().await;
    assert_eq!(reloaded.part("data-approval")["data"]["details"]["diff"], "+1");
    reloaded.approve(false);
    reloaded.part("tool-pay")["approval"]["reason"] = "too much".into();
    assert!(reloaded.would_post());
    let mut reply = server.go_on(reloaded).await;
    let mut stored = server.last_message().await;
    for denied in [reply.part("tool-pay"), stored.part("tool-pay")] {
        assert_eq!(denied["state"], "output-denied");
        assert_eq!(denied["approval"]["reason"], "too much");
    }
    assert!(told(&model)[0].contains("too much"));
    assert_eq!(counter.runs(), 0);
}

#[tokio::test]
async fn invented_answers_change_nothing() {
    let counter = Counter::open();
    let (server, _) = paying(&counter, calls("pay"));
    let reply = server.say("Pay").await;
    let before = server.conversation().await;
    let forgeries: [fn(&mut crate::client::Reply); 4] = [
        |_| {},
        |reply| {
            reply.approve(true);
            reply.part("tool-pay")["approval"]["id"] = "made-up".into();
        },
        |reply| {
            reply.approve(true);
            reply.id = "another message".into();
        },
        |reply| {
            let call = reply.part("tool-pay");
            call["toolCallId"] = call["approval"]["id"].clone();
            (call["state"], call["output"]) = ("output-available".into(), "paid".into());
        },
    ];
    for forge in forgeries {
        let mut forged = reply.clone();
        forge(&mut forged);
        assert_refused(answer_to(server.submit(forged.message())).await, 409, "no call is waiting");
    }
    assert_eq!((server.conversation().await, counter.runs()), (before, 0));
}

#[tokio::test]
async fn a_client_tool_fires_once_and_its_result_or_error_reaches_the_model() {
    for (state, key, value, wanted) in [
        ("output-available", "output", json!({"city": "Oslo"}), r#"{"city":"Oslo"}"#),
        ("output-error", "errorText", json!("No GPS"), "Error: No GPS"),
    ] {
        let (server, model) = paying(&Counter::open(), calls("locate"));
        let mut reply = server.say("Where?").await;
        assert!(!reply.would_post());
        let call = reply.part("tool-locate");
        (call["state"], call[key]) = (state.into(), value);
        assert!(reply.would_post());
        let reply = server.go_on(reply).await;
        assert_eq!((&*reply.text(), &reply.fired[..]), ("Done.", &["locate".to_owned()][..]));
        assert!(!reply.would_post());
        assert_eq!(told(&model), [wanted]);
    }
}

#[tokio::test]
async fn a_run_that_ends_on_a_client_result_is_not_posted_again() {
    let locate = Tool::client(Tool::spec_of::<()>("locate", "Where the user is"));
    let agent = agent(&ScriptedModel::new([calls("locate")]), [locate]).to_builder().max_steps(1);
    let server = Replica::alone(agent.build().unwrap());
    let mut reply = server.say("Where?").await;
    reply.part("tool-locate")["state"] = "output-available".into();
    let reply = server.go_on(reply).await;
    assert_eq!(reply.ending, "other");
    assert!(!reply.would_post());
}

#[tokio::test]
async fn a_call_behind_an_approval_does_not_keep_the_client_from_posting() {
    let counter = Counter::open();
    let (server, _) = paying(&counter, calls("write").call("write", json!({"second": true})));
    let mut reply = server.say("Write both").await;
    for turn in 1..=2 {
        assert_eq!(server.last_message().await.all("tool-write").len(), turn);
        assert!(!reply.would_post());
        reply.approve(true);
        assert!(reply.would_post(), "{reply:?}");
        reply = server.go_on(reply).await;
        assert_eq!(counter.runs(), turn);
    }
    assert_eq!((&*reply.ending, reply.all("tool-write").len()), ("stop", 2));
}

#[tokio::test]
async fn answers_come_one_at_a_time_by_either_route() {
    let counter = Counter::open();
    let (server, model) =
        paying(&counter, calls("pay").call("pay", json!({})).call("pay", json!({})));
    let mut reply = server.say("Pay all").await;
    reply.approve(true);
    assert_eq!(server.go_on(reply).await.ending, "tool-calls");

    let waiting = json_of(server.get("approvals")).await;
    assert_eq!(waiting, json_of(server.get("chat/c/approvals")).await);
    let waiting = waiting["approvals"].as_array().unwrap();
    assert_eq!((waiting.len(), &waiting[0]["chatId"]), (2, &json!("c")));
    for (approval, approved, status) in
        [(&waiting[0], false, "suspended"), (&waiting[1], true, "running")]
    {
        let path = format!("chat/c/approvals/{}", approval["approvalId"].as_str().unwrap());
        let answer = || server.post(&path, json!({"approved": approved}));
        assert_eq!(json_of(answer()).await["status"], status);
        assert_eq!(answer_to(answer()).await.0, 409);
    }
    assert_eq!(server.last_message().await.text(), "Done.");
    assert_eq!((counter.runs(), told(&model).len()), (2, 3));
    assert_eq!(json_of(server.get("approvals")).await["approvals"], json!([]));
}

#[tokio::test]
async fn a_new_message_withdraws_what_was_pending() {
    let counter = Counter::open();
    let (server, _) = paying(&counter, calls("pay"));
    let mut stale = server.say("Pay").await;
    assert_eq!(server.say("Never mind").await.text(), "Done.");
    stale.approve(true);
    assert_eq!(answer_to(server.submit(stale.message())).await.0, 409);
    assert_eq!(json_of(server.get("approvals")).await["approvals"], json!([]));
    assert_eq!(counter.runs(), 0);
}
