//! A run on workers goes as it does in one process, however it is sliced.

use lariat_agent_loop::provider_core::Values;
use lariat_agent_loop::{Answer, Context, ErrorKind, Outcome, StopReason};

use super::*;

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn a_worker_that_stops_finishes_its_step_and_another_takes_the_next() {
    let work = Work::default();
    let first = ScriptedModel::new([calls("work")]);
    let (scene, worker) = Scene::with(Agent::builder(first.clone()).tool(work.tool())).await;
    let run = scene.send("Go").await;
    soon(work.began.cancelled()).await;
    worker.stop.cancel();
    tokio::time::sleep(LEASE * 2).await;
    assert!(!worker.task.is_finished());
    work.released.cancel();
    worker.stop().await;

    let _worker =
        Running::start(scene.worker(Agent::builder(ScriptedModel::new([says("Done")]))).await);
    let result = waited(&run).await;
    assert_eq!((results(&result), result.text()), (vec!["worked".into()], "Done".into()));
    assert_eq!((work.calls(), first.calls().len()), (1, 1));
}

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn a_long_run_continues_as_new_and_is_compacted_and_kept_to_its_budget() {
    let agent = || {
        let model = ScriptedModel::from_fn(|_| calls("read").usage(0, 10));
        let summaries = ScriptedModel::from_fn(|_| says("A summary."));
        let read = Tool::new("read", "Reads", |(): ()| async { Ok("word ".repeat(30)) });
        let agent = Agent::builder(model.clone()).tool(read).max_steps(100).token_budget(550);
        (agent.context_tokens(1000).summary_model(summaries), model)
    };
    let scene = Scene::new().await;
    let ((here, model_here), (there, model_there)) = (agent(), agent());
    let _worker = Running::start(scene.worker(there).await.slice(Duration::ZERO));
    let expected = here.build().unwrap().run("Go").await.unwrap_err();
    let result = waited(&scene.send("Go").await).await;
    assert_eq!(*result.outcome(), Outcome::from(StopReason::TokenBudget));
    assert_eq!((result.steps().len(), result.usage()), (55, expected.usage()));
    let prompts = |model: ScriptedModel| -> Vec<Vec<String>> {
        let texts = |prompt: &[Message]| prompt.iter().map(|it| it.text().into_owned()).collect();
        model.calls().iter().map(|call| texts(&call.prompt)).collect()
    };
    let prompts_there = prompts(model_there);
    assert!(prompts_there[54][0].contains("A summary."));
    assert_eq!(prompts_there, prompts(model_here));
    scene.shows("stopped").await;
    assert_eq!(scene.rig.histories(&scene.key).await.unwrap().len(), 2);
}

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn a_sub_agent_asks_for_approval_and_sees_the_workers_values() {
    struct Tenant(String);
    let whose = Tool::new_with_context(
        "whose",
        "Names the tenant",
        |(): (), context: Context| async move { Ok(context.value::<Tenant>().unwrap().0.clone()) },
    );
    let child =
        ScriptedModel::from_fn(|call| match call.prompt.last().unwrap().tool_results().next() {
            Some(result) => says(&result.output.to_text()),
            None => calls("whose"),
        });
    let child = Agent::builder(child).tool(whose.needs_approval()).build().unwrap();
    let model =
        ScriptedModel::new([Script::new().call("child", json!({"task": "Ask"})), says("Done")]);
    let agent = Agent::builder(model).tool(child.as_tool("child", "Helps"));
    let (scene, asked) = (Scene::new().await, Arc::new(AtomicUsize::new(0)));
    let worker = scene.worker(agent).await.slice(Duration::ZERO).values(move |run| {
        let (key, is_first) =
            (run.conversation_key().unwrap().to_owned(), asked.fetch_add(1, Ordering::SeqCst) == 0);
        async move {
            match &key {
                _ if is_first => return Err(Error::new(ErrorKind::Network, "try again")),
                key if key.ends_with("stranger") => {
                    return Err(Error::new(ErrorKind::Auth, "no tenant"));
                }
                _ => {}
            }
            let mut values = Values::default();
            values.insert(Tenant(key));
            Ok(values)
        }
    });
    let _worker = Running::start(worker);
    let run = scene.send("Go").await;
    let pending = waited(&run).await.pending().remove(0);
    assert_eq!(pending.path, ["child"]);
    for _ in 0..2 {
        run.conversation().answer(&pending.id, Answer::Once).await.unwrap();
    }
    assert_eq!(results(&waited(&run).await), [&*scene.key]);

    let stranger = scene.agent.send(&scene.rig.id("stranger"), "1", Message::user("Go")).await;
    assert_eq!(waited(&stranger.unwrap()).await.error().unwrap().to_string(), "no tenant");
}

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn mistakes_in_names_are_reported() {
    let agent = Agent::builder(ScriptedModel::new([]));
    let (scene, _worker) = Scene::with(agent.clone()).await;
    let run = scene.client.agent("agnet").send(&scene.id, "1", Message::user("Go")).await.unwrap();
    let error = waited(&run).await.error().unwrap().to_string();
    assert_eq!(error, "the worker has no agent named 'agnet'; it has agent");
    for id in ["", "a\0", &"a".repeat(201)] {
        assert_eq!(scene.client.conversation(id).unwrap_err().kind(), ErrorKind::InvalidRequest);
    }

    let lost = scene.rig.client().namespace("elsewhere").connect().await.unwrap();
    for (worker, named) in [
        (Worker::new(lost).agent("agent", agent.clone().build().unwrap()), "elsewhere"),
        (scene.worker(agent.clone()).await.agent("agent", agent.build().unwrap()), "two agents"),
        (Worker::new(scene.client.clone()), "no agent"),
    ] {
        let error = soon(worker.run_until(std::future::pending())).await.unwrap_err();
        assert!(error.to_string().contains(named), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn a_conversation_moves_to_the_queue_of_its_next_agent() {
    let (scene, _worker) = Scene::with(calling(Work::default().tool().needs_approval())).await;
    let other = Client::builder(scene.rig.store.clone(), "other").address(&scene.rig.address);
    let other = other.namespace("default").connect().await.unwrap();
    let agent = Agent::builder(ScriptedModel::new([says("Elsewhere")])).build().unwrap();
    let _other = Running::start(Worker::new(other.clone()).agent("second", agent));
    scene.send("Go").await;
    scene.shows("suspended").await;
    let run = other.agent("second").send(&scene.id, "2", Message::user("Go")).await.unwrap();
    assert_eq!(waited(&run).await.text(), "Elsewhere");
}
