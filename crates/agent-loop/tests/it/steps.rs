use lariat_agent_loop::provider_core::{FinishReason, Metadata, ToolCall, ToolResult};
use lariat_agent_loop::tools::{Registry, ToolReply, ToolSource};

use crate::*;

#[tokio::test]
async fn step_two_holds_the_prompt_once_the_whole_answer_and_the_results() {
    let signed = |out: &mut provider_core::PartWriter| {
        out.end_text(Metadata::new().with("acme", "signature", "s1"))
    };
    let model = ScriptedModel::new([
        say("Looking.").write(signed).call("look", json!({"n": 1})).usage(10, 5),
        say("Found.").usage(20, 2),
    ]);
    let agent = Agent::builder(model.clone())
        .system("Be brief.")
        .tool(Ran::default().tool("look", 0))
        .build()
        .unwrap();
    let result = agent.run("Where?").await.unwrap();
    assert_eq!(
        (result.text().as_str(), result.usage().total(), result.steps().len()),
        ("Found.", Some(37), 2)
    );
    assert_eq!(
        json!(model.calls()[1].prompt),
        json!([
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [{"type": "text", "text": "Where?"}]},
            {"role": "assistant", "content": [
                {"type": "text", "text": "Looking.", "providerOptions": {"acme": {"signature": "s1"}}},
                {"type": "tool-call", "toolCallId": "call_2", "toolName": "look", "input": {"n": 1}},
            ]},
            {"role": "tool", "content": [
                {"type": "tool-result", "toolCallId": "call_2", "toolName": "look", "output": {"type": "text", "value": "look done"}},
            ]},
        ])
    );
}

#[tokio::test]
async fn events_tell_the_run_in_order_as_json() {
    let model = ScriptedModel::new([call("look"), say("Hi").usage(1, 2)]);
    let agent = Agent::builder(model).tool(Ran::default().tool("look", 0)).build().unwrap();
    let events: Vec<Value> = agent.stream("Go").map(|event| json!(event)).collect().await;
    let mut kinds: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    kinds.dedup();
    let wanted = "step-start tool-call tool-state step-end tool-state step-start text-start text-delta text-end step-end run-end";
    assert_eq!(kinds.join(" "), wanted);
    let usage = json!({"inputTokens": {"total": 1}, "outputTokens": {"total": 2}});
    assert_eq!(
        events.last().unwrap(),
        &json!({"type": "run-end", "outcome": "completed", "text": "Hi", "usage": usage, "artifacts": []})
    );
}

#[tokio::test]
async fn every_kind_of_bad_call_becomes_an_error_result_and_the_run_goes_on() {
    let ran = Ran::default();
    let raw = |input: String| {
        move |out: &mut provider_core::PartWriter| {
            drop(out.tool_call(RawToolCall::new("", "look", &input)))
        }
    };
    let deep = format!("{{\"a\":{}{}}}", "[".repeat(120), "]".repeat(120));
    let step = call("nope")
        .call("look", json!({"n": "x"}))
        .write(raw("{\"n\":".into()))
        .write(raw("[1]".into()))
        .write(raw(deep));
    let model = ScriptedModel::new([
        step.call("fails", json!({})).call("panics", json!({})),
        say("Sorry."),
    ]);
    let agent = Agent::builder(model)
        .tool(ran.tool("look", 0))
        .tool(Tool::new("fails", "", |(): ()| async { Err::<(), _>("no luck".into()) }))
        .tool(Tool::new("panics", "", |(): ()| async {
            if true { panic!("boom") } else { Ok(()) }
        }));
    let result = agent.build().unwrap().run("Go").await.unwrap();
    let wanted = [
        "no tool named 'nope'",
        "integer",
        "not valid JSON",
        "must be a JSON object",
        "nest",
        "no luck",
        "boom",
    ];
    let told = results(result.messages());
    assert_eq!(told.len(), wanted.len());
    told.iter().zip(wanted).for_each(|(told, wanted)| assert!(told.contains(wanted), "{told}"));
    assert!(ran.names().is_empty());
    assert_valid(&Journal::from_json(&result.journal().to_json().unwrap()).unwrap().history());
}

#[tokio::test(start_paused = true)]
async fn a_read_only_call_overlaps_the_stream() {
    let model = ScriptedModel::new([call("read").wait(SECOND * 3), say("Done.")]);
    let agent =
        Agent::builder(model).tool(Ran::default().tool("read", 2).read_only()).build().unwrap();
    let (events, result) = events(agent.stream("Go")).await;
    let success = events.iter().position(|event| json!(event)["state"] == "success");
    assert!(
        success.unwrap()
            < events.iter().position(|event| matches!(event, Event::StepEnd { .. })).unwrap()
    );
    assert_eq!(results(result.messages()), ["read done"]);
}

#[tokio::test]
async fn a_repeated_id_is_renamed_and_the_wire_id_kept() {
    let streamed = || {
        Script::new().write(|out| {
            let handle = out.start_tool_call(RawToolCall::new("same", "look", ""));
            out.tool_input(handle, "{}");
        })
    };
    let agent = Agent::builder(ScriptedModel::new([streamed(), streamed(), say("Done.")]))
        .tool(Ran::default().tool("look", 0));
    let (events, result) = events(agent.build().unwrap().stream("Go")).await;
    assert_valid(&result.history());
    let second = result.messages()[2].tool_calls().next().unwrap();
    assert_eq!(second.wire_id(), "same");
    assert_eq!(events.iter().filter(|event| json!(event)["id"] == *second.tool_call_id).count(), 3);
}

