//! Kills and freezes workers in the middle of runs, and counts the calls that ran twice.

use std::collections::HashSet;
use std::time::Duration;

use lariat_agent_loop::{Message, Outcome, RunResult};
use lariat_temporal::{RemoteAgent, RemoteRun};
use temporal_trials::{Result, Rig};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout_at};

use crate::counter::{self, Plan};
use crate::workers::{Process, Settings};

const WORKERS: usize = 3;
const RUNS_PER_KILL: usize = 2;
const CALLS: usize = 10;
const LEASE: Duration = Duration::from_secs(2);
const TIME_TO_FINISH: Duration = Duration::from_secs(180);

struct Trial<'a> {
    rig: &'a Rig,
    agent: RemoteAgent,
    settings: Settings,
    tally: tempfile::NamedTempFile,
    random: fastrand::Rng,
    workers: Vec<Process>,
    runs: Vec<(String, RemoteRun)>,
}

pub async fn run(rig: &Rig, kills: u64, seed: u64) -> Result {
    let tally = tempfile::NamedTempFile::new()?;
    let settings = Settings {
        tally: Some(tally.path().to_owned()),
        lease: Some(LEASE),
        // Short slices put hand-overs among the moments at which a worker can die.
        slice: Some(Duration::from_millis(400)),
        concurrency: None,
    };
    let mut trial = Trial {
        rig,
        agent: rig.client().lease(LEASE).connect().await?.agent(counter::NAME),
        settings,
        tally,
        random: fastrand::Rng::with_seed(seed),
        workers: Vec::new(),
        runs: Vec::new(),
    };
    trial.check_sigterm().await?;
    let (mut frozen, mut freezes) = (JoinSet::new(), 0);
    for _ in 0..kills {
        let victim = trial.busy_worker().await?;
        // Some wake before their runs are taken from them, and some after.
        let frozen_for = LEASE.mul_f64(0.5 + 4.0 * trial.random.f64());
        if trial.random.u8(..3) > 0 {
            drop(victim);
            continue;
        }
        victim.signal("STOP").await?;
        freezes += 1;
        frozen.spawn(async move {
            sleep(frozen_for).await;
            victim.signal("CONT").await?;
            sleep(LEASE).await;
            victim.terminate().await
        });
    }
    trial.fill_up()?;
    // A worker that wakes late must have had its chance to repeat a call before they are counted.
    frozen.join_all().await.into_iter().collect::<Result>()?;
    eprintln!("seed {seed}: {} workers were killed and {freezes} frozen", kills - freezes);
    trial.count(kills).await
}

impl Trial<'_> {
    fn fill_up(&mut self) -> Result {
        while self.workers.len() < WORKERS {
            self.workers.push(Process::start(self.rig, &self.settings)?);
        }
        Ok(())
    }

    /// Starts more runs, and takes the worker that made a call drawn from the next few.
    async fn busy_worker(&mut self) -> Result<Process> {
        self.fill_up()?;
        let skipped = counter::marks(self.tally.path())?.len() + self.random.usize(..CALLS);
        for _ in 0..RUNS_PER_KILL {
            self.begin_run().await?;
        }
        let mut begun = Instant::now();
        let patience = begun + TIME_TO_FINISH;
        let position = loop {
            let marks = counter::marks(self.tally.path())?;
            let mut pids = marks.iter().skip(skipped).map(|mark| mark.pid);
            match pids.find_map(|pid| self.workers.iter().position(|worker| worker.pid == pid)) {
                Some(position) => break position,
                None if Instant::now() > patience => return Err("no worker makes calls".into()),
                // A worker that was frozen may have woken and made all those calls.
                None if begun.elapsed() > LEASE * 2 => {
                    begun = Instant::now();
                    self.begin_run().await?;
                }
                None => sleep(Duration::from_millis(10)).await,
            }
        };
        sleep(Duration::from_millis(self.random.u64(..100))).await;
        Ok(self.workers.swap_remove(position))
    }

    async fn begin_run(&mut self) -> Result {
        let name = self.rig.id(self.runs.len());
        let plan =
            Plan { name: name.clone(), calls: CALLS, result_bytes: 100, model_ms: 40, tool_ms: 40 };
        let run = self.agent.send(&name, "1", plan.message()).await?;
        self.runs.push((name, run));
        Ok(())
    }

    /// Before any kill, shows that a worker that is asked to stop loses no call's result.
    async fn check_sigterm(&mut self) -> Result {
        self.busy_worker().await?.terminate().await?;
        for (name, run) in &self.runs {
            let result = timeout_at(Instant::now() + TIME_TO_FINISH, run.wait()).await??;
            if known_results(&result).len() != CALLS {
                return Err(format!("SIGTERM cost {name} a result").into());
            }
        }
        Ok(())
    }

    async fn count(&self, kills: u64) -> Result {
        let (deadline, mut finished, mut known) = (Instant::now() + TIME_TO_FINISH, 0, Vec::new());
        for (name, run) in &self.runs {
            match timeout_at(deadline, run.wait()).await {
                Ok(Ok(result)) if *result.outcome() == Outcome::Completed => {
                    finished += 1;
                    known
                        .extend(known_results(&result).into_iter().map(|number| (&**name, number)));
                }
                other => eprintln!("{name} did not finish: {other:?}"),
            }
        }
        let marks = counter::marks(self.tally.path())?;
        let distinct: HashSet<_> = marks.iter().map(|mark| (&*mark.run, mark.number)).collect();
        let (runs, calls, twice) = (self.runs.len(), marks.len(), marks.len() - distinct.len());
        eprintln!("{} calls were reported as outcome unknown", finished * CALLS - known.len());
        println!(
            r#"{{"kills":{kills},"runs":{runs},"finished":{finished},"calls":{calls},"twice":{twice}}}"#
        );
        if let Some(call) = known.iter().find(|call| !distinct.contains(call)) {
            return Err(format!("{call:?} has a result and never ran").into());
        }
        match finished == runs && twice == 0 {
            true => Ok(()),
            false => Err("a run did not finish, or a call ran twice".into()),
        }
    }
}

/// The numbers of the calls whose result is the tool's own.
fn known_results(result: &RunResult) -> Vec<usize> {
    let results = result.messages().iter().flat_map(Message::tool_results).enumerate();
    results.filter(|(_, result)| !result.output.is_error()).map(|(number, _)| number).collect()
}
