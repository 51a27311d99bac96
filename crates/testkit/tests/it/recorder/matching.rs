use lariat_testkit::Conformance;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_runs_replay_in_any_order() {
    async fn run_all(model: Recorder, towns: impl Iterator<Item = u32>) {
        let agent = weather_agent(model, "sunny");
        let mut runs = tokio::task::JoinSet::new();
        for town in towns {
            let agent = agent.clone();
            runs.spawn(async move {
                let run = agent.run(format!("Town {town}")).await.unwrap();
                assert_eq!(run.text(), format!("Town {town}: sunny"));
                assert_eq!(run.usage().total(), Some(25));
            });
        }
        runs.join_all().await;
    }
    // With `keeps_history`, the loop puts a random session id into each conversation.
    let can = Capabilities::default().with_keeps_history(true).with_context_tokens(4096);
    let real = ScriptedModel::from_fn(forecast).with_id("m1").with_capabilities(can.clone());
    let file = Scratch::new();
    run_all(file.record(real.clone()).await, 0..20).await;
    assert!(real.calls()[0].prompt[1].provider_options().get("scripted", "sessionId").is_some());

    let model = file.replay().await;
    assert_eq!((model.provider(), model.model_id(), model.capabilities()), ("scripted", "m1", can));
    run_all(model, (0..20).rev()).await;
    assert_eq!(real.calls().len(), 40);
}

#[tokio::test(start_paused = true)]
async fn identical_requests_get_their_answers_in_the_order_of_the_calls_and_only_once() {
    let slow = Script::new().wait(std::time::Duration::from_secs(1)).text("one");
    let file = Scratch::new();
    let model = file.record(ScriptedModel::new([slow, Script::new().text("two")])).await;
    tokio::try_join!(biased; model.generate("Hi"), model.generate("Hi")).unwrap();

    let model = file.replay().await;
    assert_eq!(model.generate("Hi").await.unwrap().text(), "one");
    assert_eq!(model.clone().generate("Hi").await.unwrap().text(), "two");
    assert_mentions(&model.generate("Hi").await.unwrap_err(), &["more often", "LARIAT_RECORD=1"]);
}

#[tokio::test]
async fn a_changed_prompt_fails_with_a_diff_against_the_nearest_request() {
    let file = Scratch::new();
    let model = file.record(saying("Yes")).await;
    let poem = |line: &str| format!("{}{line}\nThe end", "A line of the poem\n".repeat(50));
    for prompt in ["Something else".to_owned(), poem("Roses are red"), "A third".to_owned()] {
        model.generate(prompt).await.unwrap();
    }
    let before = file.text();
    let error = file.replay().await.generate(poem("Roses are blue")).await.unwrap_err();
    assert_mentions(&error, &["test.json", "\n-Roses are red", "\n+Roses are blue"]);
    assert!(error.to_string().lines().count() < 15 && !error.is_retryable(), "{error}");
    assert_eq!(file.text(), before);
}

#[tokio::test]
async fn a_changed_tool_result_fails_the_run() {
    let file = Scratch::new();
    let model = file.record(ScriptedModel::from_fn(forecast)).await;
    weather_agent(model, "sunny").run("Oslo").await.unwrap();
    let error = weather_agent(file.replay().await, "rainy").run("Oslo").await.unwrap_err();
    let error = error.to_string();
    let changed: Vec<_> =
        error.lines().filter(|line| line.starts_with("- ") || line.starts_with("+ ")).collect();
    assert!(
        matches!(changed[..], [old, new] if old.contains("sunny") && new.contains("rainy")),
        "{error}"
    );
}

fn conversation(id: &str, id_in_result: &str) -> Vec<Message> {
    let mut call = RawToolCall::new(format!("wire-{id}"), "look", "{}");
    call.rename(id.to_owned());
    let output = json!({ "toolCallId": id_in_result, "sessionId": id_in_result });
    vec![
        Message::user("Hi").with_provider_options(Metadata::new().with("acme", "sessionId", id)),
        Message::assistant(ToolCall::from(&call)),
        Message::tool([ToolResult::new(id, "look", ToolOutput::json(output))])
            .with(Content::approval_response(format!("approval-{id}"), true, None)),
    ]
}

#[tokio::test]
async fn random_ids_do_not_count_except_inside_a_result() {
    let file = Scratch::new();
    file.record(saying("Yes")).await.generate(conversation("a81f", "x")).await.unwrap();
    let model = file.replay().await;
    assert_mentions(&model.generate(conversation("a81f", "y")).await.unwrap_err(), &["matches"]);
    assert_eq!(model.generate(conversation("07c2", "x")).await.unwrap().text(), "Yes");
}

#[tokio::test]
async fn every_setting_counts() {
    let changes: [fn(&mut CallOptions); 17] = [
        |call| call.max_output_tokens = Some(1),
        |call| call.temperature = Some(0.9856906946328695),
        |call| call.top_p = Some(0.5),
        |call| call.top_k = Some(1),
        |call| call.presence_penalty = Some(0.5),
        |call| call.frequency_penalty = Some(0.5),
        |call| call.stop_sequences = vec!["END".into()],
        |call| call.seed = Some(1),
        |call| call.response_format = Some(JsonFormat::default()),
        |call| call.tools = vec![ToolSpec::new("look", "", json!({}))],
        |call| call.provider_tools = vec![ProviderTool::new("acme.search", "search")],
        |call| call.tool_choice = ToolChoice::None,
        |call| call.tool_choice = ToolChoice::Required,
        |call| call.reasoning = Some(Reasoning::Off),
        |call| call.provider_options.insert("acme", "max_tokens", 1),
        |call| call.prompt = vec![Message::user(File::from_bytes("image/png", [1]))],
        |call| call.prompt = vec![Message::user(File::from_bytes("image/png", [2]))],
    ];
    let calls = changes.map(|change| {
        let mut call = CallOptions::new("Hi");
        change(&mut call);
        call
    });
    let file = Scratch::new();
    let numbered = (0..calls.len()).map(|number| Script::new().text(number.to_string()));
    let model = file.record(ScriptedModel::new(numbered)).await;
    for call in &calls {
        model.generate(call).await.unwrap();
    }
    let model = file.replay().await;
    model.generate("Hi").await.unwrap_err();
    for (number, call) in calls.iter().enumerate().rev() {
        assert_eq!(model.generate(call).await.unwrap().text(), number.to_string());
    }
}

#[tokio::test]
async fn it_passes_conformance_in_both_modes() {
    let file = Scratch::new();
    let real = ScriptedModel::from_fn(|_| Script::new().text("Hi").call("add", json!({ "a": 1 })));
    assert_eq!(Conformance::of(file.record(real).await).run().await.broken(), []);
    assert_eq!(Conformance::of(file.replay().await).run().await.broken(), []);
}
