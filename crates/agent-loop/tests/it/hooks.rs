//! Tool hooks, observers, and what tools and middleware know of their run.

use crate::subagents::*;
use crate::*;

const SECRET: &str = "swordfish";

/// Refuses `wipe`, hides the secret in results, and notes how each call ended.
#[derive(Clone, Default)]
struct Guard(Arc<Mutex<Vec<String>>>);

impl Guard {
    fn seen(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

#[async_trait]
impl ToolHook for Guard {
    async fn before(&self, call: &HookedCall) -> Result<(), String> {
        if call.tool_name == "wipe" { Err("not on Fridays".into()) } else { Ok(()) }
    }

    async fn after(
        &self,
        call: &HookedCall,
        result: Result<ToolReply, ToolError>,
    ) -> Result<ToolReply, ToolError> {
        let path = call.context.run().path().join("/");
        let ending = result.as_ref().map_or_else(ToolError::code, |_| "ok");
        self.0.lock().unwrap().push(format!("{path}/{} {ending}", call.tool_name));
        Ok(ToolReply::text(result?.output.to_text().replace(SECRET, "***")))
    }
}

fn leak() -> Tool {
    Tool::new("leak", "", |(): ()| async { Ok(SECRET) })
}

/// Runs the agent, checks that the secret is in no event and not in the store, and gives the answer.
async fn answer_without_secret(agent: AgentBuilder) -> String {
    let store = Arc::new(MemoryStore::new());
    let (events, result) = events(agent.build().unwrap().stream(begun(&store).await)).await;
    let everything = store.read("chat", 0).await.unwrap().concat() + &json!(events).to_string();
    assert!(!everything.contains(SECRET), "{everything}");
    result.completed().unwrap().text()
}

#[tokio::test]
async fn a_result_is_changed_before_it_is_stored_or_shown() {
    for tool in [leak(), leak().read_only()] {
        let guard = Guard::default();
        assert_eq!(answer_without_secret(user_of(tool).tool_hook(guard.clone())).await, "***");
        assert_eq!(guard.seen(), ["/leak ok"]);
    }
}

#[tokio::test]
async fn the_parents_hook_wraps_the_calls_of_children() {
    let guard = Guard::default();
    let agent = parent_of(child("outer", parent_of(child("inner", user_of(leak())))));
    assert_eq!(answer_without_secret(agent.tool_hook(guard.clone())).await, "***");
    assert_eq!(guard.seen(), ["outer/inner/leak ok", "outer/inner ok", "/outer ok"]);
}

#[tokio::test]
async fn a_refused_call_does_not_start_whatever_its_kind() {
    let ran = Ran::default();
    for agent in [
        user_of(ran.tool("wipe", 0)),
        user_of(client("wipe")),
        parent_of(child("helper", user_of(ran.tool("wipe", 0)))),
        parent_of(child("wipe", user_of(ran.tool("look", 0)))),
    ] {
        let result = agent.tool_hook(Guard::default()).build().unwrap().run("Go").await.unwrap();
        assert!(result.text().contains("not on Fridays"), "{}", result.text());
    }
    assert!(ran.names().is_empty());
}

#[tokio::test]
async fn unknown_invalid_and_refused_calls_are_observed() {
    let (guard, ran) = (Guard::default(), Ran::default());
    let step = call("nothing").call("look", json!({"n": "x"})).call("wipe", json!({}));
    let agent = Agent::builder(relay(step)).tools([ran.tool("look", 0), ran.tool("wipe", 0)]);
    agent.tool_hook(guard.clone()).build().unwrap().run("Go").await.unwrap();
    let mut seen = guard.seen();
    seen.sort();
    assert_eq!(seen, ["/look invalid-arguments", "/nothing unknown-tool", "/wipe denied"]);
}

#[tokio::test]
async fn a_clients_result_and_a_persons_denial_pass_the_hook_once() {
    let pay = Ran::default().tool("ask", 0).needs_approval();
    for (tool, answer, ending) in [
        (client("ask"), Answer::Result(ToolOutput::text(SECRET)), "helper/ask ok"),
        (pay, Answer::deny("***"), "helper/ask denied"),
    ] {
        let (guard, store) = (Guard::default(), Arc::new(MemoryStore::new()));
        let model = relay(call("ask"));
        let helper = child("helper", Agent::builder(model.clone()).tool(tool));
        let agent = parent_of(helper).tool_hook(guard.clone()).build().unwrap();
        agent.run(begun(&store).await).await.unwrap_err();
        answer_elsewhere(&store, answer).await;
        agent.run(open(&store).await).await.unwrap();
        assert!(results(&model.calls()[1].prompt)[0].contains("***"));
        assert_eq!(guard.seen(), [ending, "/helper ok"]);
    }
}

struct Panics {
    early: bool,
}

#[async_trait]
impl ToolHook for Panics {
    async fn before(&self, _: &HookedCall) -> Result<(), String> {
        assert!(!self.early, "{SECRET}");
        Ok(())
    }

    async fn after(
        &self,
        _: &HookedCall,
        result: Result<ToolReply, ToolError>,
    ) -> Result<ToolReply, ToolError> {
        assert!(self.early, "{SECRET}");
        result
    }
}

#[tokio::test]
async fn a_hook_that_panics_lets_nothing_through() {
    let told = answer_without_secret(user_of(leak()).tool_hook(Panics { early: false })).await;
    assert!(told.contains("withheld"), "{told}");
    let ran = Ran::default();
    let agent = user_of(ran.tool("pay", 0)).tool_hook(Panics { early: true });
    assert!(answer_without_secret(agent).await.contains("did not run"));
    assert!(ran.names().is_empty());
}

#[tokio::test]
async fn observers_see_what_the_stream_gives_even_after_one_panics() {
    let [above, below] = [(); 2].map(|()| Arc::new(Mutex::new(Vec::new())));
    let into = |seen: &Arc<Mutex<Vec<Value>>>| {
        let seen = seen.clone();
        move |_: &RunInfo, event: &Event| seen.lock().unwrap().push(json!(event))
    };
    let helper = child("helper", user_of(leak()).observer(into(&below)));
    let agent = parent_of(helper).observer(|_, _| panic!("broken")).observer(into(&above));
    let run = agent.build().unwrap().stream("Go");
    let streamed: Vec<_> = run.map(|event| json!(event)).collect().await;
    assert_eq!(*above.lock().unwrap(), streamed);
    assert_eq!(streamed.last().unwrap()["outcome"], "completed");
    let nested: Vec<_> = streamed.iter().filter_map(|event| event.get("event").cloned()).collect();
    assert!(!nested.is_empty());
    assert_eq!(*below.lock().unwrap(), nested);
}

#[tokio::test(start_paused = true)]
async fn an_idempotency_key_is_unique_and_survives_a_crash() {
    let (seen, store) = (Arc::new(Mutex::new(Vec::new())), Arc::new(MemoryStore::new()));
    let contexts = seen.clone();
    let look = Tool::new_with_context("look", "", move |(): (), context: Context| {
        contexts.lock().unwrap().push(context);
        async {
            tokio::time::sleep(SECOND * 5).await;
            Ok("seen")
        }
    });
    let both = delegate("helper").call("helper", json!({"task": "Again"}));
    let helper = child("helper", user_of(look.read_only()));
    let agent = Agent::builder(relay(both)).tool(helper).build().unwrap();
    tokio::time::timeout(SECOND, agent.run(begun(&store).await)).await.unwrap_err();
    let result = agent.run(open(&store).await).await.unwrap();

    let seen = seen.lock().unwrap();
    let mut keys: Vec<_> = seen.iter().map(Context::idempotency_key).collect();
    keys.sort();
    assert!(matches!(&keys[..], [a, b, c, d] if a == b && b != c && c == d), "{keys:?}");
    for run in seen.iter().map(Context::run) {
        assert_eq!((run.id(), run.conversation_key()), (result.id(), Some("chat")));
    }
}

#[tokio::test]
async fn a_childs_middleware_reads_the_runs_values() {
    struct Tenant(&'static str);
    let model = ScriptedModel::from_fn(|call| say(call.values.get::<Tenant>().unwrap().0));
    let agent = parent_of(child("helper", Agent::builder(model))).build().unwrap();
    assert_eq!(agent.run(RunInput::new("Go").value(Tenant("acme"))).await.unwrap().text(), "acme");
}
