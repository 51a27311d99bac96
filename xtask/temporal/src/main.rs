//! The trials behind `cargo xtask temporal`. See `docs/temporal.md`.

mod bench;
mod counter;
mod kills;
mod long;
mod record;
mod workers;

use std::process::ExitCode;

use temporal_trials::{Result, Rig};

#[tokio::main]
async fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match run(&args.iter().map(String::as_str).collect::<Vec<_>>()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            eprintln!("error: {cause}");
            ExitCode::FAILURE
        }
    }
}

async fn run(args: &[&str]) -> Result {
    let number = |text: &str| text.parse::<u64>().map_err(|_| format!("`{text}` is not a count"));
    match *args {
        ["--worker", settings] => workers::work(settings).await,
        ["--kills", count] => {
            let count = number(count)?;
            on_a_rig(async |rig| kills::run(rig, count, 1).await).await
        }
        ["--kills", count, "--seed", seed] => {
            let (count, seed) = (number(count)?, number(seed)?);
            on_a_rig(async |rig| kills::run(rig, count, seed).await).await
        }
        ["--long"] => on_a_rig(long::run).await,
        ["--bench"] => on_a_rig(bench::run).await,
        ["--record", name] => on_a_rig(async |rig| record::run(rig, name).await).await,
        _ => Err("unknown arguments; see `cargo xtask help`".into()),
    }
}

async fn on_a_rig(trial: impl AsyncFnOnce(&Rig) -> Result) -> Result {
    let rig = Rig::start().await?;
    // The journals of a trial that failed are kept, to be looked at.
    trial(&rig).await?;
    rig.clean_up().await
}
