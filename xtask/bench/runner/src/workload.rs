//! The workloads, and the target for each.

use std::time::Duration;

use bench_job::{Job, Protocol, Report, tool};

use crate::script::Script;
use crate::server::Log;

pub(crate) const CLIENTS: [&str; 4] = ["floor", "lariat", "genai", "rig"];
pub(crate) const PEERS: [&str; 2] = ["genai", "rig"];
const MIB: usize = 1 << 20;
const CROWD: usize = 2000;

pub(crate) struct Workload {
    pub(crate) name: &'static str,
    pub(crate) unit: &'static str,
    pub(crate) shape: Shape,
    pub(crate) targets: &'static [Target],
}

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Burst {
        deltas: usize,
        agent: bool,
    },
    Paced {
        deltas: usize,
    },
    LargeEvent {
        bytes: usize,
    },
    LongRun {
        steps: usize,
        tools: usize,
        /// Lariat keeps its journal in SQLite.
        stored: bool,
    },
    Crowd {
        agent: bool,
    },
    Overlap,
    Footprint {
        agent: bool,
    },
    /// Lariat's cost for each byte of the first shape, over that of the second.
    Growth(&'static Shape, &'static Shape),
    /// The ratio that `bench-growth` prints for this argument. It uses no server or protocol.
    InProcess(&'static str),
}

/// A bound on Lariat's figure.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// The lowest figure of a peer in the same row, times this.
    TimesBestPeer(f64),
    /// A client's figure times this.
    Times(&'static str, f64),
    /// The floor's figure plus this.
    OverFloor(f64),
    AtMost(f64),
}

const LARGE_EVENT: Shape = Shape::LargeEvent { bytes: 8 * MIB };
const LONG_RUN: Shape = long_run(200, 20);
/// Quadratic work would cost 8 to 25 times as much a byte; leaving the CPU's caches costs less.
const LINEAR: &[Target] = &[Target::AtMost(2.0)];

const NO_WORSE_THAN_A_PEER: Target = Target::TimesBestPeer(1.0);

const fn long_run(steps: usize, tools: usize) -> Shape {
    Shape::LongRun { steps, tools, stored: false }
}

pub(crate) const WORKLOADS: &[Workload] = &[
    Workload {
        name: "burst",
        unit: "CPU µs per delta",
        shape: Shape::Burst { deltas: 200_000, agent: false },
        targets: &[Target::TimesBestPeer(0.5)],
    },
    Workload {
        name: "burst-agent",
        unit: "CPU µs per delta",
        shape: Shape::Burst { deltas: 200_000, agent: true },
        targets: &[NO_WORSE_THAN_A_PEER],
    },
    Workload {
        name: "paced",
        unit: "CPU µs per delta",
        shape: Shape::Paced { deltas: 500 },
        targets: &[Target::TimesBestPeer(0.85)],
    },
    Workload {
        name: "large-event",
        unit: "CPU ms",
        shape: LARGE_EVENT,
        targets: &[Target::TimesBestPeer(0.05)],
    },
    Workload {
        name: "long-run",
        unit: "CPU ms per step",
        shape: LONG_RUN,
        targets: &[Target::Times("floor", 2.5), NO_WORSE_THAN_A_PEER],
    },
    Workload {
        name: "long-run-stored",
        unit: "CPU ms per step",
        shape: Shape::LongRun { steps: 200, tools: 20, stored: true },
        targets: &[Target::Times("floor", 10.0)],
    },
    Workload {
        name: "crowd",
        unit: "KiB per stream",
        shape: Shape::Crowd { agent: false },
        targets: &[NO_WORSE_THAN_A_PEER],
    },
    Workload {
        name: "crowd-agent",
        unit: "KiB per stream",
        shape: Shape::Crowd { agent: true },
        targets: &[Target::Times("genai", 1.05)],
    },
    Workload {
        name: "overlap",
        unit: "ms to the next request",
        shape: Shape::Overlap,
        targets: &[NO_WORSE_THAN_A_PEER, Target::AtMost(900.0 * 1.05)],
    },
    Workload {
        name: "footprint",
        unit: "crates",
        shape: Shape::Footprint { agent: false },
        targets: &[NO_WORSE_THAN_A_PEER, Target::OverFloor(20.0)],
    },
    Workload {
        name: "footprint-agent",
        unit: "crates",
        shape: Shape::Footprint { agent: true },
        targets: &[NO_WORSE_THAN_A_PEER],
    },
    Workload {
        name: "largest-event",
        unit: "CPU per byte, 64 MiB over 8",
        // With its escapes, this much text is an event just under the limit. That leaves
        // about 160 KiB for the rest of the event, which is largest on Responses.
        shape: Shape::Growth(&Shape::LargeEvent { bytes: 62 * MIB + MIB / 2 }, &LARGE_EVENT),
        targets: LINEAR,
    },
    Workload {
        name: "many-steps",
        unit: "CPU per byte, 2,000 steps over 200",
        shape: Shape::Growth(&long_run(2000, 20), &LONG_RUN),
        targets: LINEAR,
    },
    Workload {
        name: "many-tools",
        unit: "CPU per byte, 500 tools over 50",
        shape: Shape::Growth(&long_run(20, 500), &long_run(20, 50)),
        targets: LINEAR,
    },
    Workload {
        name: "long-chat",
        unit: "CPU per message, turn 2,000 over 100",
        shape: Shape::InProcess("long-chat"),
        targets: LINEAR,
    },
    Workload {
        name: "long-chat-memory",
        unit: "heap per message, turn 2,000 over 100",
        shape: Shape::InProcess("long-chat-memory"),
        targets: LINEAR,
    },
    Workload {
        name: "partial-object",
        unit: "CPU per byte, 1 MB over 100 kB",
        shape: Shape::InProcess("partial-object"),
        targets: LINEAR,
    },
];

