use lariat_giselle::form::{Field, FieldKind, Report, Snapshot, snapshot_spec};
use lariat_giselle::provider_core::{File, Role, ToolCall, ToolOutput, ToolResult};
use lariat_giselle::{ErrorKind, Message, ToolSpec};

use super::*;

/// A conversation that a test adds to.
struct Chat {
    model: GiselleModel,
    server: ReplayServer,
    call: CallOptions,
}

impl Chat {
    async fn new<const N: usize>(responses: [Response; N]) -> Self {
        let (model, server) = serve(responses).await;
        Self { model, server, call: CallOptions::default() }
    }

    async fn send(&mut self, message: Message) -> Result<Reply, Error> {
        self.call.prompt.push(message);
        let reply = self.model.generate(&self.call).await?;
        self.call.prompt.push(reply.message.clone());
        Ok(reply)
    }

    async fn say(&mut self, text: &str) -> Reply {
        self.send(Message::user(text)).await.unwrap()
    }

    fn result(&self, output: ToolOutput) -> Message {
        let call = self.call.prompt.last().unwrap().tool_calls().next().unwrap();
        Message::tool([ToolResult::new(&call.tool_call_id, &call.tool_name, output)])
    }

    async fn answer(&mut self, output: ToolOutput) -> Result<Reply, Error> {
        self.send(self.result(output)).await
    }

    fn sent(&self, key: &str) -> Vec<Value> {
        self.server.requests().iter().map(|request| request.json()[key].clone()).collect()
    }
}

fn done() -> Response {
    Response::ndjson([whole("ok"), exit()])
}

fn paused() -> Response {
    Response::ndjson([sandbox(), ask_for_snapshot()])
}

fn no_fields() -> ToolOutput {
    ToolOutput::json(json!(Snapshot::new([])))
}

#[tokio::test]
async fn the_session_goes_back_by_itself_with_only_the_newest_message() {
    let mut chat = Chat::new([done(), done(), done()]).await;
    let id = json!(chat.say("One").await.response.id);
    assert_eq!(chat.say("Two").await.warnings, []);
    let expected = json!({ "type": "agent.run", "chat_id": id, "message": "Two", "agent_type": "gemini", "snapshot_id": "base" });
    assert_eq!(chat.server.requests()[1].json(), expected);
    chat.call.prompt.clear();
    assert_ne!(json!(chat.say("Another conversation").await.response.id), id);
}

#[tokio::test]
async fn the_session_survives_a_client_that_keeps_only_parts() {
    let mut chat = Chat::new([done(), done()]).await;
    let reply = chat.say("One").await;
    chat.call.prompt[1] = Message::new(Role::Assistant, reply.message.content().to_vec());
    assert_eq!(chat.say("Two").await.response.id, reply.response.id);
}

#[tokio::test]
async fn a_named_session_wins_over_the_history() {
    let mut chat = Chat::new([done(), done()]).await;
    chat.say("One").await;
    chat.call.provider_options.insert("giselle", "sessionId", "named");
    chat.say("Two").await;
    assert_eq!(chat.sent("chat_id")[1], "named");
}

#[tokio::test]
async fn a_chat_that_the_server_forgot_is_marked() {
    let run = |id| Response::ndjson([gemini_init(id), success(), exit()]);
    let mut chat = Chat::new([run("a"), run("a"), run("b")]).await;
    for expected in [None, None, Some(&json!(true))] {
        assert_eq!(
            chat.say("Hi").await.message.provider_options().get("giselle", "startedOver"),
            expected
        );
    }
}

#[tokio::test]
async fn a_resume_sends_the_result_under_its_wire_id() {
    let mut chat = Chat::new([paused(), done()]).await;
    let mut call = chat.say("Fill it").await.tool_calls.remove(0);
    call.rename("renamed".into());
    chat.call.prompt[1] = Message::assistant(ToolCall::from(&call));
    let form = Snapshot::new([Field::new("f", "#f", FieldKind::Checkbox, "Agree")]);
    assert_eq!(chat.answer(ToolOutput::json(json!(form))).await.unwrap().warnings, []);
    let field = json!({ "fieldId": "f", "selector": "#f", "kind": "checkbox", "label": "Agree", "required": false, "currentValue": false });
    let result = json!({ "toolCallId": "r1", "toolName": "getFormSnapshot", "output": { "fields": [field] } });
    assert_eq!(chat.sent("tool_results"), [Value::Null, json!([result])]);
    assert_eq!(chat.sent("chat_id")[0], chat.sent("chat_id")[1]);
    assert_eq!(chat.sent("message")[1], "Fill it");
}

