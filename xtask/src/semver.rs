//! Holds the libraries' API against that of an earlier commit.

use crate::shell::{Result, cargo, command, output, require, run};
use crate::workspace::Workspace;

pub fn check(revision: &str) -> Result {
    require(&mut cargo("semver-checks --version"), "cargo install --locked cargo-semver-checks")?;
    let mut resolve = command("git", "rev-parse --verify --quiet --end-of-options");
    let commit = output(resolve.arg(format!("{revision}^{{commit}}")))
        .map_err(|_| format!("{revision:?} is not a commit of this repository"))?;
    let commit = commit.trim();

    // The libraries of that commit: a new one can break nothing, and one that is gone is a break.
    let workspace = Workspace::read()?;
    let folders = output(&mut command("git", &format!("ls-tree --name-only {commit}:crates")))?;
    // "minor" refuses every break, whatever the version numbers allow.
    let mut check = cargo("semver-checks --all-features --release-type minor --baseline-rev");
    check.arg(commit);
    // The first is a program, and the second is in another workspace.
    for folder in folders.lines().filter(|folder| !["cli", "temporal"].contains(folder)) {
        check.args(["--package", &workspace.package(&format!("lariat-{folder}"))?.name]);
    }
    // It would otherwise build all dependencies again for each crate and each side.
    run(check.env("CARGO_BUILD_BUILD_DIR", workspace.target_directory.join("semver-build")))
}
