//! `lariat run`.

use lariat_agent_loop::{Artifact, Cost, Event, Journal, Outcome, RunResult, Usage};
use serde_json::json;

use crate::args::RunArgs;
use crate::display::Display;
use crate::exit::{Failure, Result, Status};
use crate::giselle::SandboxFiles;
use crate::signals::Interrupt;
use crate::workbench::Workbench;
use crate::{artifacts, prompt, terminal, turn};

pub(crate) async fn run(args: &RunArgs, interrupt: &Interrupt) -> Result<Status> {
    let (result, remote_files) = attempt(args, interrupt).await.inspect_err(|failure| {
        if args.json {
            terminal::out_json(&end_without_run(failure)).ok();
        }
    })?;
    let (status, mut collected) = (Status::from(result.outcome()), artifacts::collect(&result));
    collected.extend(remote_files);
    turn::report(result.outcome());
    if args.json {
        let cost = result.cost();
        let mut end = json!(Event::RunEnd(result));
        end["cost"] = json!(cost);
        end["artifacts"] = json!(collected);
        terminal::out_json(&end)?;
    }
    artifacts::deliver(&collected, args.artifacts.as_deref())?;
    Ok(status)
}

/// The run, and the files that it left in a remote sandbox.
async fn attempt(args: &RunArgs, interrupt: &Interrupt) -> Result<(RunResult, Vec<Artifact>)> {
    let mut journal = Journal::new();
    journal.begin([interrupt.guard(prompt::message(&args.prompt)).await?])?;
    artifacts::prepare(args.artifacts.as_deref())?;
    let workbench = interrupt.guard(Workbench::open(&args.agent)).await?;
    let result =
        turn::take(&workbench.agent, journal, &mut Display::new(args.json), &interrupt.token).await;
    let mut remote_files = Vec::new();
    if let Ok(result) = &result {
        let mut files = SandboxFiles::default();
        let collecting = files.collect(result, &workbench.providers, args.artifacts.is_some());
        remote_files = interrupt.token.until_cancelled(collecting).await.unwrap_or_default();
    }
    workbench.close().await;
    Ok((result?, remote_files))
}

/// A script can always rely on the last line.
fn end_without_run(failure: &Failure) -> serde_json::Value {
    let mut end = json!(match failure.status {
        Status::Cancelled => Outcome::Cancelled,
        _ => failure.error.clone().into(),
    });
    for (key, value) in [
        ("type", json!("run-end")),
        ("text", json!("")),
        ("usage", json!(Usage::default())),
        ("cost", json!(Cost::default())),
        ("artifacts", json!([])),
    ] {
        end[key] = value;
    }
    end
}
