//! Giselle under the agent loop: pauses, and what may be tried again.

use std::time::Duration;

use lariat_agent_loop::{
    Agent, AgentBuilder, Answer, Event, Journal, Message, Outcome, Retry, RunInput, Tool,
    ToolOutput,
};
use lariat_giselle::Settings;
use lariat_giselle::form::{
    ExecuteInput, Report, Snapshot, SnapshotInput, execute_spec, snapshot_spec,
};
use lariat_testkit::{ReplayServer, Response, Script, ScriptedModel};
use serde_json::{Value, json};

use crate::backends::Backend::Giselle;

fn agent(settings: Settings) -> AgentBuilder {
    Agent::builder(Giselle.model(settings).unwrap())
        .retry(Retry::default().first_wait(Duration::ZERO))
}

fn at(server: &ReplayServer) -> Settings {
    Settings::new().base_url(server.url())
}

fn with_client_tools(server: &ReplayServer) -> Agent {
    agent(at(server)).tools([snapshot_spec(), execute_spec()].map(Tool::client)).build().unwrap()
}

/// An agent that reads the form, changes it, and finishes.
async fn form_filler() -> ReplayServer {
    let click = json!({ "action": "click", "fieldId": "f" });
    let execute =
        json!({ "type": "execute_request", "requestId": "r2", "actions": [click], "fields": [] });
    let responses = [
        Giselle.answer(&["Looking"], &[Some("a")]),
        Response::ndjson([execute]),
        Giselle.answer(&["Done"], &[]),
    ];
    ReplayServer::start(responses).await.unwrap()
}

fn sent(server: &ReplayServer, key: &str) -> Vec<Value> {
    server.requests().iter().map(|request| request.json()[key].clone()).collect()
}

#[track_caller]
fn assert_one_chat_got_both_results(server: &ReplayServer) {
    let report = json!({ "report": { "applied": 1, "skipped": 0, "warnings": [] } });
    let expected = [
        Value::Null,
        json!([{ "toolCallId": "r1", "toolName": "getFormSnapshot", "output": { "fields": [] } }]),
        json!([{ "toolCallId": "r2", "toolName": "executeFormActions", "output": report }]),
    ];
    assert_eq!(sent(server, "tool_results"), expected);
    let chats = sent(server, "chat_id");
    assert!(chats.iter().all(|chat| *chat == chats[0]), "{chats:?}");
}

#[tokio::test]
async fn with_functions_the_loop_answers_and_resumes_by_itself() {
    let server = form_filler().await;
    let read =
        Tool::from_spec(snapshot_spec(), |_: SnapshotInput, _| async { Ok(Snapshot::new([])) });
    let change = Tool::from_spec(execute_spec(), |input: ExecuteInput, _| async move {
        Ok(Report::new(input.actions.len(), 0))
    });
    let run =
        agent(at(&server)).tools([read, change]).build().unwrap().run("Fill it").await.unwrap();
    assert_eq!(run.text(), "Done");
    assert_one_chat_got_both_results(&server);
}

#[tokio::test]
async fn without_functions_it_suspends_and_another_agent_resumes_from_json() {
    let server = form_filler().await;
    let mut ending = with_client_tools(&server).run("Fill it").await;
    for (id, output) in [("r1", json!(Snapshot::new([]))), ("r2", json!(Report::new(1, 0)))] {
        let run = ending.unwrap_err();
        assert_eq!((run.outcome(), run.pending().len()), (&Outcome::Suspended, 1));
        let mut journal = Journal::from_json(&run.journal().to_json().unwrap()).unwrap();
        journal.answer(id, Answer::Result(ToolOutput::json(output))).unwrap();
        ending = with_client_tools(&server).run(journal).await;
    }
    assert_eq!(ending.unwrap().text(), "Done");
    assert_one_chat_got_both_results(&server);
}

#[tokio::test]
async fn a_message_after_an_unanswered_call_starts_a_new_chat() {
    let responses = [Giselle.answer(&[], &[Some("a")]), Giselle.answer(&["Hello"], &[])];
    let server = ReplayServer::start(responses).await.unwrap();
    let agent = with_client_tools(&server);
    let suspended = agent.run("Fill it").await.unwrap_err();
    let run = agent.run(RunInput::new("Never mind").history(suspended.history())).await.unwrap();
    assert_eq!(run.text(), "Hello");
    assert_ne!(sent(&server, "chat_id")[0], sent(&server, "chat_id")[1]);
    assert_eq!(sent(&server, "tool_results"), [Value::Null, Value::Null]);
}

fn spare() -> ScriptedModel {
    ScriptedModel::new([Script::new().text("Spare")])
}

#[tokio::test]
async fn a_request_that_may_have_reached_the_agent_is_neither_retried_nor_sent_on() {
    let begun = || Giselle.respond(Giselle.text(&["Part"]));
    let failed =
        json!({ "type": "result", "status": "error", "error": { "message": "overloaded" } });
    for (case, response) in [
        ("500", Response::new("").status(500)),
        ("503", Response::new("").status(503).header("retry-after", "1")),
        ("408", Response::new("").status(408)),
        ("silence", Response::silence()),
        ("empty", Response::new("")),
        ("ended", begun()),
        ("broken", begun().then_cut()),
        ("sandbox", Giselle.respond([Giselle.error("no sandbox")])),
        ("agent", Giselle.respond([failed, json!({ "type": "snapshot" })])),
    ] {
        let server =
            ReplayServer::start([response, Giselle.answer(&["Again"], &[])]).await.unwrap();
        let patience = Duration::from_millis(if case == "silence" { 300 } else { 60_000 });
        let spare = spare();
        let agent =
            agent(at(&server).response_timeout(patience)).fallback(spare.clone()).build().unwrap();
        let run = agent.run("Hi").await.expect_err(case);
        assert!(run.error().unwrap().may_have_effects(), "{case}: {run}");
        assert!(server.requests().len() <= 1 && spare.calls().is_empty(), "{case}");
    }
}

#[tokio::test]
async fn a_request_that_was_turned_away_goes_to_the_fallback() {
    let server = ReplayServer::start([Response::new("").status(401)]).await.unwrap();
    // Bound, so that no one else has the port, and not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let refusing = Settings::new().base_url(format!("http://{}", closed.local_addr().unwrap()));
    for settings in [at(&server), refusing] {
        let run = agent(settings).fallback(spare()).build().unwrap().run("Hi").await.unwrap();
        assert_eq!(run.text(), "Spare");
    }
}

#[tokio::test]
async fn a_first_turn_that_is_stopped_in_mid_text_keeps_its_chat() {
    let begun = Giselle.respond(Giselle.text(&["Part"])).then_stall();
    let server = ReplayServer::start([begun, Giselle.answer(&["More"], &[])]).await.unwrap();
    let agent = agent(at(&server)).build().unwrap();
    assert!(agent.model().capabilities().keeps_history);
    let mut run = agent.stream("One");
    let stopped = loop {
        match run.next().await.unwrap() {
            Event::TextDelta { .. } => run.cancel_token().cancel(),
            Event::RunEnd(result) => break result,
            _ => {}
        }
    };
    let mut history = stopped.history();
    history.push(Message::user("Two"));
    agent.run(history).await.unwrap();
    let [first, second] = [0, 1].map(|at| server.requests()[at].json()["chat_id"].clone());
    assert_eq!(first, second);
}
