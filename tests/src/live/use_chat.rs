//! The npm `ai` client, versions 6 and 7, against the server. What the client must see is in
//! `tests/ai-client/scenarios.mjs`; what the model and the tools must see is here.
//!
//! The tests of `lariat-temporal` include this file, and give it a server of their own.

use std::convert::identity;
use std::process::Command;
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use lariat_agent_loop::tools::{ApprovalDetails, ToolReply};
use lariat_agent_loop::{Agent, Artifact, CancelToken, Tool};
use lariat_provider_core::*;
use lariat_server::axum::{self, routing::post};
use lariat_server::{Agents, OnMessage};
use lariat_testkit::{Script, ScriptedModel};
use serde_json::json;

/// A delta that [`Pausing`] holds back, and all after it, until the client posts to `/release`.
const PAUSE: &str = "<pause>";

struct Pausing(ScriptedModel, CancelToken);

#[async_trait]
impl LanguageModel for Pausing {
    fn provider(&self) -> &str {
        self.0.provider()
    }

    fn model_id(&self) -> &str {
        self.0.model_id()
    }

    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        let released = self.1.clone();
        let parts = self.0.do_stream(call).await?.stream.filter(move |part| {
            let is_pause =
                matches!(part, Ok(StreamPart::TextDelta { delta, .. }) if delta == PAUSE);
            let released = released.clone();
            async move {
                if is_pause {
                    released.cancelled().await;
                }
                !is_pause
            }
        });
        Ok(StreamResponse::new(parts.boxed()))
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Input {
    what: String,
}

fn tools(saved: Arc<Mutex<Vec<String>>>) -> [Tool; 3] {
    let save = Tool::new("save", "Saves", move |input: Input| {
        saved.lock().unwrap().push(input.what);
        async { Ok(ToolReply::text("saved").with_artifact(Artifact::new("text/plain", "A", "a"))) }
    });
    let preview = |input: Input| async move {
        Ok(ApprovalDetails::edit("a.txt", format!("+{}", input.what)))
    };
    [
        save.needs_approval().with_approval_details(preview),
        Tool::client(Tool::spec_of::<Input>("locate", "Asks the browser")),
        Tool::new("echo", "Repeats", |input: Input| async { Ok(input.what) }).read_only(),
    ]
}

/// What the server's side saw of a scenario.
struct Seen {
    calls: Vec<CallOptions>,
    saved: Vec<String>,
}

impl Seen {
    /// The last prompt: each message's text, or its tool results.
    fn prompt(&self) -> Vec<String> {
        let said = |message: &Message| {
            let results = message.tool_results().map(|result| result.output.to_text().to_string());
            results.chain([message.text().into_owned()]).collect()
        };
        self.calls.last().unwrap().prompt.iter().map(said).collect()
    }
}

/// Runs a scenario with each version of the client, on a server of its own.
async fn play(scenario: &'static str, scripts: &[Script], check: impl Fn(Seen)) {
    play_on(identity, OnMessage::Interrupt, scenario, scripts, check).await;
}

async fn play_on<A: Into<Agents> + Into<Agent>>(
    served: impl Fn(Agent) -> A,
    on_message: OnMessage,
    scenario: &'static str,
    scripts: &[Script],
    check: impl Fn(Seen),
) {
    for version in ["6", "7"] {
        let model = ScriptedModel::new(scripts.to_vec());
        let (released, saved) = (CancelToken::new(), Arc::<Mutex<Vec<String>>>::default());
        let agent = Agent::builder(Pausing(model.clone(), released.clone()));
        let agent = agent.tools(tools(saved.clone())).build().unwrap();
        let helper = agent.as_tool("helper", "A sub-agent with the same model and tools");
        let agent = served(agent.to_builder().tool(helper).build().unwrap());
        let (server, _workers) = super::chat_server(agent).await;
        let server = server.on_message(on_message).build().unwrap();
        let listener = server.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let app = server.router().route("/release", post(async move || released.cancel()));
        let serving = tokio::spawn(axum::serve(listener, app).into_future());

        let mut node = Command::new("node");
        node.args(["scenarios.mjs", version, scenario, &origin]);
        node.current_dir(super::AI_CLIENT);
        let output = tokio::task::spawn_blocking(move || node.output()).await.unwrap();
        let output = output.expect("node is not on PATH");
        assert!(
            output.status.success(),
            "ai {version}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        serving.abort();
        check(Seen { calls: model.calls(), saved: saved.lock().unwrap().clone() });
    }
}

fn says(text: &str) -> Script {
    Script::new().text(text)
}

fn save_then_answer() -> [Script; 2] {
    [Script::new().call("save", json!({"what": "one"})), says("Done")]
}

#[tokio::test]
#[ignore = "needs Node and `npm ci` in tests/ai-client"]
async fn text_streams_and_the_conversation_goes_on() {
    let first = Script::new()
        .write(|out| out.reasoning("Greet them."))
        .text("Olá,")
        .text(PAUSE)
        .text("\n\ndata: world")
        .write(|out| out.source(Source::url("https://example.com/", None)))
        .usage(3, 4);
    play("text", &[first, says("Second")], |seen| {
        assert_eq!(seen.prompt(), ["Hello", "Olá,\n\ndata: world", "Again"]);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Node and `npm ci` in tests/ai-client"]
async fn a_client_tool_is_answered_beside_one_of_the_servers() {
    let calls =
        Script::new().call("locate", json!({"what": "user"})).call("echo", json!({"what": "!"}));
    play("client-tool", &[calls, says("Done")], |seen| {
        assert_eq!(seen.prompt(), ["Hello", "", r#"{"city":"Lisbon"}!"#]);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Node and `npm ci` in tests/ai-client"]
async fn an_approval_runs_the_stored_call_once() {
    for scenario in ["approval", "approval-after-reload"] {
        play(scenario, &save_then_answer(), |seen| {
            assert_eq!(seen.saved, ["one"]);
            assert_eq!(seen.prompt(), ["Hello", "", "saved"]);
        })
        .await;
    }
}

#[tokio::test]
#[ignore = "needs Node and `npm ci` in tests/ai-client"]
async fn a_denial_runs_nothing_and_the_model_gets_the_reason() {
    play("denial", &save_then_answer(), |seen| {
        assert!(seen.saved.is_empty());
        assert!(seen.prompt()[2].contains("not today"), "{:?}", seen.prompt());
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Node and `npm ci` in tests/ai-client"]
async fn a_reconnect_picks_the_answer_up_in_the_middle() {
    let scripts = [
        Script::new().call("echo", json!({"what": "!"})),
        says("Before").text(PAUSE).text(" and after"),
    ];
    play("reconnect", &scripts, |seen| assert_eq!(seen.calls.len(), 2)).await;
}

#[tokio::test]
#[ignore = "needs Node and `npm ci` in tests/ai-client"]
async fn regenerate_replaces_the_answer() {
    let scripts = [says("First"), says("Second")];
    play("regenerate", &scripts, |seen| assert_eq!(seen.prompt(), ["Hello"])).await;
}

#[tokio::test]
#[ignore = "needs Node and `npm ci` in tests/ai-client"]
async fn a_retracted_step_is_taken_back_or_shown_as_an_error() {
    let scripts = [
        says("Kept. ").call("echo", json!({"what": "!"})),
        says("Wrong").text(PAUSE).fail(Error::new(ErrorKind::Overloaded, "busy")),
        says("Right"),
    ];
    play("retraction", &scripts, |seen| assert_eq!(seen.prompt(), ["Hello", "Kept. ", "!"])).await;
}

#[tokio::test]
#[ignore = "needs Node and `npm ci` in tests/ai-client"]
async fn a_sub_agents_approvals_and_client_tool_are_answered_in_turn() {
    let scripts = [
        Script::new().call("helper", json!({"task": "Save"})),
        Script::new().call("save", json!({"what": "one"})),
        Script::new().call("save", json!({"what": "two"})),
        Script::new().call("locate", json!({"what": "user"})),
        says("Saved one"),
        says("Done"),
    ];
    for scenario in ["sub-agent", "sub-agent-after-reloads"] {
        play(scenario, &scripts, |seen| {
            assert_eq!(seen.saved, ["one"]);
            assert!(json!(seen.calls[4].prompt).to_string().contains("Lisbon"));
            assert_eq!(seen.prompt(), ["Hello", "", "Saved one"]);
        })
        .await;
    }
}

#[tokio::test]
#[ignore = "needs Node and `npm ci` in tests/ai-client"]
async fn a_typed_agents_object_fills_in() {
    let typed = |agent: Agent| agent.typed::<Vec<String>>().unwrap();
    let scripts = [says(r#"{"value":["a","b"#).text(PAUSE).text(r#"c"]}"#)];
    play_on(typed, OnMessage::Interrupt, "typed", &scripts, |seen| assert_eq!(seen.calls.len(), 1))
        .await;
}

#[tokio::test]
#[ignore = "needs Node and `npm ci` in tests/ai-client"]
async fn a_message_steers_the_answer_under_way() {
    let [save, done] = save_then_answer();
    let scripts = [says("Before. ").text(PAUSE), save, done];
    play_on(identity, OnMessage::Steer, "steer", &scripts, |seen| {
        assert_eq!(seen.prompt(), ["Hello", "Before. ", "Save it", "", "saved"]);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Node and `npm ci` in tests/ai-client"]
async fn a_rejected_message_can_be_sent_again_later() {
    let scripts = [says("Before").text(PAUSE).text(" and after"), says("Second")];
    play_on(identity, OnMessage::Reject, "reject", &scripts, |seen| {
        assert_eq!(seen.prompt(), ["Hello", "Before and after", "More"]);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Node and `npm ci` in tests/ai-client"]
async fn a_retry_goes_on_from_the_failed_step() {
    let [save, done] = save_then_answer();
    let scripts = [save, Script::new().fail(Error::new(ErrorKind::Auth, "no key")), done];
    play("retry", &scripts, |seen| {
        assert_eq!(seen.saved, ["one"]);
        assert_eq!(seen.prompt(), ["Hello", "", "saved"]);
    })
    .await;
}
