//! Compares Lariat's requests to the three clouds with those of the official Python SDKs.

use std::path::PathBuf;
use std::process::Command;

use crate::shell::{Result, cargo, command, require, root, run};
use crate::workspace::Workspace;

const FOLDER: &str = "tests/clouds";

pub fn compare() -> Result {
    run(&mut cargo("build --package cloud-client --features auth"))?;
    let client = target()?.join("debug/cloud-client");
    run(python("-m unittest")?.env("LARIAT_CLOUD_CLIENT", client))
}

pub fn lint() -> Result {
    run(&mut python("-m ruff check")?)?;
    run(&mut python("-m ruff format --check")?)
}

fn target() -> Result<PathBuf> {
    Ok(Workspace::read()?.target_directory)
}

/// Python in an environment that has the pinned SDKs.
fn python(args: &str) -> Result<Command> {
    let environment = target()?.join("python");
    let program = environment.join("bin/python");
    if !program.exists() {
        require(&mut command("python3", "--version"), "install Python 3.11 or later")?;
        run(command("python3", "-m venv").arg(&environment))?;
    }
    let in_folder = |args| {
        let mut python = command(&program.to_string_lossy(), args);
        python.current_dir(root().join(FOLDER));
        python
    };
    run(&mut in_folder("-m pip install --quiet --disable-pip-version-check -r requirements.txt"))?;
    Ok(in_folder(args))
}
