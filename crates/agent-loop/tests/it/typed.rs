use lariat_agent_loop::provider_core::Capabilities;

use crate::*;

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Code {
    #[schemars(range(min = 1000))]
    digits: u32,
}

fn constrained(with_tools: bool, scripts: impl IntoIterator<Item = Script>) -> ScriptedModel {
    let can = Capabilities::default().with_constrained_json(true).with_json_with_tools(with_tools);
    ScriptedModel::new(scripts).with_capabilities(can)
}

fn typed(model: &ScriptedModel) -> TypedAgent<Code> {
    Agent::builder(model.clone())
        .tool(Ran::default().tool("look", 0))
        .build()
        .unwrap()
        .typed()
        .unwrap()
}

fn json_and_tools(model: &ScriptedModel) -> Vec<(bool, bool)> {
    model
        .calls()
        .iter()
        .map(|call| (call.response_format.is_some(), call.tool_choice != ToolChoice::None))
        .collect()
}

#[tokio::test]
async fn json_goes_beside_tools_where_the_backend_allows() {
    let model = constrained(true, [call("look"), say(r#"{"digits": 4711}"#)]);
    assert_eq!(typed(&model).run("Code?").await.unwrap().value, Code { digits: 4711 });
    assert_eq!(json_and_tools(&model), [(true, true); 2]);
}

#[tokio::test]
async fn elsewhere_tools_come_first_and_json_after_at_no_cost_in_tries() {
    let model = constrained(false, [call("look"), say("It is 4711."), say(r#"{"digits": 4711}"#)]);
    assert_eq!(typed(&model).corrections(0).run("Code?").await.unwrap().value.digits, 4711);
    assert_eq!(json_and_tools(&model), [(false, true), (false, true), (true, false)]);
    assert!(model.calls()[2].prompt.last().unwrap().text().contains(r#"{"digits": <integer>}"#));
}

#[tokio::test]
async fn a_wrong_answer_is_sent_back_until_the_tries_are_spent() {
    let model = constrained(true, [say(r#"{"digits": 7}"#), say("none"), say("{")]);
    let ending = typed(&model).run("Code?").await.unwrap_err();
    assert_eq!(
        (ending.error().unwrap().kind(), model.calls().len()),
        (ErrorKind::InvalidOutput, 3)
    );
    assert!(model.calls()[1].prompt.last().unwrap().text().contains("minimum of 1000"));
}

#[tokio::test]
async fn an_unconstrained_model_is_instructed_and_may_fence_any_type() {
    let model = ScriptedModel::new([say("Here:\n```json\n{\"value\": [1, 2]}\n```")]);
    let agent = Agent::builder(model.clone()).system("Be brief.").build().unwrap();
    assert_eq!(agent.typed::<Vec<u8>>().unwrap().run("Count").await.unwrap().value, [1, 2]);
    let call = &model.calls()[0];
    assert!(
        call.response_format.is_none()
            && call.prompt[0].role() == Role::System
            && call.prompt[0].text().contains("JSON Schema")
    );
}

#[tokio::test(start_paused = true)]
async fn the_value_of_a_run_that_timed_out_is_the_timeout() {
    let agent = Agent::builder(ScriptedModel::new([say("{").hang()])).timeout(SECOND);
    let agent = agent.build().unwrap().typed::<Code>().unwrap();
    let (_, result) = events(agent.stream("Code?")).await;
    assert_eq!(agent.value(&result).unwrap_err().kind(), ErrorKind::Timeout);
}

#[tokio::test]
async fn an_agent_without_the_type_cannot_resume_a_typed_run_and_leaves_it_open() {
    let model = constrained(false, [call("pick"), say(r#"{"digits": 4711}"#)]);
    let plain = Agent::builder(model).tool(client("pick")).build().unwrap();
    let agent = plain.typed::<Code>().unwrap();
    let mut journal = agent.run("Code?").await.unwrap_err().into_result().into_journal();
    journal.answer(&journal.pending()[0].id, Answer::Result(ToolOutput::text("4711"))).unwrap();
    let refused =
        plain.run(Journal::from_json(&journal.to_json().unwrap()).unwrap()).await.unwrap_err();
    assert!(refused.to_string().contains("must end in a typed value"), "{refused}");
    assert_eq!(agent.run(refused.into_result().into_journal()).await.unwrap().value.digits, 4711);
}

#[tokio::test]
async fn a_cache_mark_on_the_system_message_is_kept() {
    let mark = provider_core::Metadata::new().with(
        "anthropic",
        "cacheControl",
        json!({"type": "ephemeral"}),
    );
    let model = constrained(true, [say(r#"{"digits": 4711}"#)]);
    let system = Message::system("Be brief.").with_provider_options(mark.clone());
    typed(&model).run(vec![system, Message::user("Code?")]).await.unwrap();
    let sent = &model.calls()[0].prompt[0];
    assert!(*sent.provider_options() == mark && sent.text().contains("JSON Schema"));
}
