//! Agents as tools of other agents.

use crate::*;

pub(crate) fn delegate(name: &str) -> Script {
    Script::new().call(name, json!({"task": "Do it"}))
}

/// A model that plays `first`, and then answers with the results that it got. It keeps no state,
/// so it behaves the same after a crash.
pub(crate) fn relay(first: Script) -> ScriptedModel {
    ScriptedModel::from_fn(move |call| match results(&call.prompt)[..] {
        [] => first.clone().usage(10, 1),
        ref told => say(&told.join(", ")).usage(10, 1),
    })
}

/// An agent that calls `tool` once and answers with its result.
pub(crate) fn user_of(tool: Tool) -> AgentBuilder {
    Agent::builder(relay(call(tool.name()))).tool(tool)
}

pub(crate) fn child(name: &str, agent: AgentBuilder) -> Tool {
    agent.build().unwrap().as_tool(name, "")
}

/// An agent that hands its work to the sub-agent `tool`, and answers with its result.
pub(crate) fn parent_of(tool: Tool) -> AgentBuilder {
    Agent::builder(relay(delegate(tool.name()))).tool(tool)
}

pub(crate) async fn open(store: &Arc<MemoryStore>) -> Journal {
    Journal::open(store.clone(), "chat").await.unwrap()
}

pub(crate) async fn begun(store: &Arc<MemoryStore>) -> Journal {
    let mut journal = open(store).await;
    journal.begin([Message::user("Go")]).unwrap();
    journal
}

/// Answers the first pending call from a journal of its own, as another process would.
pub(crate) async fn answer_elsewhere(store: &Arc<MemoryStore>, answer: Answer) -> Pending {
    let mut journal = open(store).await;
    let pending = journal.pending().remove(0);
    journal.answer(&pending.id, answer).unwrap();
    journal.save().await.unwrap();
    pending
}

/// Polls the run for this long, in which it must not end.
async fn drive_for(run: &mut Run, time: Duration) {
    let all = async { while run.next().await.is_some() {} };
    tokio::time::timeout(time, all).await.unwrap_err();
}

#[tokio::test]
async fn a_child_sees_only_its_task_and_the_parent_only_its_answer() {
    let model = relay(call("look"));
    let helper = Agent::builder(model.clone()).tool(Ran::default().tool("look", 0));
    let agent = parent_of(child("helper", helper)).system("Secret").build().unwrap();
    let result = agent.run("Go").await.unwrap();
    assert_eq!(model.calls()[0].prompt[..], [Message::user("Do it")]);
    assert_eq!((result.text().as_str(), result.history().len()), ("look done", 4));
    assert_valid(&result.history());
}