#[tokio::test]
async fn every_result_goes_in_a_shape_that_the_server_takes() {
    let click = json!({ "action": "click", "fieldId": "f" });
    let execute = json!({ "type": "execute_request", "requestId": "r", "actions": [click, click], "fields": [] });
    let report = |applied, skipped, warnings: &[&str]| json!({ "report": { "applied": applied, "skipped": skipped, "warnings": warnings } });
    let look = ask_for_snapshot();
    for (request, output, sent, warnings) in [
        (&execute, ToolOutput::json(json!(Report::new(2, 0))), report(2, 0, &[]), 0),
        (&execute, ToolOutput::text(r#"{"report":{"applied":1}}"#), report(1, 0, &[]), 0),
        (&execute, ToolOutput::error_text("closed"), report(0, 2, &["closed"]), 0),
        (
            &execute,
            ToolOutput::denied(None),
            report(0, 2, &["The call was denied and did not run."]),
            0,
        ),
        (
            &execute,
            ToolOutput::text("done"),
            report(0, 2, &["The tool's result had the wrong shape: done"]),
            1,
        ),
        (&look, ToolOutput::json(json!([])), json!({ "fields": [] }), 0),
        (&look, ToolOutput::error_text("closed"), json!("closed"), 0),
        (
            &look,
            ToolOutput::json(Value::Null),
            json!("The tool's result had the wrong shape: null"),
            1,
        ),
    ] {
        let mut chat = Chat::new([Response::ndjson([request.clone()]), done()]).await;
        chat.say("Fill it").await;
        assert_eq!(chat.answer(output).await.unwrap().warnings.len(), warnings, "{sent}");
        assert_eq!(chat.sent("tool_results")[1][0]["output"], sent);
    }
}

#[tokio::test]
async fn a_resume_taken_as_a_new_chat_fails_and_hangs_up() {
    let mut chat = Chat::new([paused(), Response::ndjson([sandbox()]).then_stall()]).await;
    chat.say("Fill it").await;
    let error = chat.answer(no_fields()).await.unwrap_err();
    assert!(error.to_string().contains("new chat") && error.may_have_effects(), "{error}");
    chat.server.hung_up().await;
}

#[tokio::test]
async fn a_late_or_lost_answer_is_explained() {
    let late =
        Response::json(&json!({ "ok": false, "message": "Pending request was not found: r1" }));
    for (response, words) in
        [(late.status(500), "only 20 seconds"), (Response::new(""), "may have finished")]
    {
        let mut chat = Chat::new([paused(), response]).await;
        chat.say("Fill it").await;
        let error = chat.answer(no_fields()).await.unwrap_err();
        assert!(error.to_string().contains(words) && error.may_have_effects(), "{error}");
    }
}

#[tokio::test]
async fn after_an_abandoned_pause_a_new_chat_starts_and_goes_on() {
    for (is_named, is_closed) in [(false, false), (false, true), (true, true)] {
        let mut chat = Chat::new([paused(), done(), done()]).await;
        if is_named {
            chat.call.provider_options.insert("giselle", "sessionId", "named");
        }
        chat.say("Fill it").await;
        if is_closed {
            chat.call.prompt.push(chat.result(ToolOutput::error_text("not run")));
        }
        let warnings = chat.say("Never mind").await.warnings;
        assert!(
            matches!(&warnings[..], [only] if only.to_string().contains("new chat")),
            "{warnings:?}"
        );
        assert_eq!(chat.say("And then").await.warnings, []);
        let ids = chat.sent("chat_id");
        assert!(ids[0] != ids[1] && ids[1] == ids[2], "{ids:?}");
        assert!(chat.sent("tool_results").iter().all(Value::is_null));
    }
}

#[tokio::test]
async fn a_tool_open_at_a_pause_is_closed_and_its_late_result_still_comes() {
    let first = Response::ndjson([tool_use("t", "shell"), ask_for_snapshot()]);
    let second =
        Response::ndjson([tool_result("form", "{}"), tool_result("t", "late"), success(), exit()]);
    let mut chat = Chat::new([first, second]).await;
    assert_eq!(chat.say("Fill it").await.message.tool_results().count(), 1);
    let reply = chat.answer(no_fields()).await.unwrap();
    let late = ToolResult::new("t", "shell", ToolOutput::json("late".into()));
    assert_eq!(reply.message.content(), [late.into()]);
}

#[tokio::test]
async fn what_the_protocol_cannot_carry_is_warned_of() {
    let mut chat = Chat::new([done()]).await;
    chat.call.prompt =
        vec![Message::system("Be brief"), Message::user("Old"), Message::assistant("Other model")];
    chat.call.temperature = Some(0.0);
    chat.call.tools = vec![snapshot_spec(), ToolSpec::new("weather", "", json!({}))];
    chat.call.provider_options.insert("giselle", "session_id", "typo");
    let notes = File::from_bytes("text/plain", "Notes");
    let message = Message::user("New").with(notes).with(File::from_bytes("image/png", [1]));
    let warnings = chat.send(message).await.unwrap().warnings;
    let features: Vec<_> =
        warnings.iter().map(|warning| json!(warning)["feature"].clone()).collect();
    assert_eq!(
        features,
        [
            "providerOptions.giselle.session_id",
            "history",
            "temperature",
            "system messages",
            "tools",
            "file of type image/png"
        ]
    );
    assert_eq!(chat.sent("message"), ["New\n\nNotes"]);
}

#[tokio::test]
async fn a_call_with_nothing_to_send_is_refused_before_it_is_sent() {
    let mut chat = Chat::new([done(), paused()]).await;
    chat.say("One").await;
    let answered = chat.call.clone();
    chat.say("Two").await;
    let mut numbered = CallOptions::new("Hi");
    numbered.provider_options.insert("giselle", "sessionId", 7);
    for (call, words) in [
        (CallOptions::default(), "needs a user message"),
        (CallOptions::new(" "), "only text"),
        (answered, "not yet answered"),
        (chat.call.clone(), "paused on the call 'r1'"),
        (numbered, "must be a string"),
    ] {
        let error = chat.model.generate(&call).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidRequest && error.to_string().contains(words),
            "{error}"
        );
    }
    assert_eq!(chat.server.requests().len(), 2);
}

#[tokio::test]
async fn a_resumed_run_that_uses_a_tool_and_exits_without_a_result_has_failed() {
    let crashed = Response::ndjson([tool_use("t", "shell"), stderr("out of memory"), exit()]);
    let mut chat = Chat::new([paused(), crashed]).await;
    chat.say("Fill it").await;
    let error = chat.answer(no_fields()).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Server && error.to_string().contains("out of memory"));
}
