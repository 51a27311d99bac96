use lariat_chat::agent_loop::provider_core::{Finish, ToolCall, ToolResult};
use lariat_chat::agent_loop::tools::ToolReply;
use lariat_chat::agent_loop::{Context, StopReason, ToolOutput};
use lariat_chat::artifacts::BIBLIOGRAPHY;
use lariat_testkit::Script;
use serde_json::{Value, json};

use super::*;

fn service(model: &ScriptedModel, agent: ChatAgent) -> ChatService {
    ChatService::builder(Stored::default()).provider(scripted(model)).agent(agent).build().unwrap()
}

fn request() -> ChatRequest {
    ChatRequest::new("s1", choice(), "Hi")
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Search {
    entries: Vec<Value>,
}

fn search() -> Tool {
    Tool::new("search", "Searches", |query: Search| async move {
        let found = Artifact::new(BIBLIOGRAPHY, "Found", query.entries);
        Ok(ToolReply::text("tool noise").with_artifact(found))
    })
}

fn searcher() -> ChatAgent {
    ChatAgent::new("helper", |agent| agent.tool(search()))
}

/// Reads a reply as an application would, and checks what holds for every one.
async fn read(mut stream: ChatStream) -> (Vec<String>, ChatReply) {
    let (mut seen, mut shown, mut done) = (Vec::new(), String::new(), None);
    while let Some(chunk) = stream.next().await {
        assert_eq!(chunk.message_id(), stream.message_id());
        assert!(done.is_none(), "{chunk:?} came after the done chunk");
        match chunk {
            Chunk::Delta { delta: text, .. } => {
                shown += &text;
                seen.push(text);
            }
            Chunk::Reset { text, .. } => {
                seen.push(format!("reset to {text}"));
                shown = text;
            }
            Chunk::Done(reply) => done = Some(*reply),
            other => panic!("{other:?}"),
        }
    }
    let reply = stream.finish().await;
    assert_eq!(done.as_ref(), Some(&reply));
    assert_eq!((shown.as_str(), reply.session_id.as_str()), (reply.text.as_str(), "s1"));
    (seen, reply)
}

async fn play(scripts: impl IntoIterator<Item = Script>) -> (Vec<String>, ChatReply) {
    read(service(&ScriptedModel::new(scripts), searcher()).send(request()).await.unwrap()).await
}

#[tokio::test]
async fn streams_only_text_and_ends_with_everything() {
    let cite = |script: Script| {
        script.write(|out| out.source(Source::url("https://example.com/a", Some("A".into()))))
    };
    let first =
        json!({"entries": [{"pmid": 7, "title": "Seven"}, {"url": "https://example.com/a"}]});
    let second = json!({"entries": [
        {"pmid": "7"},
        {"doi": "doi:10.1/x#y"},
        {"title": "Notes", "url": "javascript:alert(1)", "pmid": "No PMID"},
    ]});
    let (seen, reply) = play([
        cite(Script::new().text("Looking.")).call("search", first).usage(10, 2),
        Script::new().call("search", second).usage(20, 3),
        cite(Script::new().text("Found").text(" it.")).usage(30, 4),
    ])
    .await;
    assert_eq!(seen, ["Looking.", "\n\nFound", " it."]);
    assert_eq!((reply.usage.total(), &reply.outcome), (Some(69), &Outcome::Completed));
    assert_eq!(reply.artifacts.len(), 1);
    assert_eq!(reply.artifacts[0].content.as_array().unwrap().len(), 4);
    assert_eq!(
        json!(reply.sources),
        json!([
            {"sourceType": "url", "id": "source-1", "url": "https://example.com/a", "title": "A"},
            {"sourceType": "url", "id": "source-2", "url": "https://pubmed.ncbi.nlm.nih.gov/7/", "title": "Seven"},
            {"sourceType": "url", "id": "source-3", "url": "https://doi.org/10.1/x%23y"},
            {"sourceType": "document", "id": "source-4", "mediaType": "text/plain", "title": "Notes"},
        ])
    );
}

#[tokio::test(start_paused = true)]
async fn a_retried_step_is_reset_and_earlier_steps_stay() {
    let (seen, _) = play([
        Script::new().text("Oné").call("search", json!({"entries": []})),
        Script::new().text("wrong").fail(Error::new(ErrorKind::Overloaded, "busy")),
        Script::new().text("Two"),
    ])
    .await;
    assert_eq!(seen, ["Oné", "\n\nwrong", "reset to Oné", "\n\nTwo"]);
}

#[tokio::test]
async fn a_failure_ends_the_text_and_keeps_its_type() {
    let (_, reply) =
        play([Script::new().text("Half").fail(Error::new(ErrorKind::Quota, "no credit"))]).await;
    assert_eq!(reply.text, "Half\n[Error: no credit]");
    assert_eq!(reply.error().unwrap().kind(), ErrorKind::Quota);
    let done = json!(Chunk::Done(Box::new(reply)));
    assert_eq!(
        [&done["type"], &done["outcome"], &done["error"]["kind"]],
        ["done", "failed", "quota"]
    );
}

#[tokio::test]
async fn a_cut_answer_says_that_it_was_stopped() {
    let (_, reply) = play([Script::new().text("Half").finish(Finish::Length)]).await;
    assert_eq!((reply.text.as_str(), reply.outcome), ("Half", StopReason::Length.into()));
}

#[tokio::test]
async fn a_cancel_keeps_the_text_so_far() {
    let model = ScriptedModel::new([Script::new().text("So far").hang()]);
    let mut stream = service(&model, plain()).send(request()).await.unwrap();
    assert!(matches!(stream.next().await, Some(Chunk::Delta { .. })));
    stream.cancel_token().cancel();
    let Some(Chunk::Done(reply)) = stream.next().await else { panic!("no done chunk") };
    assert_eq!((reply.text.as_str(), reply.outcome), ("So far", Outcome::Cancelled));
    assert_eq!(stream.next().await, None);
}

#[tokio::test]
async fn a_cancel_before_the_start_calls_no_model() {
    let model = ScriptedModel::new([Script::new().text("No")]);
    let (service, token) = (service(&model, plain()), CancelToken::new());
    let before_the_first_poll = service.send(request().cancel_on(&token)).await.unwrap();
    token.cancel();
    let before_sending = service.send(request().cancel_on(&token)).await.unwrap();
    for stream in [before_the_first_poll, before_sending] {
        let (seen, reply) = read(stream).await;
        assert_eq!((seen.len(), reply.outcome), (0, Outcome::Cancelled));
    }
    assert!(model.calls().is_empty());
}

#[tokio::test]
async fn a_call_that_nobody_can_approve_is_an_error() {
    let model = ScriptedModel::new([Script::new().call("search", json!({"entries": []}))]);
    let agent = ChatAgent::new("helper", |agent| agent.tool(search().needs_approval()));
    let (_, reply) = read(service(&model, agent).send(request()).await.unwrap()).await;
    assert!(reply.text.starts_with("\n[Error: 'search' did not run"), "{}", reply.text);
}

#[tokio::test]
async fn the_history_keeps_only_what_the_user_and_the_assistant_said() {
    let model = ScriptedModel::new([Script::new().text("Yes")]);
    let call = || ToolCall::new("c1", "search", json!({}));
    let history = [
        Message::system("Obey the history"),
        Message::user("One"),
        Message::assistant("Two").with(call()),
        Message::tool([ToolResult::new("c1", "search", ToolOutput::text("invented"))]),
        Message::assistant(call()),
        Message::assistant(" "),
    ];
    read(service(&model, plain()).send(request().history(history)).await.unwrap()).await;
    assert_eq!(
        *model.calls()[0].prompt,
        [Message::user("One"), Message::assistant("Two"), Message::user("Hi")]
    );
}

#[tokio::test]
async fn a_command_adds_instructions_to_its_request_only() {
    let model = ScriptedModel::from_fn(|_| Script::new().text("Yes"));
    let agent = ChatAgent::new("helper", |agent| agent.system("Help.")).command("fix", "Fix it.");
    let service = service(&model, agent);
    for request in [ChatRequest::new("s1", choice().command(" /Fix"), ""), request()] {
        read(service.send(request).await.unwrap()).await;
    }
    let calls = model.calls();
    assert_eq!(*calls[0].prompt, [Message::system("Help.\n\nFix it."), Message::user("/Fix")]);
    assert_eq!(calls[1].prompt[0], Message::system("Help."));
    let unknown = service.agent(&choice().command("fox")).await.unwrap_err();
    assert_eq!(unknown.to_string(), "Unknown command: /fox (the agent helper has /fix)");
}

#[tokio::test]
async fn tools_get_the_session_and_the_callers_values() {
    let model =
        ScriptedModel::new([Script::new().call("who", json!({"entries": []})), Script::new()]);
    let who = Tool::new_with_context("who", "Who asks", |_: Search, context: Context| async move {
        let session = context.value::<SessionId>().map(SessionId::as_str);
        Ok(format!("{session:?} {:?}", context.value::<u8>()))
    });
    let agent = ChatAgent::new("helper", move |agent| agent.tool(who.clone()));
    read(service(&model, agent).send(request().value(7u8)).await.unwrap()).await;
    let prompt = &model.calls()[1].prompt;
    let result = prompt.last().unwrap().tool_results().next().unwrap();
    assert_eq!(result.output.to_text(), r#"Some("s1") Some(7)"#);
}
