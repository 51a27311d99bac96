//! Temporal or the store is away for a while, or a caller dies between the two.

use lariat_agent_loop::{Answer, Journal};
use temporal_trials::{postgres_url, until};
use temporalio_client::Url;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::*;

/// Passes connections on to a server, except while it is cut.
struct Link {
    address: std::net::SocketAddr,
    is_cut: watch::Sender<bool>,
}

impl Link {
    async fn to(server: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, (is_cut, cuts)) = (listener.local_addr().unwrap(), watch::channel(false));
        tokio::spawn(async move {
            while let Ok((mut near, _)) = listener.accept().await {
                let (mut cuts, mut far) =
                    (cuts.clone(), TcpStream::connect(&server).await.unwrap());
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        _ = cuts.wait_for(|is_cut| *is_cut) => {}
                        _ = tokio::io::copy_bidirectional(&mut near, &mut far) => {}
                    }
                });
            }
        });
        Self { address, is_cut }
    }

    fn cut(&self, is_cut: bool) {
        self.is_cut.send_replace(is_cut);
    }
}

async fn assert_worked_once(run: &RemoteRun, work: &Work) {
    let result = waited(run).await;
    assert_eq!((results(&result), result.text()), (vec!["worked".into()], "Done".into()));
    assert_eq!(work.calls(), 1);
}

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn a_tool_keeps_its_result_when_temporal_gives_its_run_to_another_worker() {
    let (scene, work) = (Scene::new().await, Work::default());
    let (link, agent) = (Link::to(scene.rig.address.clone()).await, calling(work.tool()));
    let client = scene.rig.client().address(link.address.to_string()).lease(LEASE).connect().await;
    let first =
        Running::start(Worker::new(client.unwrap()).agent("agent", agent.clone().build().unwrap()));
    let run = scene.send("Go").await;
    soon(work.began.cancelled()).await;
    link.cut(true);
    let _second = Running::start(scene.worker(agent).await);
    let is_retried = async || {
        let workflow = scene.rig.workflow(&scene.key).describe(Default::default()).await.ok()?;
        let activity = workflow.raw().pending_activities.first()?;
        (activity.attempt > 1 && activity.last_started_time.is_some()).then_some(())
    };
    until("a second attempt", is_retried).await.unwrap();
    tokio::time::sleep(LEASE * 2).await;
    link.cut(false);
    tokio::time::sleep(LEASE).await;
    work.released.cancel();
    assert_worked_once(&run, &work).await;
    assert!(!first.task.is_finished());
}

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn a_tool_that_ends_while_the_store_is_down_keeps_its_result() {
    let (scene, work) = (Scene::new().await, Work::default());
    let mut url: Url = postgres_url().unwrap().parse().unwrap();
    let link =
        Link::to(format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(5432))).await;
    url.set_host(Some("127.0.0.1")).unwrap();
    url.set_port(Some(link.address.port())).unwrap();
    let client =
        Client::builder(lariat_store::open(url.as_str()).await.unwrap(), &scene.rig.task_queue);
    let client =
        client.address(&scene.rig.address).namespace("default").lease(LEASE).connect().await;
    let agent = calling(work.tool()).build().unwrap();
    let _worker = Running::start(Worker::new(client.unwrap()).agent("agent", agent));
    let run = scene.send("Go").await;
    soon(work.began.cancelled()).await;
    link.cut(true);
    work.released.cancel();
    // This is longer than a run in one process waits for its store.
    tokio::time::sleep(Duration::from_secs(18)).await;
    assert!(run.conversation().journal().await.unwrap().runs()[0].is_open());
    link.cut(false);
    assert_worked_once(&run, &work).await;
}

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn a_message_and_an_answer_that_temporal_never_heard_of_are_found() {
    let work = Work::released();
    let (scene, _worker) = Scene::with(calling(work.tool().needs_approval())).await;
    let link = Link::to(scene.rig.address.clone()).await;
    let client = scene.rig.client().address(link.address.to_string()).connect().await.unwrap();
    link.cut(true);
    let error = client.agent("agent").send(&scene.id, "1", Message::user("Go")).await.unwrap_err();
    assert!(error.is_retryable() && error.to_string().contains("is stored"), "{error}");
    let run = scene.client.conversation(&scene.id).unwrap().last_run().await.unwrap().unwrap();
    scene.shows("suspended").await;

    let mut journal = Journal::open(scene.rig.store.clone(), &scene.key).await.unwrap();
    journal.answer(&journal.pending()[0].id, Answer::Once).unwrap();
    journal.save().await.unwrap();
    assert_worked_once(&run, &work).await;
}

#[tokio::test]
#[ignore = "needs Postgres and Temporal's CLI"]
async fn a_run_that_loses_worker_after_worker_is_failed() {
    let scene = Scene::new().await;
    let run = scene.send("Go").await;
    let mut journal = run.conversation().journal().await.unwrap();
    journal.note("lariat.worker", "dead/1").unwrap();
    journal.note("lariat.interruptions", json!({"count": 19, "requests": 0})).unwrap();
    journal.save().await.unwrap();
    let _worker =
        Running::start(scene.worker(Agent::builder(ScriptedModel::new([says("Done")]))).await);
    assert!(waited(&run).await.error().unwrap().to_string().contains("interrupted 20 times"));
}
