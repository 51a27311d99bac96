//! The workloads, and the target for each.

use std::time::Duration;

use bench_job::{Job, Protocol, Report, tool};

use crate::script::Script;
use crate::server::Log;

pub(crate) const CLIENTS: [&str; 4] = ["floor", "lariat", "genai", "rig"];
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
    },
    Crowd {
        agent: bool,
    },
    Overlap,
    Footprint,
    /// Lariat's cost for each byte of the first shape, over that of the second.
    Growth(&'static Shape, &'static Shape),
    /// The ratio that `bench-growth` prints for this argument. It uses no server or protocol.
    InProcess(&'static str),
}

/// A bound on Lariat's figure.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// A client's figure divided by this.
    Fraction(&'static str, f64),
    /// The floor's figure times this.
    TimesFloor(f64),
    /// The floor's figure plus this.
    OverFloor(f64),
    AtMost(f64),
}

const LARGE_EVENT: Shape = Shape::LargeEvent { bytes: 8 * MIB };
const LONG_RUN: Shape = Shape::LongRun { steps: 200, tools: 20 };
/// Quadratic work would cost 8 to 25 times as much a byte; leaving the CPU's caches costs less.
const LINEAR: &[Target] = &[Target::AtMost(2.0)];

pub(crate) const WORKLOADS: &[Workload] = &[
    Workload {
        name: "burst",
        unit: "CPU µs per delta",
        shape: Shape::Burst { deltas: 200_000, agent: false },
        targets: &[Target::Fraction("genai", 2.0)],
    },
    Workload {
        name: "burst-agent",
        unit: "CPU µs per delta",
        shape: Shape::Burst { deltas: 200_000, agent: true },
        targets: &[Target::Fraction("rig", 3.0)],
    },
    Workload {
        name: "paced",
        unit: "CPU µs per delta",
        shape: Shape::Paced { deltas: 500 },
        targets: &[Target::TimesFloor(1.3)],
    },
    Workload {
        name: "large-event",
        unit: "CPU ms",
        shape: LARGE_EVENT,
        targets: &[Target::Fraction("rig", 15.0)],
    },
    Workload {
        name: "long-run",
        unit: "CPU ms per step",
        shape: LONG_RUN,
        targets: &[Target::Fraction("genai", 3.0), Target::Fraction("rig", 7.0)],
    },
    Workload {
        name: "crowd",
        unit: "KiB per stream",
        shape: Shape::Crowd { agent: false },
        targets: &[Target::TimesFloor(1.15)],
    },
    Workload {
        name: "crowd-agent",
        unit: "KiB per stream",
        shape: Shape::Crowd { agent: true },
        targets: &[Target::Fraction("rig", 2.0)],
    },
    Workload {
        name: "overlap",
        unit: "ms to the next request",
        shape: Shape::Overlap,
        targets: &[Target::AtMost(900.0 * 1.05)],
    },
    Workload {
        name: "footprint",
        unit: "crates",
        shape: Shape::Footprint,
        targets: &[Target::OverFloor(20.0)],
    },
    Workload {
        name: "largest-event",
        unit: "CPU per byte, 64 MiB over 8",
        // With its escapes, this much text is an event just under the limit.
        shape: Shape::Growth(&Shape::LargeEvent { bytes: 62 * MIB + MIB / 2 }, &LARGE_EVENT),
        targets: LINEAR,
    },
    Workload {
        name: "many-steps",
        unit: "CPU per byte, 2,000 steps over 200",
        shape: Shape::Growth(&Shape::LongRun { steps: 2000, tools: 20 }, &LONG_RUN),
        targets: LINEAR,
    },
    Workload {
        name: "many-tools",
        unit: "CPU per byte, 500 tools over 50",
        shape: Shape::Growth(
            &Shape::LongRun { steps: 20, tools: 500 },
            &Shape::LongRun { steps: 20, tools: 50 },
        ),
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
            Self::Growth(..) | Self::InProcess(_) => client == "lariat",
            _ => true,
        }
    }

    /// A paced run costs so little that it is mostly noise, so it is repeated more.
    pub(crate) fn runs(self, rounds: usize) -> usize {
        rounds.saturating_mul(if matches!(self, Self::Paced { .. }) { 5 } else { 1 })
    }

    /// What the client is to do, and what the server is to say.
    pub(crate) fn plan(self, protocol: Protocol, url: &str) -> (Job, Script) {
        let (url, tool_time) = (url.to_owned(), Duration::ZERO);
        let mut job =
            Job { protocol, url, agent: false, steps: 1, tools: 0, tool_time, streams: 1 };
        let mut script = Script::new(protocol);
        match self {
            Self::Burst { deltas, agent } => {
                job.agent = agent;
                (0..deltas).fold(&mut script, |script, _| script.word());
            }
            Self::Paced { deltas } => {
                (1..=deltas).fold(&mut script, |script, millis| script.until(millis).word());
            }
            Self::LargeEvent { bytes } => {
                script.text(&tool::prose(bytes));
            }
            Self::LongRun { steps, tools } => {
                job = Job { agent: true, steps, tools, ..job };
                (1..steps).fold(&mut script, |script, _| script.word().call(tools).finish()).word();
            }
            Self::Crowd { agent } => {
                job = Job { agent, streams: CROWD, ..job };
                script.word().word().word().hold().word();
            }
            Self::Overlap => {
                let tool_time = Duration::from_millis(300);
                job = Job { agent: true, steps: 2, tools: 4, tool_time, ..job };
                (1..=4).fold(&mut script, |script, call| script.call(4).until(call * 200));
                script.finish().word();
            }
            Self::Footprint | Self::Growth(..) | Self::InProcess(_) => {}
        }
        script.finish();
        (job, script)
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
