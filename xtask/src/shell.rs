//! Runs programs in the workspace's root.

use std::path::Path;
use std::process::{Command, Stdio};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// `args` is split at spaces.
pub fn command(program: &str, args: &str) -> Command {
    let mut command = Command::new(program);
    command.args(args.split_whitespace()).current_dir(root());
    // `cargo run` sets these for xtask itself. Build scripts that watch them would run again.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            command.env_remove(name);
        }
    }
    command
}

pub fn cargo(args: &str) -> Command {
    command(env!("CARGO"), args)
}

pub fn run(command: &mut Command) -> Result {
    let line = describe(command);
    eprintln!("$ {line}");
    match command.status().map_err(|cause| format!("cannot run `{line}`: {cause}"))? {
        status if status.success() => Ok(()),
        status => Err(format!("`{line}` ended with {status}").into()),
    }
}

pub fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(format!("`{}` ended with {}", describe(command), output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// Fails, with how to get it, unless `probe` succeeds.
pub fn require(probe: &mut Command, advice: &str) -> Result {
    match probe.output() {
        Ok(output) if output.status.success() => Ok(()),
        _ => Err(format!("`{}` does not work; try: {advice}", describe(probe)).into()),
    }
}

/// Installs the pinned packages of an npm project.
pub fn npm_install(folder: &str) -> Result {
    require(&mut command("npm", "--version"), "install Node.js 22 or later")?;
    run(command("npm", "ci --no-audit --no-fund --prefer-offline --loglevel=error")
        .current_dir(root().join(folder)))
}

fn describe(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words = [program].into_iter().chain(command.get_args()).map(|word| word.to_string_lossy());
    words.collect::<Vec<_>>().join(" ")
}
