use crate::*;

/// Gives these answers in turn, and keeps the requests.
fn answering(scheduler: Scheduler, answers: Vec<Answer>) -> (Scheduler, Arc<Mutex<Vec<Pending>>>) {
    let (asked, answers) = (Arc::new(Mutex::new(Vec::new())), Mutex::new(answers.into_iter()));
    let record = asked.clone();
    let approver = move |request: Pending| {
        record.lock().unwrap().push(request);
        std::future::ready(answers.lock().unwrap().next())
    };
    (scheduler.approver(approver), asked)
}

fn pending(events: &[CallEvent]) -> Vec<Pending> {
    let request = |event: &CallEvent| match &event.state {
        CallState::AwaitingApproval { pending, .. } | CallState::AwaitingResult { pending, .. } => {
            Some((**pending).clone())
        }
        _ => None,
    };
    events.iter().filter_map(request).collect()
}

async fn resume(scheduler: &Scheduler, request: &Pending, answer: Answer) -> Vec<CallEvent> {
    let mut batch = batch(scheduler, &[]);
    batch.push(Call::resume(request.clone(), Some(answer)));
    finish(batch).await
}

#[tokio::test]
async fn once_asks_each_time_and_a_denial_carries_its_reason() {
    let log = Log::default();
    let tool = log.tool("t", 0).needs_approval_if(|input| input["n"] != 0);
    let (scheduler, asked) =
        answering(scheduler([tool]), vec![Answer::Once, Answer::Deny(Some("not today".into()))]);
    scheduler.call("t", json!({"n": 0})).await.unwrap();
    scheduler.call("t", json!({"n": 1})).await.unwrap();
    let denied = scheduler.call("t", json!({"n": 2})).await.unwrap_err();
    assert!(denied.code() == ToolError::DENIED && denied.message().contains("not today"));
    assert_eq!((asked.lock().unwrap().len(), log.lines().len()), (2, 4));
}