#[tokio::test]
async fn a_typed_child_is_corrected_and_gives_json() {
    let model = ScriptedModel::new([say("No idea"), say(r#"{"value": [1, 2]}"#)]);
    let typed = Agent::builder(model).build().unwrap().typed::<Vec<u8>>().unwrap();
    let result = parent_of(typed.as_tool("count", "")).build().unwrap().run("Go").await.unwrap();
    let told = result.messages()[1].tool_results().next().unwrap();
    assert_eq!(told.output, ToolOutput::json(json!([1, 2])));
}

#[tokio::test]
async fn an_approval_three_levels_down_is_answered_elsewhere_and_runs_once() {
    let (ran, store) = (Ran::default(), Arc::new(MemoryStore::new()));
    let agent = || {
        let inner = child("inner", user_of(ran.tool("pay", 0).needs_approval()));
        parent_of(child("outer", parent_of(inner))).build().unwrap()
    };
    let ending = agent().run(begun(&store).await).await.unwrap_err();
    assert_eq!((ending.outcome(), ran.names().len()), (&Outcome::Suspended, 0));

    let pending = answer_elsewhere(&store, Answer::Once).await;
    assert_eq!(ending.pending(), std::slice::from_ref(&pending));
    assert_eq!(pending.path, ["outer", "inner"]);
    let again = open(&store).await.answer(&pending.id, Answer::Once);
    assert_eq!(again.unwrap_err().kind(), ErrorKind::Conflict);

    let rival = open(&store).await;
    let result = agent().run(open(&store).await).await.unwrap();
    assert_eq!(agent().run(rival).await.unwrap_err().error().unwrap().kind(), ErrorKind::Conflict);
    assert_eq!((result.text().as_str(), ran.names().len()), ("pay done", 1));
    assert_eq!((result.usage().total(), result.approvals().len()), (Some(66), 1));
}

#[tokio::test]
async fn a_denial_reaches_the_childs_model() {
    let (ran, store) = (Ran::default(), Arc::new(MemoryStore::new()));
    let helper = child("helper", user_of(ran.tool("pay", 0).needs_approval()));
    let agent = parent_of(helper).build().unwrap();
    agent.run(begun(&store).await).await.unwrap_err();
    answer_elsewhere(&store, Answer::deny("too much")).await;
    assert!(agent.run(open(&store).await).await.unwrap().text().contains("too much"));
    assert!(ran.names().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_crash_after_any_event_repeats_no_effect_and_no_finished_step() {
    for crash_after in 0.. {
        let (ran, store) = (Ran::default(), Arc::new(MemoryStore::new()));
        let model = relay(call("pay"));
        let inner = child("inner", Agent::builder(model.clone()).tool(ran.tool("pay", 1)));
        let agent = parent_of(child("outer", parent_of(inner))).build().unwrap();
        let mut journal = begun(&store).await;
        journal.save().await.unwrap();
        let seen = agent.stream(journal).take(crash_after).count().await;
        let journal = open(&store).await;
        if !journal.runs()[0].is_open() {
            assert!(seen > 20);
            break;
        }
        let result = agent.run(journal).await.unwrap();
        match result.text().as_str() {
            "pay done" => assert_eq!(ran.names().len(), 1, "{crash_after}"),
            text => assert!(text.contains("unknown") && ran.names().len() <= 1, "{text}"),
        }
        assert!(model.calls().len() <= 3, "{crash_after}");
        assert_eq!(result.usage().total(), Some(66), "{crash_after}");
    }
}

#[tokio::test(start_paused = true)]
async fn two_children_work_at_once_and_are_answered_one_by_one() {
    let (ran, store) = (Ran::default(), Arc::new(MemoryStore::new()));
    let slow = relay(Script::new().wait(SECOND * 10).call("pay", json!({})));
    let helper = child("helper", Agent::builder(slow).tool(ran.tool("pay", 0).needs_approval()));
    let both = delegate("helper").call("helper", json!({"task": "Again"}));
    let agent = Agent::builder(relay(both)).tool(helper).build().unwrap();
    let start = tokio::time::Instant::now();
    let pending = agent.run(begun(&store).await).await.unwrap_err().pending();
    assert_eq!((start.elapsed().as_secs(), pending.len()), (10, 2));
    assert_ne!(pending[0].id, pending[1].id);

    answer_elsewhere(&store, Answer::Once).await;
    assert_eq!(agent.run(open(&store).await).await.unwrap_err().pending(), pending[1..]);
    assert_eq!(ran.names().len(), 1);
    answer_elsewhere(&store, Answer::Once).await;
    assert_eq!(agent.run(open(&store).await).await.unwrap().text(), "pay done, pay done");
    assert_eq!(ran.names().len(), 2);
}

#[tokio::test]
async fn a_childs_client_tool_suspends_the_parent() {
    let store = Arc::new(MemoryStore::new());
    let agent = parent_of(child("helper", user_of(client("pick")))).build().unwrap();
    agent.run(begun(&store).await).await.unwrap_err();
    let pending = answer_elsewhere(&store, Answer::Result(ToolOutput::text("blue"))).await;
    assert_eq!((pending.tool_name.as_str(), pending.approval), ("pick", None));
    assert_eq!(agent.run(open(&store).await).await.unwrap().text(), "blue");
}

#[tokio::test(start_paused = true)]
async fn a_cancel_reaches_a_grandchilds_tool() {
    let noticed = CancelToken::new();
    let flag = noticed.clone();
    let wait = Tool::new_with_context("wait", "", move |(): (), context: Context| {
        let flag = flag.clone();
        async move {
            context.cancel_token().cancelled().await;
            flag.cancel();
            Ok("stopped")
        }
    });
    let agent = parent_of(child("outer", parent_of(child("inner", user_of(wait)))));
    let store = Arc::new(MemoryStore::new());
    let mut run = agent.build().unwrap().stream(begun(&store).await);
    drive_for(&mut run, SECOND).await;
    assert_eq!(run.cancel().await.outcome(), &Outcome::Cancelled);
    assert!(noticed.is_cancelled());
    assert_valid(&open(&store).await.history());
}

#[tokio::test]
async fn cancelling_a_suspended_journal_drops_the_childs_approval() {
    let helper = child("helper", user_of(Ran::default().tool("pay", 0).needs_approval()));
    let ending = parent_of(helper).build().unwrap().run("Go").await.unwrap_err();
    let (id, mut journal) = (ending.pending().remove(0).id, ending.into_result().into_journal());
    journal.cancel().unwrap();
    assert!(journal.pending().is_empty() && journal.answer(&id, Answer::Once).is_err());
    assert_valid(&Journal::from_json(&journal.to_json().unwrap()).unwrap().history());
}

#[tokio::test]
async fn a_child_that_fails_is_an_error_for_the_parents_model() {
    let broken = Script::new().fail(Error::new(ErrorKind::InvalidRequest, "no such model"));
    let helper = child("helper", Agent::builder(ScriptedModel::new([broken])));
    let result = parent_of(helper).build().unwrap().run("Go").await.unwrap();
    assert!(result.messages()[1].tool_results().next().unwrap().output.is_error());
    assert!(result.text().contains("no such model"), "{}", result.text());
}

#[tokio::test]
async fn children_nest_eight_deep() {
    for (depth, told) in [(8, "look done"), (9, "more than 8 deep")] {
        let innermost = user_of(Ran::default().tool("look", 0));
        let agent = (0..depth).fold(innermost, |inner, _| parent_of(child("helper", inner)));
        let result = agent.build().unwrap().run("Go").await.unwrap();
        assert!(result.text().contains(told), "{}", result.text());
        Journal::from_json(&result.journal().to_json().unwrap()).unwrap();
    }
}

#[tokio::test]
async fn artifacts_go_up_once_even_if_the_child_does_not_finish() {
    let chart = Artifact::new("text/plain", "chart", "***");
    let reply = ToolReply::text("drawn").with_artifact(chart.clone());
    let draw = Tool::new("draw", "", move |(): ()| std::future::ready(Ok(reply.clone())));
    for steps in [1, 2] {
        let inner = child("inner", user_of(draw.clone()).max_steps(steps));
        let agent = parent_of(child("outer", parent_of(inner))).build().unwrap();
        assert_eq!(agent.run("Go").await.unwrap().artifacts(), std::slice::from_ref(&chart));
    }
}

#[tokio::test]
async fn a_token_budget_reaches_down() {
    let endless = ScriptedModel::from_fn(|_| call("look").usage(10, 0));
    let helper = Agent::builder(endless.clone()).tool(Ran::default().tool("look", 0));
    let agent = parent_of(child("helper", helper)).token_budget(40).build().unwrap();
    let ending = agent.run("Go").await.unwrap_err();
    assert_eq!(ending.outcome(), &StopReason::TokenBudget.into());
    assert_eq!((endless.calls().len(), ending.usage().total()), (3, Some(41)));
}

#[tokio::test]
async fn events_are_nested_once_for_each_level() {
    let inner = child("inner", Agent::builder(ScriptedModel::new([say("Deep")])));
    let agent = parent_of(child("outer", parent_of(inner))).build().unwrap();
    let (events, result) = events(agent.stream("Go")).await;
    let events: Vec<_> = events.iter().map(|event| json!(event)).collect();
    let deep = events.iter().find(|event| event["event"]["event"]["delta"] == "Deep").unwrap();
    assert_eq!([&deep["toolName"], &deep["event"]["toolName"]], ["outer", "inner"]);
    assert_eq!(deep["toolCallId"], result.messages()[0].tool_calls().next().unwrap().tool_call_id);
    let count = |is: &dyn Fn(&Value) -> bool| events.iter().filter(|event| is(event)).count();
    assert_eq!(count(&|event| event["type"] == "text-delta"), 1);
    assert_eq!(count(&|event| event["event"]["state"] == "success"), 1);
    assert_eq!(count(&|event| event["event"]["event"]["type"] == "step-end"), 1);
}

#[tokio::test(start_paused = true)]
async fn the_time_limit_counts_work_and_not_the_wait_for_a_person() {
    let hour = SECOND * 3600;
    let agent = |seconds, scheduler| {
        let pay = Ran::default().tool("pay", seconds).needs_approval();
        let inner = child("inner", user_of(pay).scheduler(scheduler)).with_timeout(SECOND * 20);
        parent_of(child("outer", parent_of(inner)).with_timeout(SECOND * 30)).build().unwrap()
    };
    let slow_person = Scheduler::new().approver(move |_| async move {
        tokio::time::sleep(hour).await;
        Some(Answer::Once)
    });
    assert_eq!(agent(5, slow_person.clone()).run("Go").await.unwrap().text(), "pay done");
    let late = agent(60, slow_person).run("Go").await.unwrap().text();
    assert!(late.contains("did not finish"), "{late}");

    let (agent, store) = (agent(5, Scheduler::new()), Arc::new(MemoryStore::new()));
    agent.run(begun(&store).await).await.unwrap_err();
    tokio::time::sleep(hour).await;
    answer_elsewhere(&store, Answer::Once).await;
    assert_eq!(agent.run(open(&store).await).await.unwrap().text(), "pay done");
}

#[tokio::test(start_paused = true)]
async fn a_pause_stops_a_child_between_its_steps() {
    let (ran, store, pause) = (Ran::default(), Arc::new(MemoryStore::new()), CancelToken::new());
    let model = relay(call("pay"));
    let inner = child("inner", Agent::builder(model.clone()).tool(ran.tool("pay", 5)));
    let agent = parent_of(child("outer", parent_of(inner))).build().unwrap();
    let mut run = agent.stream(RunInput::new(begun(&store).await).pause_on(&pause));
    drive_for(&mut run, SECOND).await;
    pause.cancel();
    assert_eq!(run.finish().await.unwrap_err().outcome(), &Outcome::Paused);
    assert_eq!(model.calls().len(), 1);
    assert_eq!(agent.run(open(&store).await).await.unwrap().text(), "pay done");
    assert_eq!((model.calls().len(), ran.names().len()), (2, 1));
}

#[tokio::test]
async fn a_scheduler_alone_runs_a_child_in_memory() {
    let registry = Registry::new();
    registry.add(child("helper", user_of(Ran::default().tool("look", 0)))).unwrap();
    let reply = Scheduler::new().registry(registry).call("helper", json!({"task": "Go"})).await;
    assert_eq!(reply.unwrap().output.to_text(), "look done");
}
