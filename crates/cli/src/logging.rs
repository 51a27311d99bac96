//! Logs to stderr, as `RUST_LOG` asks.

use std::io;

use console::Style;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use crate::terminal;

/// The crates that `serve` logs at `info`, unless `RUST_LOG` says otherwise.
const SERVICES: [&str; 3] = ["lariat_server", "lariat_cluster", "lariat_temporal"];

pub(crate) fn start(is_service: bool) {
    let asked = from_env();
    let mut filter = asked.clone().unwrap_or_default();
    if is_service && filter.default_level().is_none() {
        for service in SERVICES {
            if !filter.iter().any(|(target, _)| service.starts_with(target)) {
                filter = filter.with_target(service, LevelFilter::INFO);
            }
        }
    }
    let log = tracing_subscriber::fmt::layer().with_writer(|| Stderr).with_target(asked.is_some());
    // A run, a request and a tool call are spans, which show only if their ends are logged.
    let log = log.with_span_events(if asked.is_some() { FmtSpan::CLOSE } else { FmtSpan::NONE });
    tracing_subscriber::registry().with(log.with_filter(filter)).try_init().ok();
}

fn from_env() -> Option<Targets> {
    let value = std::env::var("RUST_LOG").ok()?;
    let directives: Vec<_> = value.split(',').map(str::trim).filter(|it| !it.is_empty()).collect();
    if directives.is_empty() {
        return None;
    }
    let warn = |cause: &_| {
        terminal::warn(format!(
            "RUST_LOG is ignored: {cause}; write a level, or pairs such as lariat=debug,hyper=warn"
        ));
    };
    directives.join(",").parse().inspect_err(warn).ok()
}

/// Writes logs with control characters escaped, since a log can quote a model or a tool.
struct Stderr;

impl io::Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        terminal::paint(Style::new(), &String::from_utf8_lossy(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
