//! Runs the clients in turn, checks what each delivered, and takes the medians.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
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
    /// The program of each package.
    programs: BTreeMap<String, PathBuf>,
}

/// How far the floor's requests may differ in size from Lariat's, over a long run.
const REQUEST_BYTES_TOLERANCE: f64 = 0.05;

struct Plan {
    shape: Shape,
    job: Job,
    script: Arc<Script>,
}

impl<'a> Bench<'a> {
    /// Builds every program that the chosen workloads need, so that no build runs between timings.
    pub(crate) fn new(options: &'a Options) -> Result<Self> {
        let mut programs = BTreeMap::new();
        for workload in &options.workloads {
            for client in options.clients.iter().filter(|client| workload.shape.has_client(client))
            {
                if let Entry::Vacant(entry) = programs.entry(workload.shape.package(client)) {
                    let program = programs::build(entry.key())?;
                    entry.insert(program);
                }
            }
        }
        Ok(Self { options, server: Server::start()?, programs })
    }

    /// Empty if none of the chosen clients takes part.
    pub(crate) fn measure(&self, shape: Shape, protocol: Protocol) -> Result<Figures> {
        let mut clients = self.options.clients.clone();
        clients.retain(|client| shape.has_client(client));
        match shape {
            Shape::Footprint { .. } | Shape::InProcess(_) if protocol != Protocol::Ollama => {
                Ok(Figures::new())
            }
            Shape::InProcess(name) => {
                self.medians(shape, clients, |_| self.in_process(shape, name))
            }
            Shape::Footprint { .. } => {
                self.medians(shape, clients, |client| self.footprint(shape, client))
            }
            Shape::Growth(large, small) => {
                let plans = [large, small].map(|shape| self.plan(*shape, protocol));
                self.medians(shape, clients, |client| {
                    let [large, small] = plans.each_ref().map(|plan| -> Result<f64> {
                        let (report, log) = self.run(client, plan)?;
                        Ok(report.cpu.as_secs_f64() / plan.shape.bytes(&log) as f64)
                    });
                    Ok(large? / small?)
                })
            }
            _ => {
                let plan = self.plan(shape, protocol);
                let mut sent = BTreeMap::new();
                let figures = self.medians(shape, clients, |client| {
                    let (report, log) = self.run(client, &plan)?;
                    sent.insert(client, log.request_bytes);
                    Ok(shape.figure(&report, &log))
                })?;
                if matches!(shape, Shape::LongRun { .. }) {
                    compare_request_bytes(&sent)?;
                }
                Ok(figures)
            }
        }
    }

    fn plan(&self, shape: Shape, protocol: Protocol) -> Plan {
        let (job, script) = shape.plan(protocol, &self.server.url);
        Plan { shape, job, script: Arc::new(script) }
    }

    /// Each round runs the clients that need another sample, and another of them goes first.
    fn medians(
        &self,
        shape: Shape,
        mut clients: Vec<&'static str>,
        mut run: impl FnMut(&'static str) -> Result<f64>,
    ) -> Result<Figures> {
        let mut samples = BTreeMap::<_, Vec<f64>>::new();
        let runs = |client: &str| shape.runs(client, self.options.rounds);
        for round in 0..clients.iter().copied().map(runs).max().unwrap_or(0) {
            for &client in clients.iter().filter(|client| round < runs(client)) {
                let figure = run(client).map_err(|cause| format!("{client}: {cause}"))?;
                samples.entry(client).or_default().push(figure);
            }
            let turn = clients.len().min(1);
            clients.rotate_left(turn);
        }
        Ok(samples.into_iter().map(|(client, samples)| (client, median(samples))).collect())
    }

    fn run(&self, client: &str, Plan { shape, job, script }: &Plan) -> Result<(Report, Log)> {
        let session = self.server.play(script.clone(), job.streams);
        let mut command = self.command(&shape.package(client));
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
    fn footprint(&self, shape: Shape, client: &str) -> Result<f64> {
        let package = shape.package(client);
        self.server.play(Arc::new(Script::greeting(Protocol::Ollama)), 1);
        let output =
            self.command(&package).arg(&self.server.url).stderr(Stdio::inherit()).output()?;
        if !String::from_utf8_lossy(&output.stdout).contains(GREETING) {
            return Err(format!("{package} did not print the answer").into());
        }
        Ok(programs::crates(&package)? as f64)
    }

    fn in_process(&self, shape: Shape, name: &str) -> Result<f64> {
        let package = shape.package("lariat");
        let output = self.command(&package).arg(name).stderr(Stdio::inherit()).output()?;
        if !output.status.success() {
            return Err(format!("it failed ({})", output.status).into());
        }
        Ok(String::from_utf8(output.stdout)?.trim().parse()?)
    }

    fn command(&self, package: &str) -> Command {
        let program = self.programs[package].as_path();
        let mut words = self.options.under.split_whitespace().map(Path::new).chain([program]);
        let mut command = Command::new(words.next().unwrap_or(program));
        // Not every client lets loopback bypass a proxy.
        command.args(words).env("NO_PROXY", "127.0.0.1");
        command
    }
}

/// The floor writes its own requests. It is a floor only if they are as large as Lariat's.
fn compare_request_bytes(sent: &BTreeMap<&str, usize>) -> Result<()> {
    eprintln!("bytes of requests: {sent:?}");
    if let (Some(&floor), Some(&lariat)) = (sent.get("floor"), sent.get("lariat"))
        && floor.abs_diff(lariat) as f64 > lariat as f64 * REQUEST_BYTES_TOLERANCE
    {
        return Err(format!("the floor sent {floor} bytes, and Lariat {lariat}").into());
    }
    Ok(())
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    (samples[(samples.len() - 1) / 2] + samples[samples.len() / 2]) / 2.0
}
