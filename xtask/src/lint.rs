//! Everything that can be checked without running the code. A warning fails.

use crate::shell::{Result, cargo, command, npm_install, require, root, run};
use crate::suites::{NPM_PEERS, WEB_PAGE};
use crate::workspace::Workspace;

pub fn lint() -> Result {
    run(&mut cargo("fmt --all --check"))?;
    run(&mut cargo("clippy --workspace --all-targets --all-features --locked -- -D warnings"))?;
    run(&mut cargo("check --workspace --all-features"))?;
    run(cargo("doc --workspace --lib --no-deps --all-features").env("RUSTDOCFLAGS", "-D warnings"))?;
    each_feature_alone()?;
    run(&mut cargo("fmt --all --check --manifest-path tests/fuzz/Cargo.toml"))?;
    benchmark()?;
    require(&mut cargo("deny --version"), "cargo install --locked cargo-deny")?;
    run(&mut cargo("deny --all-features check --deny warnings licenses"))?;
    crate::clouds::lint()?;
    scripts()
}

/// In a workspace build, one crate's features hide those that another forgot to ask for.
fn each_feature_alone() -> Result {
    for package in Workspace::read()?.published() {
        let features =
            package.features.keys().map(String::as_str).filter(|name| *name != "default");
        for feature in [""].into_iter().chain(features) {
            let name = &package.name;
            run(&mut cargo(&format!(
                "clippy --quiet --package {name} --no-default-features --features={feature} -- -D warnings"
            )))?;
        }
    }
    Ok(())
}

/// The clients for rig and genai would take longer to build than everything else together, so
/// they are only checked for format here. `cargo xtask bench` builds them.
fn benchmark() -> Result {
    let peers =
        ["bench-rig", "bench-genai", "footprint-rig", "footprint-genai", "footprint-agent-rig"];
    let excluded = peers.map(|peer| format!("--exclude={peer}")).join(" ");
    outside("xtask/bench", &format!("--target-dir target --workspace {excluded}"), &[])
}

/// Apart from `lint`, since their `cfg` makes cargo check every dependency again.
pub fn fuzz_targets() -> Result {
    outside("tests/fuzz", "--target-dir target/fuzz-lint", &[("RUSTFLAGS", "--cfg fuzzing")])
}

/// Lints the workspace in `folder`.
fn outside(folder: &str, args: &str, variables: &[(&str, &str)]) -> Result {
    let manifest = format!("--manifest-path {folder}/Cargo.toml");
    run(&mut cargo(&format!("fmt --all --check {manifest}")))?;
    let mut clippy =
        cargo(&format!("clippy {manifest} --all-targets --locked {args} -- -D warnings"));
    run(clippy.env("CARGO_PROFILE_DEV_DEBUG", "false").envs(variables.iter().copied()))
}

fn scripts() -> Result {
    npm_install(WEB_PAGE)?;
    for script in ["run lint", "run typecheck"] {
        run(command("npm", script).current_dir(root().join(WEB_PAGE)))?;
    }
    let oxlint = root().join(WEB_PAGE).join("node_modules/.bin/oxlint");
    run(command(&oxlint.to_string_lossy(), "--deny-warnings").args(NPM_PEERS))?;
    require(&mut command("shellcheck", "--version"), "install ShellCheck")?;
    run(&mut command("shellcheck", ".ci/run .ci/postgres tests/fuzz/run.sh"))
}
