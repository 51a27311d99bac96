use bench_job::{Protocol, Result};

use crate::workload::{CLIENTS, WORKLOADS, Workload};

pub(crate) struct Options {
    pub(crate) workloads: Vec<&'static Workload>,
    pub(crate) protocols: Vec<Protocol>,
    pub(crate) clients: Vec<&'static str>,
    pub(crate) rounds: usize,
    pub(crate) json: bool,
    /// A program, such as a profiler, that each client runs under.
    pub(crate) under: String,
}

pub(crate) fn usage() -> String {
    let workloads: Vec<_> = WORKLOADS.iter().map(|workload| workload.name).collect();
    format!(
        "Usage: cargo xtask bench [NAME]... [--rounds N] [--json] [--under COMMAND]

Names choose what runs. A kind that is not named runs whole.
  workloads  {}
  protocols  {}
  clients    {}

  --rounds N       Runs that each median is taken over (3). Paced has five times as many.
                   The peers on large-event, and Lariat against itself, have a third.
  --json           End with the line {{workload: {{protocol: {{client: figure}}}}}}
  --under COMMAND  Run each client under this, such as 'perf record -o /tmp/perf.data'

The workload `server` needs Postgres and runs apart; see `cargo xtask bench server --help`.",
        workloads.join(", "),
        Protocol::ALL.map(Protocol::name).join(", "),
        CLIENTS.join(", "),
    )
}

impl Options {
    pub(crate) fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Self> {
        let (mut names, mut rounds, mut json, mut under) = (Vec::new(), 3, false, String::new());
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                "--json" => json = true,
                "--under" => under = arguments.next().ok_or("--under needs a command")?,
                "--rounds" => {
                    let number = arguments.next().and_then(|number| number.parse().ok());
                    rounds = number.filter(|n| *n > 0).ok_or("--rounds needs a number from 1")?;
                }
                _ => names.push(argument.to_lowercase()),
            }
        }
        let workloads = choose(WORKLOADS, |workload| workload.name, &mut names);
        let protocols = choose(Protocol::ALL, Protocol::name, &mut names);
        let clients = choose(CLIENTS, |client| client, &mut names);
        match names.first() {
            Some(unknown) => Err(format!("'{unknown}' is not a known name or option").into()),
            None => Ok(Self { workloads, protocols, clients, rounds, json, under }),
        }
    }
}

/// Those of `all` that are named, or all if none is. Their names leave `names`.
fn choose<T: Copy>(
    all: impl IntoIterator<Item = T>,
    name_of: impl Fn(T) -> &'static str,
    names: &mut Vec<String>,
) -> Vec<T> {
    let is_named = |item: &T| names.extract_if(.., |name| name == name_of(*item)).count() > 0;
    let (named, others): (Vec<_>, Vec<_>) = all.into_iter().partition(is_named);
    if named.is_empty() { others } else { named }
}
