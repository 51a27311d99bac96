//! Uses Lariat as someone outside the checkout does: from its packages, and from a git URL.

mod source;

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::process::Command;

use self::source::Source;
use crate::shell::{Result, command, output, run};
use crate::workspace::Workspace;

const DOOR_CODE: &str = "Read notes.txt and tell me the door code.";

pub fn check() -> Result {
    if !output(&mut command("git", "status --porcelain"))?.is_empty() {
        return Err("commit your changes first: the git URL gives only what is committed".into());
    }
    let workspace = Workspace::read()?;
    for open in [Source::packages, Source::git] {
        let outside = tempfile::tempdir()?;
        let source = open(&workspace, outside.path())?;
        programs(&source)?;
        command_line(&source, outside.path())?;
    }
    println!("the programs and the command line work from the packages and from git");
    Ok(())
}

fn programs(source: &Source<'_>) -> Result {
    let ollama = source.project("ollama-stream")?;
    expect(source.cargo(&ollama, "run --quiet").arg("What is the capital of France?"), "Paris")?;

    let backend = source.project("http-backend")?;
    run(&mut source.cargo(&backend, "test --quiet"))?;
    expect(&mut source.cargo(&backend, "run --quiet"), "Hello")?;

    let service = source.project("approval-service")?;
    run(&mut source.cargo(&service, "test --quiet"))?;
    let mut ask = source.cargo(&service, "run --quiet ask runs.db");
    expect(ask.arg("Unlock the front door, and tell me the code."), "doors__unlock")?;
    expect(&mut source.cargo(&service, "run --quiet approve runs.db"), "4711")
}

fn command_line(source: &Source<'_>, outside: &Path) -> Result {
    let lariat = source.install()?;
    let folder = outside.join("work");
    let code = (1000 + RandomState::new().hash_one(()) % 9000).to_string();
    fs::create_dir(&folder)?;
    fs::write(folder.join("notes.txt"), format!("The door code is {code}.\n"))?;
    for model in [&[][..], &["-m", "ollama:granite4:350m"]] {
        let mut ask = Command::new(&lariat);
        ask.current_dir(&folder).env_remove("LARIAT_MODEL");
        ask.env("XDG_CONFIG_HOME", outside).env("XDG_DATA_HOME", outside);
        expect(ask.arg("run").args(model).arg(DOOR_CODE), &code)?;
    }
    Ok(())
}

fn expect(program: &mut Command, wanted: &str) -> Result {
    let said = output(program)?;
    println!("{}", said.trim_end().escape_debug());
    match said.contains(wanted) {
        true => Ok(()),
        false => Err(format!("that output lacks {wanted:?}").into()),
    }
}
