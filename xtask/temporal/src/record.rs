//! Saves the histories that the replay test holds the workflows to: one for each way they can go.

use std::io::Write;
use std::time::Duration;

use lariat_agent_loop::{Agent, Answer, Message, Tool};
use lariat_temporal::{Client, Worker, sleep_tool};
use lariat_testkit::{Script, ScriptedModel};
use serde_json::json;
use temporal_trials::{Result, Rig, json_of};

use crate::counter::{self, Plan};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../crates/temporal/tests/histories");

pub async fn run(rig: &Rig, release: &str) -> Result {
    let lease = Duration::from_secs(2);
    let client = rig.client().lease(lease).connect().await?;
    let other = Client::builder(rig.store.clone(), "other").address(&rig.address);
    let other = other.namespace("default").connect().await?;
    for client in [&client, &other] {
        let worker = Worker::new(client.clone()).slice(Duration::ZERO);
        let worker = worker.agent("waiter", waiter()?).agent(counter::NAME, counter::agent(None)?);
        tokio::spawn(worker.run_until(std::future::pending()));
    }
    let (waiter, key) = (client.agent("waiter"), |name| format!("temporal/{}", rig.id(name)));
    let save = async |name: &str, id: &str| -> Result {
        let json = json_of(rig.histories(id).await?.swap_remove(0)).await?;
        // A release's histories never change, so an existing file is an error.
        let mut file = std::fs::File::create_new(format!("{FOLDER}/{release}-{name}.json"))?;
        Ok(writeln!(file, "{}", without_host(&json)?)?)
    };

    let run = waiter.send(&rig.id("waits"), "1", Message::user("Go")).await?;
    rig.shows(&key("waits"), "suspended").await?;
    run.conversation().answer(&run.wait().await?.pending()[0].id, Answer::Once).await?;
    rig.shows(&key("waits"), "completed").await?;

    waiter.send(&rig.id("cancelled"), "1", Message::user("Go")).await?;
    rig.shows(&key("cancelled"), "suspended").await?;
    rig.workflow(&key("cancelled")).cancel(Default::default()).await?;
    rig.shows(&key("cancelled"), "cancelled").await?;

    let slow = Plan { calls: 1, model_ms: 60_000, ..Plan::default() }.message();
    client.agent(counter::NAME).send(&rig.id("interrupted"), "1", slow).await?;
    rig.shows(&key("interrupted"), "running").await?;
    rig.workflow(&key("interrupted")).cancel(Default::default()).await?;
    rig.shows(&key("interrupted"), "cancelled").await?;

    waiter.clone().deadline(lease).send(&rig.id("failed"), "1", Message::user("Go")).await?;
    rig.shows(&key("failed"), "failed").await?;

    let long = Plan { calls: 55, ..Plan::default() }.message();
    waiter.send(&rig.id("moved"), "1", Message::user("Go")).await?;
    rig.shows(&key("moved"), "suspended").await?;
    other.agent(counter::NAME).send(&rig.id("moved"), "2", Message::user("Go")).await?;
    rig.shows(&key("moved"), "completed").await?;

    client.agent(counter::NAME).send(&rig.id("continued"), "1", long).await?;
    rig.shows(&key("continued"), "completed").await?;

    for name in ["waits", "cancelled", "interrupted", "failed", "moved", "continued"] {
        save(name, &key(name)).await?;
    }
    save("sweep", &format!("lariat-sweep/{}", rig.task_queue)).await
}

/// Asks for an approval, sleeps for a second, and ends.
fn waiter() -> Result<Agent> {
    let model = ScriptedModel::from_fn(|call| match call.prompt.len() / 2 {
        0 => Script::new().call("act", json!({})),
        1 => Script::new().call("lariat__sleep", json!({"seconds": 1})),
        _ => Script::new().text(counter::DONE),
    });
    let act = Tool::new("act", "Acts", |(): ()| async { Ok("done") }).needs_approval();
    Ok(Agent::builder(model).tools([act, sleep_tool(Duration::from_secs(1))]).build()?)
}

/// A worker's identity, and the name of its own queue, hold the name of the machine.
fn without_host(json: &str) -> Result<String> {
    let host = String::from_utf8(std::process::Command::new("uname").arg("-n").output()?.stdout)?;
    Ok(json.replace(&format!("@{}", host.trim()), "@host"))
}
