//! What the libraries stored in each released format still opens whole. See `tests/formats`.

use std::time::Duration;

use lariat_agent_loop::provider_core::Content;
use lariat_agent_loop::tools::{Trust, Trusted};
use lariat_agent_loop::{Agent, Answer, Journal, Tool, ToolOutput};
use lariat_chat::{SettingsSource, TomlSettings};
use lariat_mcp::{Config, ServerConfig};
use lariat_testkit::{Script, ScriptedModel};
use serde_json::{Value, json};

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/formats/1");
const RUN: &str = include_str!("../formats/1/run.json");

#[test]
fn a_saved_run_of_format_1_opens_whole() {
    let journal = Journal::from_json(RUN).unwrap();
    let runs = journal.runs();
    let endings: Vec<_> =
        runs.iter().map(|run| format!("{} / {}", run.text(), run.outcome().unwrap())).collect();
    let expected = [
        "Here is the plot. / the run completed",
        "All done. / the run completed",
        r#"{"city":"Lisbon"} / the run completed"#,
        "Once upon / the run was cancelled",
        "Cut / the run stopped: the answer reached the model's output limit",
        " / the run stopped: Closed for the night",
        " / The agent went away",
        " / the run is suspended",
    ];
    assert_eq!(endings.len(), expected.len());
    assert!(endings.iter().zip(expected).all(|(is, start)| is.starts_with(start)), "{endings:#?}");

    let first = &runs[0];
    assert_eq!(first.note("ticket"), Some(&json!({"id": 7})));
    assert_eq!(
        (first.usage().total(), first.usage().input_tokens.cache_read),
        (Some(261), Some(60))
    );
    assert_eq!((first.sources().count(), first.steps()[1].warnings.len()), (2, 3));
    assert_eq!(first.artifacts()[0].to_bytes().unwrap(), b"a picture");
    let answers: Vec<_> = runs[1].approvals().iter().map(|it| it.answer.clone().unwrap()).collect();
    let denial = Answer::Deny(Some("Not now".into()));
    let change = Answer::Modify(json!({"n": 2}));
    assert_eq!(
        answers,
        [change, Answer::Once, denial, Answer::AlwaysTool, Answer::AlwaysNamespace]
    );

    // A field that was no longer read would be missing here.
    let json = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(json(&journal.to_json().unwrap()), json(RUN));
}

#[tokio::test]
async fn a_saved_run_of_format_1_resumes() {
    let mut journal = Journal::from_json(RUN).unwrap();
    journal.answer("call_1_10.approval-1", Answer::Once).unwrap();
    journal.answer("call_2", Answer::Result(ToolOutput::text("Lisbon"))).unwrap();
    let model = ScriptedModel::new([Script::new().text("Paid.")]);
    let pay = Tool::new("pay", "Pays", |bill: Value| async move { Ok(bill["amount"].as_f64()) });
    let agent = Agent::builder(model.clone()).tool(pay.needs_approval()).build().unwrap();

    assert_eq!(agent.run(journal).await.unwrap().text(), "Paid.");
    let prompt = &model.calls()[0].prompt;
    let results = prompt.last().unwrap().tool_results().map(|result| result.output.to_text());
    assert_eq!(results.collect::<Vec<_>>(), ["12.5", "Lisbon"]);
    let Content::Reasoning(reasoning) = &prompt[2].content()[0] else { panic!("{prompt:?}") };
    assert_eq!(reasoning.provider_options.get_str("acme", "signature"), Some("c2ln"));
}

#[tokio::test]
async fn a_saved_run_of_format_2_opens_whole_and_resumes_inside_its_sub_agent() {
    const RUN: &str = include_str!("../formats/2/run.json");
    let mut journal = Journal::from_json(RUN).unwrap();
    let json = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(json(&journal.to_json().unwrap()), json(RUN));
    assert_eq!((journal.cost().to_string(), journal.history().len()), ("about $1.16".into(), 9));

    journal.answer("call_1:call_1.approval-1", Answer::Once).unwrap();
    let pay = Tool::new("pay", "Pays", |bill: Value| async move { Ok(bill["amount"].as_u64()) });
    let billing = Agent::builder(ScriptedModel::new([Script::new().text("Paid 12.")]));
    let billing = billing.tool(pay.needs_approval()).build().unwrap().as_tool("billing", "");
    let model = ScriptedModel::new([Script::new().text("Thank you.")]);
    Agent::builder(model.clone()).tool(billing).build().unwrap().run(journal).await.unwrap();
    let prompt = &model.calls()[0].prompt;
    let texts: Vec<_> = prompt.iter().map(|message| message.text()).collect();
    assert!(texts[0].ends_with("The user said hello."), "{texts:?}");
    assert_eq!(texts[1..], ["A story", "Once upon", "Pay", "", "", "And thank them."]);
    assert_eq!(prompt[5].tool_results().next().unwrap().output.to_text(), "Paid 12.");
}

#[test]
fn an_mcp_config_of_format_1_opens_whole() {
    let files = ServerConfig::command("files-server")
        .args(["."])
        .cwd("notes")
        .env("LEVEL", "${LEVEL:-info}")
        .trust(true)
        .include_tools(["read", "write"])
        .exclude_tools(["write"])
        .send_images(false)
        .startup_timeout(Duration::from_secs(5))
        .tool_timeout(Duration::from_millis(7500))
        .max_message_size(1_000_000);
    let papers = ServerConfig::url("http://127.0.0.1:9000/mcp").header("X-Team", "blue");
    let expected = Config::new().server("files", files).server("papers", papers);
    assert_eq!(Config::load(format!("{FORMAT_1}/mcp.json")).unwrap(), expected);
}

#[test]
fn an_mcp_config_of_format_2_opens_whole() {
    let papers = ServerConfig::url("http://127.0.0.1:9000/mcp")
        .send_instructions(false)
        .oauth_client("mine", Some("${PAPERS_SECRET}"))
        .oauth_scopes(["read", "write"])
        .oauth_callback_port(9001);
    let stored = Config::from_json(include_str!("../formats/2/mcp.json")).unwrap();
    assert_eq!(stored, Config::new().server("papers", papers));
}

#[tokio::test]
async fn chat_settings_of_format_1_open_whole() {
    let source = TomlSettings::new(format!("{FORMAT_1}/chat.toml")).env(|_| None);
    let gemini = source.load("gemini").await.unwrap();
    assert_eq!(
        [gemini.api_key(), gemini.base_url(), gemini.default_model()],
        ["not-a-key", "http://127.0.0.1:9000", "gemini-2.5-flash"].map(Some)
    );
}

#[test]
fn saved_trust_of_format_1_opens_whole() {
    let saved: Vec<Trusted> =
        serde_json::from_str(include_str!("../formats/1/trust.json")).unwrap();
    let expected = [Trusted::Tool("shell".into()), Trusted::Namespace("git".into())];
    assert_eq!(Trust::from_iter(saved).list(), expected);
}
