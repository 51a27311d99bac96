//! Checks `lariat-temporal`, which is a workspace of its own because it takes long to build.

use std::path::PathBuf;
use std::process::Command;

use crate::shell::{Result, cargo, command, npm_install, require, root, run};
use crate::workspace::Workspace;

const FOLDER: &str = "crates/temporal";

/// Lints, tests, and runs small trials.
pub fn check() -> Result {
    require(&mut command("temporal", "--version"), "install Temporal's CLI")?;
    require(&mut cargo("deny --version"), "cargo install --locked cargo-deny")?;
    npm_install("tests/ai-client")?;
    run(&mut inside("fmt --check -p lariat-temporal -p temporal-agent -p temporal-trials")?)?;
    // Temporal's crates name their licence in a file, which is still checked.
    run(&mut inside(
        "deny --all-features check --deny warnings --allow no-license-field licenses",
    )?)?;
    let trials = build()?;
    // The tests mostly wait, so more of them run at once than there are cores.
    run(&mut linted(
        "test --locked --tests --no-fail-fast -- --include-ignored --test-threads=3",
    )?)?;
    run(&mut linted("test --locked --doc")?)?;
    run(Command::new(&trials).arg("--long"))?;
    run(Command::new(&trials).args(["--kills", "6"]))
}

/// Apart from `check`, since these make cargo go through every dependency again.
pub fn docs_and_features() -> Result {
    run(&mut inside("clippy --locked --package lariat-temporal -- -D warnings")?)?;
    let mut docs = inside("doc --locked --package lariat-temporal --no-deps --all-features")?;
    run(docs.env("RUSTDOCFLAGS", "-D warnings"))
}

/// A mistake in the arguments should not cost a build.
pub fn is_trial(args: &[&str]) -> bool {
    match args {
        ["--kills", count] => count.parse::<u64>().is_ok(),
        ["--kills", count, "--seed", seed] => {
            [count, seed].iter().all(|it| it.parse::<u64>().is_ok())
        }
        _ => matches!(args, ["--long" | "--bench"] | ["--bench", "--release"] | ["--record", _]),
    }
}

/// Runs one of the trials in `xtask/temporal`.
pub fn trial(args: &[&str]) -> Result {
    match args {
        [args @ .., "--release"] => {
            run(inside("run --locked --release --package temporal-trials --")?.args(args))
        }
        _ => run(Command::new(build()?).args(args)),
    }
}

/// Builds with the features that the tests have. `cargo run` would choose others, and build the
/// SDK a second time.
fn build() -> Result<PathBuf> {
    run(&mut linted("build --locked --all-targets")?)?;
    Ok(Workspace::read()?.target_directory.join("debug/temporal-trials"))
}

/// Clippy compiles the workspace's own crates, which saves the minutes that `cargo clippy` would
/// spend on checking the SDK.
fn linted(args: &str) -> Result<Command> {
    let mut command = inside(args)?;
    command.env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver").env("CLIPPY_ARGS", "-Dwarnings");
    Ok(command)
}

/// In the main target folder, the dependencies that both workspaces build alike are built once.
fn inside(args: &str) -> Result<Command> {
    let (mut command, target) = (cargo(args), Workspace::read()?.target_directory);
    command.current_dir(root().join(FOLDER)).env("CARGO_TARGET_DIR", target);
    Ok(command)
}