impl Shape {
    pub(crate) fn has_client(self, client: &str) -> bool {
        match self {
            // The floor cannot see a call, so it cannot start one.
            Self::Overlap => client != "floor",
            // The peers keep this run in memory, which `long-run` measures.
            Self::LongRun { stored: true, .. } => !PEERS.contains(&client),
            Self::Growth(..) | Self::InProcess(_) => client == "lariat",
            _ => true,
        }
    }

    /// The package that is `client` in this workload.
    pub(crate) fn package(self, client: &str) -> String {
        match (self, client) {
            (Self::LongRun { stored: true, .. }, "lariat") => "bench-stored".into(),
            // genai and the floor have no agent, and a loop written by hand adds no crate.
            (Self::Footprint { agent: true }, "lariat" | "rig") => {
                format!("footprint-agent-{client}")
            }
            (Self::Footprint { .. }, _) => format!("footprint-{client}"),
            (Self::InProcess(_), _) => "bench-growth".into(),
            _ => format!("bench-{client}"),
        }
    }

    /// How many runs the median of `client` is taken over.
    pub(crate) fn runs(self, client: &str, rounds: usize) -> usize {
        match self {
            // A paced run costs so little that it is mostly noise.
            Self::Paced { .. } => rounds.saturating_mul(5),
            // These runs take seconds each, which evens out the noise.
            Self::LargeEvent { .. } if PEERS.contains(&client) => rounds.div_ceil(3),
            Self::Growth(..) | Self::InProcess(_) => rounds.div_ceil(3),
            Self::Footprint { .. } => 1,
            _ => rounds,
        }
    }

    /// What the client is to do, and what the server is to say.
    pub(crate) fn plan(self, protocol: Protocol, url: &str) -> (Job, Script) {
        let job = self.job(protocol, url);
        let mut script = Script::new(protocol, job.tools);
        match self {
            Self::Burst { deltas, .. } => {
                for _ in 0..deltas {
                    script.word();
                }
            }
            Self::Paced { deltas } => {
                for millis in 1..=deltas {
                    script.until(millis).word();
                }
            }
            Self::LargeEvent { bytes } => {
                script.text(&tool::prose(bytes));
            }
            Self::LongRun { steps, .. } => {
                for _ in 1..steps {
                    script.word().call().finish();
                }
                script.word();
            }
            Self::Crowd { .. } => {
                script.word().word().word().hold().word();
            }
            Self::Overlap => {
                for call in 1..=job.tools {
                    script.call().until(call * 200);
                }
                script.finish().word();
            }
            Self::Footprint { .. } | Self::Growth(..) | Self::InProcess(_) => {}
        }
        script.finish();
        (job, script)
    }

    fn job(self, protocol: Protocol, url: &str) -> Job {
        let (url, tool_time) = (url.to_owned(), Duration::ZERO);
        let plain = Job { protocol, url, agent: false, steps: 1, tools: 0, tool_time, streams: 1 };
        match self {
            Self::Burst { agent, .. } => Job { agent, ..plain },
            Self::LongRun { steps, tools, .. } => Job { agent: true, steps, tools, ..plain },
            Self::Crowd { agent } => Job { agent, streams: CROWD, ..plain },
            Self::Overlap => {
                let tool_time = Duration::from_millis(300);
                Job { agent: true, steps: 2, tools: 4, tool_time, ..plain }
            }
            _ => plain,
        }
    }

    /// The figure of one run, in the workload's unit.
    pub(crate) fn figure(self, report: &Report, log: &Log) -> f64 {
        let millis = report.cpu.as_secs_f64() * 1e3;
        match self {
            Self::Burst { deltas, .. } | Self::Paced { deltas } => millis * 1e3 / deltas as f64,
            Self::LongRun { steps, .. } => millis / steps as f64,
            Self::Crowd { .. } => report.crowd_kib as f64 / CROWD as f64,
            Self::Overlap => (log.arrivals[1] - log.arrivals[0]).as_secs_f64() * 1e3,
            _ => millis,
        }
    }

    /// The bytes that the job itself has to move. Each step of a run resends the whole history.
    pub(crate) fn bytes(self, log: &Log) -> usize {
        match self {
            Self::LargeEvent { bytes } => bytes,
            _ => log.request_bytes,
        }
    }
}
