//! What a step costs with and without Temporal, and how work spreads over workers.

use std::time::{Duration, Instant};

use futures::future::try_join_all;
use lariat_agent_loop::Journal;
use lariat_temporal::RemoteAgent;
use temporal_trials::{Result, Rig, bytes_of};

use crate::counter::{self, Plan};
use crate::workers::{Process, Settings};

const REPEATS: usize = 5;

pub async fn run(rig: &Rig) -> Result {
    let agent = rig.client().connect().await?.agent(counter::NAME);
    let build = if cfg!(debug_assertions) { "Debug" } else { "Release" };
    println!("{build} build. Each step has one call with a 1 kB result. Median of {REPEATS}.\n");
    steps(rig, &agent).await?;
    println!("\n60 runs of 10 steps, a model that takes 100 ms, 4 runs at once on a worker.\n");
    spread(rig, &agent).await
}

async fn steps(rig: &Rig, remote: &RemoteAgent) -> Result {
    let (worker, local) = (Process::start(rig, &Settings::default())?, counter::agent(None)?);
    remote.send(&rig.id("warm-up"), "1", Plan::default().message()).await?.wait().await?;
    println!(
        "| Steps in the run | A step in one process | A step on Temporal | Ratio | Journal | History |"
    );
    println!("|---|---|---|---|---|---|");
    for steps in [2, 20, 200, 1000] {
        let plan = Plan { calls: steps - 1, result_bytes: 1000, ..Plan::default() };
        let (mut here, mut there, mut key) = (Vec::new(), Vec::new(), String::new());
        for repeat in 0..REPEATS {
            let id = rig.id(format!("{steps}-{repeat}"));
            let began = Instant::now();
            let mut journal =
                Journal::open(rig.store.clone(), format!("temporal/{id}-here")).await?;
            journal.begin([plan.message()])?;
            local.run(journal).await?;
            here.push(began.elapsed());

            let began = Instant::now();
            let run = remote.send(&id, "1", plan.message()).await?;
            run.wait().await?.completed()?;
            there.push(began.elapsed());
            key = run.conversation().key().to_owned();
            rig.shows(&key, "completed").await?;
        }
        let [here, there] =
            [here, there].map(|times| median(times).as_secs_f64() * 1e3 / steps as f64);
        let (entries, histories) = (rig.store.read(&key, 0).await?, rig.histories(&key).await?);
        println!(
            "| {steps} | {here:.1} ms | {there:.1} ms | {:.2} | {} rows, {:.1} kB | {} events, {:.1} kB |",
            there / here,
            entries.len(),
            entries.iter().map(String::len).sum::<usize>() as f64 / 1e3,
            histories.iter().map(|it| it.events.len()).sum::<usize>(),
            histories.iter().map(|it| bytes_of(it).len()).sum::<usize>() as f64 / 1e3,
        );
    }
    worker.terminate().await
}

async fn spread(rig: &Rig, agent: &RemoteAgent) -> Result {
    println!("| Workers | Time | Calls made by each |\n|---|---|---|");
    for count in [1, 3] {
        let tally = tempfile::NamedTempFile::new()?;
        let settings = Settings {
            tally: Some(tally.path().to_owned()),
            concurrency: Some(4),
            ..Settings::default()
        };
        let workers =
            (0..count).map(|_| Process::start(rig, &settings)).collect::<Result<Vec<_>>>()?;
        // A worker gives no sign that it has begun to poll.
        tokio::time::sleep(Duration::from_secs(3)).await;
        let began = Instant::now();
        let runs = try_join_all((0..60).map(async |number| {
            let plan = Plan { calls: 9, model_ms: 100, ..Plan::default() };
            agent.send(&rig.id(format!("spread-{count}-{number}")), "1", plan.message()).await
        }));
        for run in runs.await? {
            run.wait().await?.completed()?;
        }
        let (time, marks) = (began.elapsed().as_secs_f64(), counter::marks(tally.path())?);
        let share =
            |worker: &Process| marks.iter().filter(|it| it.pid == worker.pid).count().to_string();
        let shares: Vec<_> = workers.iter().map(share).collect();
        println!("| {count} | {time:.1} s | {} |", shares.join(", "));
        try_join_all(workers.into_iter().map(Process::terminate)).await?;
    }
    Ok(())
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
