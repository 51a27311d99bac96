use crate::*;

fn text(text: &str) -> Answer {
    Answer::Result(ToolOutput::text(text))
}

/// The journal of a run that suspended, after a trip through JSON.
async fn suspended(agent: &Agent, input: impl Into<RunInput>) -> Journal {
    let ending = agent.run(input).await.unwrap_err();
    assert_eq!(ending.outcome(), &Outcome::Suspended);
    Journal::from_json(&ending.journal().to_json().unwrap()).unwrap()
}

fn ids(journal: &Journal) -> Vec<String> {
    journal.pending().iter().map(|pending| pending.id.clone()).collect()
}

#[tokio::test]
async fn client_results_come_one_at_a_time_to_a_new_agent() {
    let ran = Ran::default();
    let agent =
        |model| Agent::builder(model).tools([client("pick"), ran.tool("send", 0)]).build().unwrap();
    let step = call("pick").call("send", json!({})).call("pick", json!({})).usage(5, 5);
    let mut journal = suspended(&agent(ScriptedModel::new([step])), "Go").await;
    let [first, second] = ids(&journal).try_into().unwrap();
    assert_eq!(results(&journal.history()), ["send done"]);

    journal.answer(&second, text("two")).unwrap();
    let mut journal = suspended(&agent(ScriptedModel::new([])), journal).await;
    assert_eq!(ids(&journal), std::slice::from_ref(&first));
    journal.answer(&first, text("one")).unwrap();
    let result = agent(ScriptedModel::new([say("Done.").usage(1, 1)])).run(journal).await.unwrap();
    assert_eq!(results(result.messages()), ["one", "send done", "two"]);
    assert_eq!((result.usage().total(), ran.names().len()), (Some(12), 1));
    assert_valid(&result.history());
}

