//! Compares Lariat's requests to the three clouds with those of the official Python SDKs.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::shell::{Result, cargo, command, require, root, run};
use crate::workspace::Workspace;

const FOLDER: &str = "tests/clouds";

pub fn compare() -> Result {
    run(&mut cargo("build --package cloud-client --features auth"))?;
    let client = target()?.join("debug/cloud-client");
    run(in_folder(&install()?, "-m unittest").env("LARIAT_CLOUD_CLIENT", client))
}

pub fn lint() -> Result {
    let python = install()?;
    run(&mut in_folder(&python, "-m ruff check"))?;
    run(&mut in_folder(&python, "-m ruff format --check"))
}

fn target() -> Result<PathBuf> {
    Ok(Workspace::read()?.target_directory)
}

/// Installs the pinned SDKs in a virtual environment, and returns the path of its Python.
fn install() -> Result<PathBuf> {
    let environment = target()?.join("python");
    let program = environment.join("bin/python");
    if !program.exists() {
        require(&mut command("python3", "--version"), "install Python 3.11 or later")?;
        run(command("python3", "-m venv").arg(&environment))?;
    }
    let pip = "-m pip install --quiet --disable-pip-version-check -r requirements.txt";
    run(&mut in_folder(&program, pip))?;
    Ok(program)
}

fn in_folder(python: &Path, args: &str) -> Command {
    let mut python = command(&python.to_string_lossy(), args);
    python.current_dir(root().join(FOLDER));
    python
}
