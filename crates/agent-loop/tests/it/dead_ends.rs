//! Conversations that would get nowhere: refused content, floods, repetition and silence.

use lariat_agent_loop::provider_core::{Content, ToolContent};

use crate::*;

fn image() -> File {
    File::from_bytes("image/png", b"not really")
}

/// Gives `refusal` to a prompt with an image, and otherwise calls `look` when told to.
fn picky(refusal: Script) -> ScriptedModel {
    ScriptedModel::from_fn(move |request| {
        assert_valid(&request.prompt);
        match request.prompt.last().unwrap().text() {
            _ if json!(request.prompt).to_string().contains("image/png") => refusal.clone(),
            text if text == "Look" => call("look"),
            _ => say("Hi"),
        }
    })
}

fn warnings(result: &RunResult) -> String {
    result.steps().iter().flat_map(|step| &step.warnings).map(Warning::to_string).collect()
}

async fn turn(agent: &Agent, mut journal: Journal, message: Message) -> RunResult {
    journal.begin([message]).unwrap();
    let journal = Journal::from_json(&journal.to_json().unwrap()).unwrap();
    events(agent.stream(journal)).await.1
}

#[tokio::test]
async fn a_refused_message_or_result_does_not_fail_later_runs() {
    let look = Tool::new("look", "", |(): ()| async {
        Ok(ToolOutput::content(vec![ToolContent::Media(image())]))
    });
    for refusal in [
        Script::new().fail(error(ErrorKind::InvalidRequest)),
        Script::new().finish(Finish::ContentFilter),
    ] {
        for poison in [Message::user("See").with(image()), Message::user("Look")] {
            let model = picky(refusal.clone());
            let agent = Agent::builder(model.clone()).tool(look.clone()).build().unwrap();
            let refused = turn(&agent, Journal::new(), poison).await;
            assert_ne!(refused.outcome(), &Outcome::Completed);
            let hello = turn(&agent, refused.into_journal(), Message::user("hello")).await;
            assert!(
                hello.text() == "Hi" && warnings(&hello).contains("no longer sent"),
                "{hello:?}"
            );
            assert!(json!(hello.history()).to_string().contains("image/png"));
            let before = model.calls().len();
            let again = turn(&agent, hello.into_journal(), Message::user("again")).await;
            assert_eq!((again.text(), model.calls().len()), ("Hi".into(), before + 1));
        }
    }
}

#[tokio::test]
async fn nothing_is_left_out_unless_that_was_accepted() {
    let refuse = || Script::new().fail(error(ErrorKind::InvalidRequest));
    let model = ScriptedModel::new([refuse(), refuse(), refuse(), say("Hi")]);
    let agent = Agent::builder(model.clone()).build().unwrap();
    let mut journal = Journal::new();
    for text in ["one", "two", "three"] {
        journal = turn(&agent, journal, Message::user(text)).await.into_journal();
    }
    assert_eq!(
        model.calls().iter().map(|call| call.prompt.len()).collect::<Vec<_>>(),
        [1, 2, 1, 3]
    );
}

#[tokio::test]
async fn the_output_limit_holds_for_results_errors_and_clients_and_keeps_the_whole() {
    let flood = format!("start {} end", "é".repeat(500_000));
    let (result, failure) = (flood.clone(), flood.clone());
    let model = ScriptedModel::new([
        call("big").call("bad", json!({})).call("pick", json!({})),
        say("Done."),
    ]);
    let agent = Agent::builder(model.clone())
        .tool(Tool::new("big", "", move |(): ()| std::future::ready(Ok(json!({"rows": result})))))
        .tool(Tool::new("bad", "", move |(): ()| {
            std::future::ready(Err::<(), _>(failure.clone().into()))
        }))
        .tool(client("pick"))
        .tool_output_limit(1000)
        .build()
        .unwrap();
    let mut journal = agent.run("Go").await.unwrap_err().into_result().into_journal();
    journal.answer(&journal.pending()[0].id, Answer::Result(ToolOutput::text(&flood))).unwrap();
    let done = agent.run(journal).await.unwrap();
    let reopened = Journal::from_json(&done.journal().to_json().unwrap()).unwrap();
    let told = results(&model.calls()[1].prompt);
    assert_eq!((&told, told.len()), (&results(&reopened.history()), 3));
    assert!(told.iter().all(|it| it.len() <= 1000
        && it.contains("start")
        && it.contains(" end")
        && it.contains("left out")));
    let kept = done.artifacts().iter().filter(|it| it.content.as_str().unwrap().contains(&flood));
    assert_eq!(kept.count(), 3);
}

