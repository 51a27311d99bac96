//! The project's checks. See `docs/testing.md`.

mod clouds;
mod lint;
mod release;
mod semver;
mod shell;
mod suites;
mod temporal;
mod workspace;

use std::process::ExitCode;

use shell::{Result, cargo, run};

const USAGE: &str = "\
cargo xtask lint [--all]    formatting, lints, docs, each feature alone, licences; --all adds the fuzz targets
cargo xtask corpus FOLDER   replay the recordings in FOLDER
cargo xtask live [--all]    test on real servers and a real model; --all adds the slow tests
cargo xtask clouds          only the part of `live` that compares cloud requests with the official SDKs
cargo xtask semver REV      fail if a library's API breaks that of the commit REV
cargo xtask release         use the packages, and a git URL, from outside the checkout
cargo xtask bench [ARGS]    measure against rig and genai; --help lists its arguments
cargo xtask bench server    load replicas of the server on Postgres
cargo xtask temporal        lint and test lariat-temporal; --all adds its rustdoc and its build with no feature
    --kills N [--seed S]    only kill and freeze its workers N times
    --long                  only run 2,000 steps, and a 3 MB result
    --bench [--release]     only measure a step, and how work spreads
    --record VERSION        only save workflow histories for the replay test";

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    let done = match args[..] {
        ["lint"] => lint::lint(),
        ["lint", "--all"] => lint::lint().and_then(|()| lint::fuzz_targets()),
        ["corpus", folder] => suites::corpus(folder),
        ["clouds"] => clouds::compare(),
        ["live"] => clouds::compare().and_then(|()| suites::live(&["live::"])),
        ["live", "--all"] => clouds::compare().and_then(|()| suites::live(&["live::", "slow::"])),
        ["semver", revision] => semver::check(revision),
        ["release"] => release::check(),
        ["bench", "server", ref rest @ ..] => {
            run(cargo("run --quiet --release --package bench-server --").args(rest))
        }
        ["bench", ref rest @ ..] => bench(rest),
        ["temporal"] => temporal::check(),
        ["temporal", "--all"] => temporal::check().and_then(|()| temporal::docs_and_features()),
        ["temporal", ref rest @ ..] if temporal::is_trial(rest) => temporal::trial(rest),
        ["--help" | "-h" | "help"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            eprintln!("error: {cause}");
            ExitCode::FAILURE
        }
    }
}

fn bench(args: &[&str]) -> Result {
    run(cargo("run --quiet --release --manifest-path xtask/bench/runner/Cargo.toml --").args(args))
}
