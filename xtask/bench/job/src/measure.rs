use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use cpu_time::ProcessTime;
use tokio::task::{JoinHandle, spawn};
use tokio::time::{sleep, timeout};

use crate::{BEGUN, CROWD_OPEN, Client, Delivery, Job, Report, Result};

const TIME_LIMIT: Duration = Duration::from_secs(180);

/// Does the job in the first argument on tokio's current-thread runtime, and prints the report.
pub fn run<C: Client>() -> Result<()> {
    let job = std::env::args().nth(1).ok_or("no job given; run `cargo xtask bench`")?;
    let job: Job = serde_json::from_str(&job)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let report = runtime.block_on(async { timeout(TIME_LIMIT, measure::<C>(&job)).await })??;
    println!("{}", serde_json::to_string(&report)?);
    Ok(())
}

async fn measure<C: Client>(job: &Job) -> Result<Report> {
    let client = Arc::new(C::new(job)?);
    // One short answer first, so that nothing set up on first use is counted.
    start(&client, job.agent, 1).await??;
    BEGUN.store(0, Ordering::Relaxed);

    let (kib_before, cpu_before) = (resident_kib()?, ProcessTime::try_now()?);
    let tasks: Vec<_> = (0..job.streams).map(|_| start(&client, job.agent, job.steps)).collect();
    let mut crowd_kib = 0;
    if job.streams > 1 {
        let failed_early = || tasks.iter().any(JoinHandle::is_finished);
        while BEGUN.load(Ordering::Relaxed) < job.streams && !failed_early() {
            sleep(Duration::from_millis(20)).await;
        }
        crowd_kib = resident_kib()?.saturating_sub(kib_before);
        println!("{CROWD_OPEN}");
    }
    let mut deliveries = Vec::new();
    for task in tasks {
        deliveries.push(task.await??);
    }
    let cpu = cpu_before.try_elapsed()?;
    client.verify(job.steps).await?;
    Ok(Report { cpu, crowd_kib, delivered: deliveries.iter().map(Delivery::summary).collect() })
}

/// A task of its own for each way, or a plain stream would be charged the size of a run.
fn start<C: Client>(client: &Arc<C>, agent: bool, steps: usize) -> JoinHandle<Result<Delivery>> {
    let (client, mut out) = (client.clone(), Delivery::default());
    match agent {
        true => spawn(async move { client.agent(steps, &mut out).await.map(|()| out) }),
        false => spawn(async move { client.stream(&mut out).await.map(|()| out) }),
    }
}

/// Heap and stacks. The program's own pages are shared, and no cost of a stream.
fn resident_kib() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")
        .map_err(|cause| format!("the benchmark needs Linux's /proc: {cause}"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"));
    Ok(line.ok_or("/proc has no RssAnon")?.trim_end_matches("kB").trim().parse()?)
}