#[tokio::test]
async fn history_goes_in_repaired_and_comes_out_whole() {
    let model = ScriptedModel::from_fn(|_| say("Yes."));
    let agent = Agent::builder(model.clone()).build().unwrap();
    let dangling =
        [Message::user("Look"), Message::assistant(ToolCall::new("c", "look", json!({})))];
    let result = agent.run(RunInput::new("Still there?").history(dangling)).await.unwrap();
    assert_valid(&model.calls()[0].prompt);
    assert_eq!((result.history().len(), result.messages().len()), (5, 1));

    let orphan = Message::tool([ToolResult::new("lost", "look", ToolOutput::text("x"))]);
    assert!(agent.run(orphan).await.unwrap_err().to_string().contains("'lost'"));
    assert!(agent.run(Vec::new()).await.unwrap_err().to_string().contains("at least one message"));
}

#[tokio::test]
async fn the_hook_changes_one_step_or_stops_the_run() {
    let ran = Ran::default();
    let (first, other) =
        (ScriptedModel::new([call("hidden")]), ScriptedModel::new([call("hidden")]));
    let second = other.clone();
    let agent = Agent::builder(first.clone())
        .tools([ran.tool("shown", 0), ran.tool("hidden", 0)])
        .before_step(move |mut step| {
            match step.number() {
                1 => {
                    step.call().temperature = Some(0.5);
                    step.set_tools(step.tools().filter(|tool| tool.name() == "shown"));
                }
                2 => step.set_model(second.clone()),
                _ => step.stop("enough"),
            }
            async { step }
        });
    let ending = agent.build().unwrap().run("Go").await.unwrap_err();
    assert_eq!(ending.outcome(), &StopReason::Hook("enough".into()).into());
    assert_eq!((first.calls()[0].temperature, first.calls()[0].tools.len()), (Some(0.5), 1));
    assert_eq!((other.calls()[0].temperature, other.calls()[0].tools.len()), (None, 2));
    assert_eq!(ran.names(), ["hidden"], "only the step that offered it could run it");
}

#[tokio::test]
async fn a_paused_turn_continues_by_itself() {
    let mut paused = FinishReason::from(Finish::Stop);
    paused.paused = true;
    let agent = Agent::builder(ScriptedModel::new([say("One, ").finish(paused), say("two.")]))
        .build()
        .unwrap();
    assert_eq!(agent.run("Count").await.unwrap().text(), "One, two.");
}

#[tokio::test]
async fn tools_get_the_runs_values_and_artifacts_stay_out_of_the_prompt() {
    let model = ScriptedModel::new([call("who"), say("Done.")]);
    let who = Tool::new_with_context("who", "", |(): (), context: Context| async move {
        let reply = ToolReply::text(context.value::<String>().ok_or("no user")?);
        Ok(reply.with_artifact(Artifact::new("text/plain", "Card", "for people")))
    });
    let agent = Agent::builder(model.clone()).tool(who).build().unwrap();
    let result = agent.run(RunInput::new("Go").value("user 7".to_owned())).await.unwrap();
    assert_eq!(
        (results(result.messages()), result.artifacts().len()),
        (vec!["user 7".to_owned()], 1)
    );
    assert!(!json!(model.calls()[1].prompt).to_string().contains("for people"));
}

#[tokio::test]
async fn a_runs_tools_change_only_through_a_rediscovery() {
    struct Growing(Ran, Mutex<Vec<&'static str>>);
    #[async_trait]
    impl ToolSource for Growing {
        fn name(&self) -> &str {
            "growing"
        }
        async fn tools(&self) -> Result<Vec<Tool>, ToolError> {
            let names = std::mem::replace(&mut *self.1.lock().unwrap(), vec!["old", "new"]);
            Ok(names.into_iter().map(|name| self.0.tool(name, 0)).collect())
        }
    }
    let (ran, registry) = (Ran::default(), Registry::new());
    registry.add_source(Growing(ran.clone(), Mutex::new(vec!["old"]))).await;
    let model = ScriptedModel::new([call("old"), call("new"), say("Done.")]);
    let agent = Agent::builder(model.clone())
        .scheduler(Scheduler::new().registry(registry.clone()))
        .build()
        .unwrap();
    let mut run = agent.stream("Go");
    until(&mut run, "step-start").await;
    registry.add(ran.tool("added", 0)).unwrap();
    run.finish().await.unwrap();
    assert_eq!(model.calls().iter().map(|call| call.tools.len()).collect::<Vec<_>>(), [1, 1, 3]);
    assert_eq!(ran.names(), ["old", "new"]);
}

#[test]
fn a_wrong_agent_does_not_build() {
    let builder = || Agent::builder(ScriptedModel::new([]));
    assert!(
        builder()
            .tools([client("a"), client("a")])
            .build()
            .unwrap_err()
            .to_string()
            .contains("two tools named 'a'")
    );
    assert!(builder().max_steps(0).build().is_err());
}

#[tokio::test]
async fn hooks_run_in_the_order_that_they_were_added() {
    let model = ScriptedModel::new([say("Hi")]);
    let adds = |word: &'static str| {
        move |mut step: Step| {
            step.call().stop_sequences.push(word.into());
            async { step }
        }
    };
    let agent = Agent::builder(model.clone()).before_step(adds("a")).before_step(adds("b"));
    agent.build().unwrap().run("Go").await.unwrap();
    assert_eq!(model.calls()[0].stop_sequences, ["a", "b"]);
}