#[tokio::test]
async fn a_wrong_or_repeated_answer_changes_nothing() {
    let model = ScriptedModel::new([call("pick").call("send", json!({}))]);
    let agent = Agent::builder(model)
        .tools([client("pick"), Ran::default().tool("send", 0).needs_approval()])
        .build()
        .unwrap();
    let mut journal = suspended(&agent, "Go").await;
    let [pick, send] = ids(&journal).try_into().unwrap();
    assert!(
        journal.answer(&pick, Answer::Once).unwrap_err().to_string().contains("waits for a result")
    );
    assert!(
        journal
            .answer(&send, text("forged"))
            .unwrap_err()
            .to_string()
            .contains("waits for an approval")
    );
    journal.answer(&send, Answer::Deny(None)).unwrap();
    let before = journal.to_json().unwrap();
    assert_eq!(journal.answer(&send, Answer::Once).unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(
        journal.answer("invented", Answer::Once).unwrap_err().kind(),
        ErrorKind::InvalidRequest
    );
    assert_eq!(journal.to_json().unwrap(), before);
}

#[tokio::test]
async fn approvals_modify_and_deny_across_suspensions() {
    let ran = Ran::default();
    let model = ScriptedModel::new([
        Script::new().call("edit", json!({"n": 1})).call("edit", json!({"n": 9})),
        say("Done."),
    ]);
    let agent = Agent::builder(model)
        .tool(ran.tool("edit", 0).destructive().needs_approval())
        .build()
        .unwrap();
    let mut journal = suspended(&agent, "Go").await;
    let [stale] = ids(&journal).try_into().unwrap();
    journal.answer(&stale, Answer::Modify(json!({"n": 2}))).unwrap();

    let mut journal = suspended(&agent, journal).await;
    assert_eq!(journal.pending()[0].input, json!({"n": 2}));
    assert!(journal.answer(&stale, Answer::Once).is_err());
    journal.answer(&ids(&journal)[0], Answer::Once).unwrap();

    let mut journal = suspended(&agent, journal).await;
    journal.answer(&ids(&journal)[0], Answer::Deny(Some("too much".into()))).unwrap();
    let result = agent.run(journal).await.unwrap();
    assert_eq!(*ran.0.lock().unwrap(), [("edit".to_owned(), json!({"n": 2}))]);
    let told = results(result.messages());
    assert!(
        told[0].contains(r#"changed the arguments to {"n":2}"#) && told[1].contains("too much"),
        "{told:?}"
    );
    assert_eq!(result.approvals().len(), 3);
}

#[tokio::test]
async fn a_call_behind_a_barrier_keeps_its_fault_across_a_suspension() {
    let ran = Ran::default();
    let step = call("edit")
        .write(|out| drop(out.tool_call(RawToolCall::new("", "send", "{oops"))))
        .call("hidden", json!({}));
    let agent = Agent::builder(ScriptedModel::new([step, say("Done.")]))
        .tools([
            ran.tool("edit", 0).destructive().needs_approval(),
            ran.tool("send", 0),
            ran.tool("hidden", 0),
        ])
        .before_step(|mut step| async {
            step.set_tools(step.tools().filter(|tool| tool.name() != "hidden"));
            step
        });
    let agent = agent.build().unwrap();
    // The process dies as soon as the step is stored, before any call has been looked at.
    let store = Arc::new(MemoryStore::new());
    let mut journal = Journal::open(store.clone(), "k").await.unwrap();
    journal.begin([Message::user("Go")]).unwrap();
    until(&mut agent.stream(journal), "step-end").await;
    let mut journal = suspended(&agent, Journal::open(store, "k").await.unwrap()).await;
    journal.answer(&ids(&journal)[0], Answer::Once).unwrap();
    agent.run(journal).await.unwrap();
    assert_eq!(ran.names(), ["edit"]);
}

#[tokio::test]
async fn a_new_message_or_a_rewind_closes_a_suspended_run_for_good() {
    let agent = Agent::builder(ScriptedModel::from_fn(|_| call("pick")))
        .tool(client("pick"))
        .build()
        .unwrap();
    let mut journal = suspended(&agent, "Go").await;
    let old = ids(&journal);
    journal.begin([Message::user("Forget it")]).unwrap();
    assert_eq!(journal.runs()[0].outcome(), Some(&Outcome::Cancelled));
    assert_valid(&journal.history());

    let first = journal.runs()[0].id().to_owned();
    journal.rewind(&first).unwrap();
    assert!(agent.run(journal.clone()).await.unwrap_err().to_string().contains("no open run"));
    journal.begin([Message::user("Go")]).unwrap();
    journal.note("mine", 7).unwrap();
    let mut journal = suspended(&agent, journal).await;
    assert_eq!((journal.history().len(), journal.runs()[0].note("mine")), (2, Some(&json!(7))));
    assert!(journal.answer(&old[0], text("late")).is_err());
}

#[tokio::test]
async fn deep_results_and_artifacts_survive_as_text() {
    let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
    let made = deep.clone();
    let tool = Tool::new("deep", "", move |(): ()| {
        let reply = tools::ToolReply::new(ToolOutput::json(made.clone()));
        std::future::ready(Ok(reply.with_artifact(Artifact::new(
            "application/json",
            "Deep",
            made.clone(),
        ))))
    });
    let agent = Agent::builder(ScriptedModel::new([call("deep").call("pick", json!({}))]))
        .tools([tool, client("pick")]);
    let journal = suspended(&agent.build().unwrap(), "Go").await;
    assert_eq!(journal.runs()[0].artifacts()[0].content, deep.to_string());
}

#[test]
fn a_newer_foreign_or_damaged_journal_is_refused_by_name() {
    for (json, wanted) in [
        (r#"{"format":"lariat-journal","version":3,"entries":[{"type":"future"}]}"#, "format 3"),
        (r#"{"format":"other","version":1}"#, "not a Lariat journal"),
        (
            r#"{"format":"lariat-journal","version":1,"entries":[{"type":"claimed"}]}"#,
            "entry 1 does not fit",
        ),
        (r#"{"format":"lariat-journal","version":1,"entries":[{"ty"#, "damaged"),
    ] {
        let error = Journal::from_json(json).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Storage && error.to_string().contains(wanted),
            "{error}"
        );
    }
}

#[tokio::test]
async fn always_covers_waiting_calls_and_a_resume_records_no_question_twice() {
    let ran = Ran::default();
    let step = call("send").call("send", json!({})).call("pick", json!({}));
    let tools = [ran.tool("send", 0).needs_approval(), client("pick")];
    let agent = Agent::builder(ScriptedModel::new([step])).tools(tools).build().unwrap();
    let mut journal = suspended(&agent, "Go").await;
    journal.answer(&ids(&journal)[1], Answer::AlwaysTool).unwrap();
    let journal = suspended(&agent, journal).await;
    assert_eq!((ran.names().len(), journal.pending().len()), (2, 1));
    assert_eq!(journal.to_json().unwrap().matches(r#""type":"asked""#).count(), 3);
}