#[tokio::test]
async fn a_repeated_call_is_pointed_out_from_the_third_time_and_named_at_the_limit() {
    let model = ScriptedModel::from_fn(|_| call("look"));
    let agent = Agent::builder(model.clone()).tool(Ran::default().tool("look", 0)).max_steps(5);
    let ending = agent.recommended().build().unwrap().run("Go").await.unwrap_err();
    let is_told =
        |call: &CallOptions| call.prompt.last().unwrap().text().contains("same arguments");
    assert_eq!(
        model.calls().iter().map(is_told).collect::<Vec<_>>(),
        [false, false, false, true, true]
    );
    assert!(matches!(ending.outcome(), Outcome::Stopped { reason: StopReason::StepLimit, .. }));
    assert!(ending.to_string().contains("repeated the same call to look"), "{ending}");

    let count = std::sync::atomic::AtomicUsize::new(0);
    let poll = Tool::new("look", "", move |(): ()| {
        std::future::ready(Ok(count.fetch_add(1, std::sync::atomic::Ordering::SeqCst)))
    });
    let agent = Agent::builder(model).tool(poll).recommended().build().unwrap();
    assert_eq!(agent.run("Go").await.unwrap_err().outcome(), &StopReason::StepLimit.into());
}

#[tokio::test]
async fn a_step_with_no_visible_answer_warns_of_its_likely_cause() {
    let thinks = Script::new().write(|out| out.reasoning("Hm"));
    for (script, cause) in [
        (Script::new(), "nothing to add"),
        (say(" \n"), "nothing to add"),
        (thinks, "only reasoned"),
        (Script::new().usage(9, 40), "did not pass on"),
        (Script::new().finish(Finish::ToolCalls), "meant to call a tool"),
        (say("<function=look><parameter=n>1</parameter></function>"), "did not parse"),
        (say("Sure.\n<tool_call>\n{\"name\": \"look\"}"), "did not parse"),
        (say(r#"{"name": "look", "arguments": {}}"#), "did not parse"),
    ] {
        let ran = Ran::default();
        let agent = Agent::builder(ScriptedModel::new([script])).tool(ran.tool("look", 0));
        let (events, result) = events(agent.build().unwrap().stream("Go")).await;
        assert!(warnings(&result).contains(cause), "{cause}: {}", warnings(&result));
        assert!(json!(events).to_string().contains(cause) && ran.names().is_empty());
    }
    let explains = say("Qwen writes `<tool_call>`:\n```\n<function=x>\n```");
    let agent =
        Agent::builder(ScriptedModel::new([explains])).tool(client("look")).build().unwrap();
    assert_eq!(warnings(&agent.run("How?").await.unwrap()), "");
}

#[tokio::test]
async fn an_empty_answer_gets_one_more_try() {
    let model = ScriptedModel::new([Script::new(), say("Here."), Script::new(), Script::new()]);
    let agent = Agent::builder(model.clone()).recommended().build().unwrap();
    assert_eq!(agent.run("Go").await.unwrap().text(), "Here.");
    assert!(
        matches!(model.calls()[1].prompt[1].content(), [Content::Text(it)] if it.text.contains("was empty"))
    );
    assert_eq!((agent.run("Go").await.unwrap().text(), model.calls().len()), (String::new(), 4));
}

#[tokio::test]
async fn a_clients_result_over_the_limit_is_withheld_if_its_run_ends_first() {
    let model = ScriptedModel::new([call("pick").call("pick", json!({}))]);
    let agent = Agent::builder(model).tool(client("pick")).tool_output_limit(1000).build().unwrap();
    let mut journal = agent.run("Go").await.unwrap_err().into_result().into_journal();
    for (pending, bytes) in journal.pending().into_iter().zip([3, 100_000]) {
        journal.answer(&pending.id, Answer::Result(ToolOutput::text("x".repeat(bytes)))).unwrap();
    }
    journal.begin([Message::user("hello")]).unwrap();
    let told = results(&Journal::from_json(&journal.to_json().unwrap()).unwrap().history());
    assert!(told[0] == "xxx" && told[1].contains("withheld"), "{told:?}");
}

#[tokio::test]
async fn a_providers_approved_call_is_never_approved_again_by_a_later_run() {
    let asks = Script::new().write(|out| {
        let mut call = RawToolCall::new("c", "mcp", "{}");
        call.provider_executed = true;
        out.tool_call(call);
        out.tool_approval_request("a", "c");
    });
    let lost = Script::new().fail(error(ErrorKind::Network).with_possible_effects());
    let model = ScriptedModel::new([asks, lost, say("Hi")]);
    let agent = Agent::builder(model.clone()).build().unwrap();
    let mut journal = agent.run("Go").await.unwrap_err().into_result().into_journal();
    journal.answer(&journal.pending()[0].id, Answer::Once).unwrap();
    let journal = agent.run(journal).await.unwrap_err().into_result().into_journal();
    assert!(journal.to_json().unwrap().contains("request-sent"));
    turn(&agent, journal, Message::user("hello")).await;
    let approved = |call: &CallOptions| json!(call.prompt[2])["content"][0]["approved"].clone();
    assert_eq!(model.calls()[1..].iter().map(approved).collect::<Vec<_>>(), [true, false]);
}
