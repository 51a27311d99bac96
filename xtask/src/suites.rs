//! The tests that are ignored by default. Each is picked by the module that it is in.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::shell::{Result, cargo, command, npm_install, output, root, run};

pub const WEB_PAGE: &str = "examples/web-chat/page";
pub const NPM_PEERS: [&str; 3] =
    ["tests/mcp-peers", "tests/ai-client", "examples/pokearena/mcp-client"];

const TESTS: &str = "test --workspace --tests --no-fail-fast -- --ignored";

/// Parts of the names of the tests that depend on a small model's answers. Each run draws new
/// numbers and the model slips on a few, so these alone get a second try.
const ON_THE_MODEL: [&str; 5] =
    ["::providers::", "::models::", "::a_real_", "::it_makes_two_calls", "::it_picks_the_tool"];

pub fn corpus(folder: &str) -> Result {
    let folder = Path::new(folder)
        .canonicalize()
        .map_err(|cause| format!("cannot open {folder}: {cause}"))?;
    for needed in ["streams", "schemas"] {
        if !folder.join(needed).is_dir() {
            return Err(format!("{} has no folder `{needed}`", folder.display()).into());
        }
    }
    run(ignored(&["corpus::"])?.env("LARIAT_CORPUS", folder))
}

pub fn live(modules: &[&str]) -> Result {
    NPM_PEERS.into_iter().chain([WEB_PAGE]).try_for_each(npm_install)?;
    run(command("npm", "run build").current_dir(root().join(WEB_PAGE)))?;
    // A model takes every core.
    let failed = failures(ignored(modules)?.arg("--test-threads=1"))?;
    if failed.is_empty() {
        return Ok(());
    }
    if !failed.iter().all(|test| ON_THE_MODEL.iter().any(|part| test.contains(part))) {
        return Err(format!("these failed: {}", failed.join(", ")).into());
    }
    eprintln!("warning: the model may have slipped in {failed:?}; trying once more");
    run(cargo(TESTS).args(["--test-threads=1", "--exact"]).args(failed))
}

/// Runs tests, showing their output, and names those that failed.
fn failures(tests: &mut Command) -> Result<Vec<String>> {
    let mut child = tests.stdout(Stdio::piped()).spawn()?;
    let (mut failed, mut reported) = (Vec::new(), 0);
    for line in BufReader::new(child.stdout.take().ok_or("the tests have no stdout")?).lines() {
        let line = line?;
        println!("{line}");
        failed.extend(
            line.strip_prefix("test ")
                .and_then(|rest| rest.strip_suffix(" ... FAILED"))
                .map(str::to_owned),
        );
        if let Some((_, rest)) =
            line.strip_prefix("test result: ").and_then(|result| result.split_once("passed; "))
        {
            reported += rest.split(' ').next().unwrap_or_default().parse::<usize>()?;
        }
    }
    let status = child.wait()?;
    if reported != failed.len() || status.success() != failed.is_empty() {
        return Err(format!("the tests ended with {status}").into());
    }
    Ok(failed)
}

/// The command that runs the ignored tests of these modules. It builds just what
/// `cargo test --workspace` does.
fn ignored(modules: &[&str]) -> Result<Command> {
    let listing = output(cargo(TESTS).arg("--list"))?;
    let tests: Vec<_> = listing.lines().filter_map(|line| line.strip_suffix(": test")).collect();
    if let Some(stray) = tests
        .iter()
        .find(|test| !["corpus::", "live::", "slow::"].iter().any(|module| test.contains(module)))
    {
        return Err(format!("nothing runs the ignored test {stray}; move it into a module named corpus, live or slow").into());
    }
    if let Some(empty) =
        modules.iter().find(|module| !tests.iter().any(|test| test.contains(*module)))
    {
        return Err(format!("there are no tests under {empty}").into());
    }
    let mut command = cargo(TESTS);
    command.args(modules);
    Ok(command)
}
