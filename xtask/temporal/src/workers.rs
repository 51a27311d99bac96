//! Workers as processes, which can be killed.

use std::path::PathBuf;
use std::time::Duration;

use lariat_temporal::{Client, Worker};
use serde::{Deserialize, Serialize};
use temporal_trials::{Result, Rig, postgres_url};
use tokio::process::{Child, Command};
use tracing_subscriber::filter::LevelFilter;

use crate::counter;

/// What is `None` keeps its default.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    pub tally: Option<PathBuf>,
    pub lease: Option<Duration>,
    pub slice: Option<Duration>,
    pub concurrency: Option<usize>,
}

/// The whole of a worker's process.
pub async fn work(argument: &str) -> Result {
    let level =
        std::env::var("LARIAT_LOG").map_or(Ok(LevelFilter::ERROR), |level| level.parse())?;
    tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr).init();
    let (task_queue, settings): (String, Settings) = serde_json::from_str(argument)?;
    let mut client = Client::builder(lariat_store::open(&postgres_url()?).await?, task_queue);
    if let Some(lease) = settings.lease {
        client = client.lease(lease);
    }
    let agent = counter::agent(settings.tally)?;
    let mut worker = Worker::new(client.connect().await?).agent(counter::NAME, agent);
    if let Some(slice) = settings.slice {
        worker = worker.slice(slice);
    }
    if let Some(runs) = settings.concurrency {
        worker = worker.concurrency(runs);
    }
    Ok(worker.run().await?)
}

/// Dropping it kills the worker.
pub struct Process {
    pub pid: u32,
    child: Child,
}

impl Process {
    pub fn start(rig: &Rig, settings: &Settings) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("TEMPORAL_") {
                command.env_remove(name);
            }
        }
        let child = command
            .args(["--worker", &serde_json::to_string(&(&rig.task_queue, settings))?])
            .env("TEMPORAL_ADDRESS", &rig.address)
            .env("TEMPORAL_CONFIG_FILE", "/dev/null")
            .kill_on_drop(true)
            .spawn()?;
        Ok(Self { pid: child.id().ok_or("the worker has ended")?, child })
    }

    /// `name` is such as `STOP`.
    pub async fn signal(&self, name: &str) -> Result {
        let kill = format!("kill -{name} {}", self.pid);
        match Command::new("sh").args(["-c", &kill]).status().await?.success() {
            true => Ok(()),
            false => Err(format!("`{kill}` failed").into()),
        }
    }

    /// Sends SIGTERM, and fails unless the worker then ends in order.
    pub async fn terminate(mut self) -> Result {
        self.signal("TERM").await?;
        let ending = tokio::time::timeout(Duration::from_secs(90), self.child.wait());
        match ending.await.map_err(|_| "a worker went on after SIGTERM")?? {
            status if status.success() => Ok(()),
            status => Err(format!("after SIGTERM a worker ended with {status}").into()),
        }
    }
}
