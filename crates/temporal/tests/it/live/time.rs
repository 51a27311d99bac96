//! Deadlines, expiries and sleeps.

use lariat_agent_loop::{Answer, ErrorKind, Event, Outcome};
use lariat_temporal::{Update, sleep_tool};

use super::*;

const SECOND: Duration = Duration::from_secs(1);

fn sleeps(seconds: u64) -> Script {
    Script::new().call("lariat__sleep", json!({"seconds": seconds}))
}

fn sleeper(scripts: impl IntoIterator<Item = Script>) -> AgentBuilder {
    Agent::builder(ScriptedModel::new(scripts)).tool(sleep_tool(Duration::from_secs(30 * 86_400)))
}

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn a_sleep_outlasts_its_worker_and_is_followed_through() {
    let (scene, worker) = Scene::with(sleeper([sleeps(3)])).await;
    let (began, run) = (std::time::Instant::now(), scene.send("Go").await);
    let mut updates = run.follow().await.unwrap();
    assert_eq!(scene.shows("suspended").await, ["the end of a sleep"]);
    assert_eq!(run.conversation().pending().await.unwrap(), []);
    worker.stop().await;
    let _worker = Running::start(scene.worker(sleeper([says("Awake")])).await);
    let result = loop {
        if let Update::Event(Event::RunEnd(end)) = soon(updates.next()).await.unwrap().unwrap() {
            break end;
        }
    };
    assert!(began.elapsed() >= SECOND * 3);
    assert_eq!(
        (results(&result), result.text()),
        (vec!["The time has passed.".into()], "Awake".into())
    );
}

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn a_sleep_of_days_holds_no_worker_and_a_message_ends_it() {
    let scene = Scene::new().await;
    let agent = sleeper([sleeps(u64::MAX), sleeps(20 * 86_400), says("Other"), says("Awake")]);
    let _worker = Running::start(scene.worker(agent).await.concurrency(1));
    let run = scene.send("Go").await;
    scene.shows("suspended").await;
    let other = scene.agent.send(&scene.rig.id("other"), "1", Message::user("Go")).await.unwrap();
    assert_eq!(waited(&other).await.text(), "Other");
    scene.agent.steer(&scene.id, "2", Message::user("Wake up")).await.unwrap();
    let results = results(&waited(&run).await);
    assert!(results[0].contains("2592000"), "{results:?}");
    assert!(results[1].starts_with("A message woke you with 172"), "{results:?}");
}

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn an_approval_expires_even_while_no_worker_runs() {
    let work = Work::released();
    let agent = calling(work.tool().needs_approval());
    let (mut scene, worker) = Scene::with(agent.clone()).await;
    scene.agent = scene.agent.clone().approval_expiry(SECOND * 4);
    let run = scene.send("Go").await;
    let id = waited(&run).await.pending().remove(0).id;
    worker.stop().await;
    tokio::time::sleep(SECOND * 4).await;
    let late = run.conversation().answer(&id, Answer::Once).await;
    assert_eq!(late.unwrap_err().kind(), ErrorKind::Conflict);

    let _worker = Running::start(scene.worker(agent).await);
    let result = soon(run.wait_for_end()).await.unwrap();
    assert!(results(&result)[0].contains("Nobody answered"), "{:?}", results(&result));
    assert_eq!((result.outcome(), work.calls()), (&Outcome::Completed, 0));
}

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn a_deadline_ends_a_run_that_streams_sleeps_or_is_queued() {
    let scene = Scene::new().await;
    let agent = scene.agent.clone().deadline(SECOND * 3);
    let model = ScriptedModel::from_fn(|call| match &*call.prompt[0].text() {
        "streams" => says("So far").hang(),
        _ => sleeps(3600),
    });
    let send =
        async |name| agent.send(&scene.rig.id(name), "1", Message::user(name)).await.unwrap();
    let queued = send("queued").await;
    tokio::time::sleep(SECOND * 3).await;
    let _worker = Running::start(scene.worker(sleeper([]).model(model)).await);
    waited(&queued).await;
    let runs =
        [(queued, 0, ""), (send("streams").await, 0, "So far"), (send("sleeps").await, 1, "")];
    for (run, steps, text) in runs {
        let result = waited(&run).await;
        assert_eq!(result.error().unwrap().to_string(), "the run did not finish by its deadline");
        assert_eq!((result.steps().len(), &*result.text()), (steps, text));
    }
}

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn an_agents_own_timeout_is_not_restarted_by_slices() {
    let model = ScriptedModel::from_fn(|_| calls("work").wait(SECOND / 5));
    let agent = Agent::builder(model).tool(Work::released().tool()).timeout(SECOND);
    let scene = Scene::new().await;
    let _worker = Running::start(scene.worker(agent).await.slice(Duration::ZERO));
    let result = waited(&scene.send("Go").await).await;
    assert_eq!(result.error().map(Error::kind), Some(ErrorKind::Timeout));
}
