//! OpenAI's Responses API under the agent loop.

use lariat_agent_loop::{Agent, Answer, Journal, Message, Tool};
use lariat_giselle::form::snapshot_spec;
use lariat_ollama::Settings;
use lariat_testkit::{ReplayServer, Response};
use serde_json::{Value, json};

use crate::backends::{Backend, TOOL};

#[tokio::test]
async fn reasoning_ids_and_phase_survive_a_saved_journal_and_do_not_reach_another_model() {
    let text = json!([{ "type": "output_text", "text": "Looking.", "annotations": [] }]);
    let turn = [
        json!({ "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "secret" }),
        json!({ "type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "phase": "commentary", "content": text }),
        json!({ "type": "function_call", "id": "fc_1", "call_id": "a", "name": TOOL, "arguments": r#"{"instruction":"look"}"# }),
    ];
    let first =
        Response::sse([json!({ "type": "response.completed", "response": { "output": turn } })]);
    let done = |backend: Backend| backend.answer(&["Done"], &[]);
    let answers =
        [first, done(Backend::Responses), done(Backend::Responses), done(Backend::Anthropic)];
    let server = ReplayServer::start(answers).await.unwrap();
    let agent = |backend: Backend| {
        let model = backend.model(Settings::new().base_url(server.url())).unwrap();
        let tool =
            Tool::from_spec(snapshot_spec(), |_: Value, _| async { Ok(json!({ "fields": [] })) });
        Agent::builder(model).tool(tool).build().unwrap()
    };
    let saved = agent(Backend::Responses).run("Go").await.unwrap().journal().to_json().unwrap();
    for backend in [Backend::Responses, Backend::Anthropic] {
        let mut journal = Journal::from_json(&saved).unwrap();
        journal.begin([Message::user("Again")]).unwrap();
        assert_eq!(agent(backend).run(journal).await.unwrap().text(), "Done");
    }
    let sent: Vec<_> = server.requests().iter().map(|request| request.json()).collect();
    for request in &sent[1..3] {
        assert_eq!(request["input"].as_array().unwrap()[1..4], turn);
    }
    let elsewhere = sent[3].to_string();
    assert!(elsewhere.contains("Looking.") && !elsewhere.contains("secret"), "{elsewhere}");
}

#[tokio::test]
async fn a_request_to_approve_a_remote_mcp_call_suspends_the_run_and_is_answered() {
    let request = json!({ "type": "mcp_approval_request", "id": "mcpr_1", "server_label": "wiki", "name": "edit", "arguments": r#"{"page":1}"# });
    let ran = json!({ "type": "mcp_call", "id": "mcp_1", "approval_request_id": "mcpr_1", "server_label": "wiki", "name": "edit", "output": "Saved" });
    let text = json!([{ "type": "output_text", "text": "Done", "annotations": [] }]);
    let done = json!({ "type": "message", "id": "msg_1", "role": "assistant", "content": text });
    let output = |items: Value| {
        Response::sse([json!({ "type": "response.completed", "response": { "output": items } })])
    };
    for (answer, then) in [(Answer::Once, json!([ran, done])), (Answer::deny("No"), json!([done]))]
    {
        let approves = answer == Answer::Once;
        let answers = [output(json!([request])), output(then), output(json!([done]))];
        let server = ReplayServer::start(answers).await.unwrap();
        let model = Backend::Responses.model(Settings::new().base_url(server.url())).unwrap();
        let agent = Agent::builder(model).build().unwrap();
        let saved = agent.run("Go").await.unwrap_err().journal().to_json().unwrap();

        let mut journal = Journal::from_json(&saved).unwrap();
        let [pending] = journal.pending().try_into().unwrap();
        assert_eq!(pending.input, json!({ "page": 1 }));
        journal.answer(&pending.id, answer).unwrap();
        let result = agent.run(journal).await.unwrap();
        assert_eq!(result.text(), "Done");
        let sent = &server.requests()[1].json()["input"];
        assert_eq!(sent[1], request);
        assert_eq!(sent[2]["approval_request_id"], "mcpr_1");
        assert_eq!(sent[2]["approve"], approves);

        // The conversation goes on, both from its journal's JSON and from its history.
        let history = Journal::from_json(&result.journal().to_json().unwrap()).unwrap().history();
        agent.run([history, vec![Message::user("Thanks")]].concat()).await.unwrap();
        let later = server.requests()[2].json()["input"].to_string();
        assert!(later.contains(if approves { "Saved" } else { "denied" }), "{later}");
    }
}
