//! OpenAI and compatible servers, from the command line.

use lariat_testkit::{ReplayServer, Response};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, ran, serve};

fn chat(deltas: impl IntoIterator<Item = Value>) -> Response {
    let chunks = deltas.into_iter().map(|delta| json!({ "choices": [{ "delta": delta }] }));
    Response::sse(chunks.chain([json!({ "choices": [{ "finish_reason": "eos" }] })]))
}

fn responses(item: Value) -> Response {
    Response::sse([json!({ "type": "response.completed", "response": { "output": [item] } })])
}

#[tokio::test]
async fn an_agent_runs_through_responses_at_any_base_url() {
    let call = json!({ "type": "function_call", "call_id": "a", "name": "read_file", "arguments": r#"{"path":"notes.txt"}"# });
    let answer = json!({ "type": "message", "content": [{ "text": "It is 4711." }] });
    let (sandbox, server) = (Sandbox::new(), serve([call, answer].map(responses)).await);
    sandbox.write("notes.txt", "The code is 4711.");
    sandbox.write(
        "mine.toml",
        "[provider_options.openai]\nreasoning = { effort = 'low' }\nomit = ['reasoning.summary']",
    );
    let model = ["-m", "openai-responses:gpt-6-astra", "--base-url", server.url()];
    let run = ran(sandbox.lariat(&["run", "Go", "--config", "mine.toml"]).args(model)).await;
    assert_eq!((run.code, &*run.out), (0, "It is 4711.\n"), "{run:?}");
    let request = &server.requests()[1];
    assert_eq!(
        (&*request.path, &request.json()["reasoning"]),
        ("/responses", &json!({ "effort": "low" }))
    );
    assert!(request.json()["input"][2]["output"].as_str().unwrap().contains("4711"));
}

#[cfg(unix)]
#[tokio::test]
async fn a_command_that_the_server_repeats_runs_once() {
    let function = json!({ "name": "shell", "arguments": r#"{"command":"echo ran >> log"}"# });
    let call = json!({ "tool_calls": [{ "index": 0, "id": "a", "function": function }] });
    let answers = [chat([call.clone(), call]), chat([json!({ "content": "Done" })])];
    let (sandbox, server) = (Sandbox::new(), serve(answers).await);
    let model = ["-m", "openai-compatible:m", "--base-url", server.url()];
    let run = ran(sandbox.lariat(&["run", "Go", "--allow", "shell"]).args(model)).await;
    assert_eq!((run.code, &*sandbox.read("log")), (0, "ran\n"), "{run:?}");
}

#[tokio::test]
async fn the_advice_for_a_refused_field_works_as_a_config() {
    let server = ReplayServer::from_fn(|request| match request.json().get("stream_options") {
        Some(_) => Response::new("Unknown field stream_options").status(400),
        None => chat([json!({ "content": "Hello" })]),
    });
    let (sandbox, server) = (Sandbox::new(), server.await.unwrap());
    let args = ["call", "Hi", "-m", "llama.cpp:m", "--base-url", server.url()];
    let refused = ran(&mut sandbox.lariat(&args)).await;
    let quoted: Vec<_> = refused.err.split('`').collect();
    let [_, setting, _, table, _] = quoted[..] else { panic!("{refused:?}") };
    sandbox.write("mine.toml", format!("{table}\n{setting}"));
    let run = ran(sandbox.lariat(&args).args(["--config", "mine.toml"])).await;
    assert_eq!((run.code, &*run.out), (0, "Hello\n"), "{run:?}");
}

#[tokio::test]
async fn azures_token_wins_over_its_key() {
    let (sandbox, server) = (Sandbox::new(), serve([chat([json!({ "content": "Hello" })])]).await);
    let mut command = sandbox.lariat(&["call", "Hi", "-m", "azure:m", "--base-url", server.url()]);
    ran(command.env("AZURE_OPENAI_AD_TOKEN", "token").env("AZURE_OPENAI_API_KEY", "key")).await;
    let request = &server.requests()[0];
    assert_eq!(
        (request.header("authorization"), request.header("api-key")),
        (Some("Bearer token"), None)
    );
}

#[tokio::test]
async fn a_base_url_holds_for_both_apis_of_its_provider() {
    let answer = responses(json!({ "type": "message", "content": [{ "text": "Hello" }] }));
    let server = serve([Response::new("No").status(400), answer]).await;
    let (sandbox, other) = (Sandbox::new(), serve([]).await);
    let mut command = sandbox.lariat(&["run", "Hi", "-m", "openai:m", "--base-url", server.url()]);
    command.args(["--fallback", "openai-responses:m"]).env("OPENAI_BASE_URL", other.url());
    let run = ran(&mut command).await;
    assert_eq!((run.code, &*run.out, other.requests().len()), (0, "Hello\n", 0), "{run:?}");
}