#[tokio::test]
async fn always_covers_calls_that_are_already_queued_and_can_be_saved_and_revoked() {
    let (log, trust) = (Log::default(), Trust::default());
    let tools = ["a", "b"].map(|name| log.tool(name, 0).in_namespace("ns").needs_approval());
    let (scheduler, asked) =
        answering(scheduler(tools).trust(trust.clone()), vec![Answer::AlwaysNamespace]);
    finish(batch(&scheduler, &["ns__a", "ns__b"])).await;
    assert_eq!((asked.lock().unwrap().len(), log.lines().len()), (1, 4));

    let saved = serde_json::to_string(&trust.list()).unwrap();
    assert_eq!(saved, r#"[{"namespace":"ns"}]"#);
    let loaded: Trust = serde_json::from_str::<Vec<Trusted>>(&saved).unwrap().into_iter().collect();
    let scheduler = scheduler.trust(loaded.clone());
    scheduler.call("ns__b", json!({})).await.unwrap();
    assert!(loaded.revoke(&Trusted::Namespace("ns".into())));
    assert_eq!(scheduler.call("ns__b", json!({})).await.unwrap_err().code(), ToolError::NOT_RUN);
}

#[tokio::test]
async fn modified_arguments_are_validated_and_shown_again_and_are_what_runs() {
    let tool = Log::default().tool("t", 0).needs_approval().with_approval_details(
        |input: Value| async move { Ok(ApprovalDetails::exec(format!("run {}", input["n"]))) },
    );
    let answers = vec![
        Answer::Modify(json!({"n": "x"})),
        Answer::Modify(json!({"n": 13})),
        Answer::Modify(json!({"n": 2})),
        Answer::Once,
    ];
    let policy = |_: &Tool, input: &Value| {
        if input["n"] == 13 { Ruling::Deny("never 13".into()) } else { Ruling::Defer }
    };
    let (scheduler, asked) = answering(scheduler([tool]).policy(policy), answers);
    assert_eq!(
        scheduler.call("t", json!({"n": 1})).await.unwrap().output,
        ToolOutput::json(json!({"n": 2}))
    );
    let asked = asked.lock().unwrap();
    assert!(asked[1].note.as_ref().unwrap().contains("integer") && asked[1].input["n"] == 1);
    assert!(asked[2].note.as_ref().unwrap().contains("never 13"));
    assert_eq!(asked[3].approval, Some(ApprovalDetails::exec("run 2")));
    assert_ne!(asked[0].id, asked[3].id);
}

#[tokio::test]
async fn a_policy_overrides_the_tool_and_a_refusal_overrides_trust() {
    let log = Log::default();
    let tools = [log.tool("asks", 0).needs_approval(), log.tool("quiet", 0), log.tool("banned", 0)];
    let scheduler = scheduler(tools)
        .trust([Trusted::Tool("banned".into())].into_iter().collect())
        .policy(|tool, _| match tool.name() {
            "asks" => Ruling::Allow,
            "quiet" => Ruling::Ask,
            _ => Ruling::Deny("no".into()),
        });
    let events = finish(batch(&scheduler, &["asks", "quiet", "banned"])).await;
    let last = |id| *states(&events, id).last().unwrap();
    assert_eq!([last("0"), last("1"), last("2")], ["success", "awaiting-approval", "denied"]);
}

#[tokio::test(start_paused = true)]
async fn other_calls_go_on_up_to_the_barrier() {
    let log = Log::default();
    let tools = [
        log.tool("ask", 0).read_only().needs_approval(),
        log.tool("send", 0),
        log.tool("edit", 0).destructive().needs_approval(),
    ];
    let scheduler = scheduler(tools);
    let mut open = batch(&scheduler, &["ask", "send", "edit", "send"]);
    assert!(
        pending(&idle(&mut open).await).is_empty(),
        "nothing is asked before the step has finished"
    );
    let events = finish(open).await;
    assert_eq!(
        pending(&events).iter().map(|request| &request.tool_name).collect::<Vec<_>>(),
        ["ask"]
    );
    assert_eq!(log.lines(), ["+send", "-send"]);

    let events = finish(batch(&scheduler, &["edit", "send"])).await;
    assert_eq!((pending(&events).len(), states(&events, "1")), (1, vec!["validating"]));
}

#[tokio::test]
async fn an_approval_does_not_hold_once_the_diff_has_changed() {
    let (log, file) = (Log::default(), Arc::new(Mutex::new("one")));
    let current = file.clone();
    let preview = move |_: Value| {
        std::future::ready(Ok(ApprovalDetails::edit("f", *current.lock().unwrap())))
    };
    let scheduler = scheduler([log
        .tool("edit", 0)
        .destructive()
        .needs_approval()
        .with_approval_details(preview)]);
    let first = pending(&finish(batch(&scheduler, &["edit"])).await).remove(0);
    *file.lock().unwrap() = "two";
    let second = pending(&resume(&scheduler, &first, Answer::Once).await).remove(0);
    assert_eq!(second.approval, Some(ApprovalDetails::edit("f", "two")));
    assert!(log.lines().is_empty());
    resume(&scheduler, &second, Answer::Once).await;
    assert_eq!(log.lines(), ["+edit", "-edit"]);
}

#[tokio::test]
async fn a_client_tool_waits_for_its_approval_and_then_its_result() {
    let scheduler = scheduler([Tool::client(Tool::spec_of::<()>("pick", "")).needs_approval()]);
    let approval = pending(&finish(batch(&scheduler, &["pick"])).await).remove(0);
    let result = Answer::Result(ToolOutput::text("red"));
    assert_eq!(
        pending(&resume(&scheduler, &approval, result.clone()).await),
        std::slice::from_ref(&approval)
    );
    let wanted = pending(&resume(&scheduler, &approval, Answer::Once).await).remove(0);
    assert_eq!((wanted.id.as_str(), &wanted.approval), ("0", &None));
    let events = resume(&scheduler, &wanted, result).await;
    assert_eq!(events.last().unwrap().state.reply().unwrap().output.to_text(), "red");
}
