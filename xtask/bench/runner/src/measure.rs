//! Runs the clients in turn, checks what each delivered, and takes the medians.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use bench_job::{CROWD_OPEN, Job, Protocol, Report, Result};

use crate::options::Options;
use crate::programs;
use crate::script::{GREETING, Script};
use crate::server::{Log, Server};
use crate::workload::Shape;

/// A figure for each client.
pub(crate) type Figures = BTreeMap<&'static str, f64>;

pub(crate) struct Bench<'a> {
    options: &'a Options,
    server: Server,
    clients: BTreeMap<&'static str, PathBuf>,
}

struct Plan {
    job: Job,
    script: Arc<Script>,
}

impl<'a> Bench<'a> {
    /// Builds the clients that the chosen workloads will time.
    pub(crate) fn new(options: &'a Options) -> Result<Self> {
        let mut clients = BTreeMap::new();
        for &client in &options.clients {
            let is_timed = |shape: Shape| {
                !matches!(shape, Shape::Footprint | Shape::InProcess(_)) && shape.has_client(client)
            };
            if options.workloads.iter().any(|workload| is_timed(workload.shape)) {
                clients.insert(client, programs::build(&format!("bench-{client}"))?);
            }
        }
        Ok(Self { options, server: Server::start()?, clients })
    }

    /// Empty if none of the chosen clients takes part.
    pub(crate) fn measure(&self, shape: Shape, protocol: Protocol) -> Result<Figures> {
        let mut clients = self.options.clients.clone();
        clients.retain(|client| shape.has_client(client));
        match shape {
            Shape::Footprint | Shape::InProcess(_) if protocol != Protocol::Ollama => {
                Ok(Figures::new())
            }
            Shape::InProcess(name) => self.medians(shape, clients, |_| self.in_process(name)),
            Shape::Footprint => {
                clients.into_iter().map(|client| Ok((client, self.footprint(client)?))).collect()
            }
            Shape::Growth(large, small) => {
                let plans = [large, small].map(|shape| (shape, self.plan(*shape, protocol)));
                self.medians(shape, clients, |client| {
                    let [large, small] = plans.each_ref().map(|(shape, plan)| -> Result<f64> {
                        let (report, log) = self.run(client, plan)?;
                        Ok(report.cpu.as_secs_f64() / shape.bytes(&log) as f64)
                    });
                    Ok(large? / small?)
                })
            }
            _ => {
                let plan = self.plan(shape, protocol);
                self.medians(shape, clients, |client| {
                    self.run(client, &plan).map(|(report, log)| shape.figure(&report, &log))
                })
            }
        }
    }

    fn plan(&self, shape: Shape, protocol: Protocol) -> Plan {
        let (job, script) = shape.plan(protocol, &self.server.url);
        Plan { job, script: Arc::new(script) }
    }

    /// Each round runs every client once, and another of them goes first.
    fn medians(
        &self,
        shape: Shape,
        mut clients: Vec<&'static str>,
        run: impl Fn(&str) -> Result<f64>,
    ) -> Result<Figures> {
        let mut samples = BTreeMap::<_, Vec<f64>>::new();
        for _ in 0..shape.runs(self.options.rounds) {
            for &client in &clients {
                let figure = run(client).map_err(|cause| format!("{client}: {cause}"))?;
                samples.entry(client).or_default().push(figure);
            }
            let turn = clients.len().min(1);
            clients.rotate_left(turn);
        }
        Ok(samples.into_iter().map(|(client, samples)| (client, median(samples))).collect())
    }

    fn run(&self, client: &str, Plan { job, script }: &Plan) -> Result<(Report, Log)> {
        let session = self.server.play(script.clone(), job.streams, job.tools);
        let mut command = self.command(&self.clients[client]);
        let mut child = command.arg(serde_json::to_string(job)?).stdout(Stdio::piped()).spawn()?;
        let mut last = String::new();
        for line in BufReader::new(child.stdout.take().ok_or("no output")?).lines() {
            last = line?;
            if last == CROWD_OPEN {
                session.release();
            }
        }
        let status = child.wait()?;
        if !status.success() {
            return Err(format!("it failed ({status})").into());
        }
        let (report, log): (Report, _) = (serde_json::from_str(&last)?, session.take_log());
        let wanted = if client == "floor" { &script.unparsed } else { &script.parsed }.summary();
        let requests = job.streams * job.steps;
        if let Some(wrong) = report.delivered.iter().find(|delivered| **delivered != wanted) {
            return Err(format!("it delivered {wrong:?}, and the server sent {wanted:?}").into());
        }
        if log.arrivals.len() != requests {
            return Err(format!("it made {} requests, not {requests}", log.arrivals.len()).into());
        }
        log.complaint.clone().map_or(Ok((report, log)), |complaint| Err(complaint.into()))
    }

    /// The crates of a client's least Ollama program, once that has been seen to work.
    fn footprint(&self, client: &str) -> Result<f64> {
        let package = format!("footprint-{client}");
        let program = programs::build(&package)?;
        self.server.play(Arc::new(Script::greeting(Protocol::Ollama)), 1, 0);
        let output =
            self.command(&program).arg(&self.server.url).stderr(Stdio::inherit()).output()?;
        if !String::from_utf8_lossy(&output.stdout).contains(GREETING) {
            return Err(format!("{package} did not print the answer").into());
        }
        Ok(programs::crates(&package)? as f64)
    }

    fn in_process(&self, name: &str) -> Result<f64> {
        let program = programs::build("bench-growth")?;
        let output = self.command(&program).arg(name).stderr(Stdio::inherit()).output()?;
        if !output.status.success() {
            return Err(format!("it failed ({})", output.status).into());
        }
        Ok(String::from_utf8(output.stdout)?.trim().parse()?)
    }

    fn command(&self, program: &Path) -> Command {
        let mut words = self.options.under.split_whitespace().map(Path::new).chain([program]);
        let mut command = Command::new(words.next().unwrap_or(program));
        // Not every client lets loopback bypass a proxy.
        command.args(words).env("NO_PROXY", "127.0.0.1");
        command
    }
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    (samples[(samples.len() - 1) / 2] + samples[samples.len() / 2]) / 2.0
}
