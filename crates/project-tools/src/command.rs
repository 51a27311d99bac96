//! `shell`, and the tools that a project declares.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use lariat_tools::{ApprovalDetails, Context, Schema, Tool, ToolSpec};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tokio::process::Command;

use crate::declaration::BAD_TIMEOUT;
use crate::process::{Run, TIMEOUT_MARGIN};
use crate::{CommandConfig, Error, ErrorKind, Project};

#[derive(Deserialize, JsonSchema)]
struct Shell {
    command: String,
}

impl Project {
    /// `shell`: runs a command line in the folder, after asking. It is no sandbox.
    ///
    /// When a command ends, times out, is cancelled or is dropped, all that it started is killed.
    /// On Linux that is its process group, its descendants, and daemons that still have its
    /// `LARIAT_CALL_…` variable. On other Unix systems it is the process group, and on Windows what
    /// `taskkill /T` finds.
    ///
    /// On Unix this holds even if your program is killed with SIGKILL: a small `/bin/sh` waits
    /// beside each command, and then kills its group and, on Linux, whatever has that variable.
    pub fn shell_tool(&self) -> Tool {
        let project = self.clone();
        let run = move |input: Shell, context: Context| {
            let project = project.clone();
            let run = Run {
                command: shell(&input.command),
                stdin: String::new(),
                timeout: project.command_timeout,
                shows_stderr: true,
                advice: "To see them, filter the output or send it to a file.",
            };
            async move { run.finish(&project, context.cancel_token()).await }
        };
        Tool::new_with_context("shell", "Run a shell command. Background jobs end with it.", run)
            .with_approval_details(|input: Shell| async {
                Ok(ApprovalDetails::exec(input.command))
            })
            .with_timeout(self.command_timeout.saturating_add(TIMEOUT_MARGIN))
            .destructive()
            .needs_approval()
    }

    /// The tool that `config` declares. Nothing is started until it is called.
    pub fn command_tool(&self, config: CommandConfig) -> Result<Tool, Error> {
        let timeout = self.check(&config).map_err(|why| {
            Error::new(ErrorKind::InvalidRequest, format!("the tool {:?}: {why}", config.name))
        })?;
        let (effect, asks) = (config.effect(), config.asks());
        let line = config.command.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
        let (project, argv) = (self.clone(), Arc::new(config.command));
        let run = move |input: Value, context: Context| {
            let project = project.clone();
            let run = Run {
                command: program(project.folder(), &argv),
                stdin: format!("{input}\n"),
                timeout,
                shows_stderr: false,
                advice: "To see them, ask for less at a time.",
            };
            async move { run.finish(&project, context.cancel_token()).await }
        };
        let preview = move |input: Value| {
            let command = format!("{line} <<< {}", quoted(&input.to_string()));
            async { Ok(ApprovalDetails::exec(command)) }
        };
        Ok(Tool::from_spec(ToolSpec::new(config.name, config.description, config.schema), run)
            .with_approval_details(preview)
            .with_timeout(timeout.saturating_add(TIMEOUT_MARGIN))
            .with_effect(effect)
            .needs_approval_if(move |_| asks))
    }

    /// Validates a declaration, and returns its time limit.
    fn check(&self, config: &CommandConfig) -> Result<Duration, String> {
        if config.name.trim().is_empty() || config.name.contains(char::is_control) {
            return Err("`name` must not be empty or hold control characters".into());
        }
        if config.command.first().is_none_or(|program| program.trim().is_empty()) {
            return Err("`command` must start with a program, as in [\"make\", \"test\"]".into());
        }
        if !config.schema.is_object() || config.schema.get("type").is_some_and(|t| t != "object") {
            return Err("`schema` must be a table with type = \"object\"".into());
        }
        Schema::compile(&config.schema).map_err(|cause| format!("in `schema`, {cause}"))?;
        match config.timeout {
            Some(Duration::ZERO) => Err(BAD_TIMEOUT.into()),
            limit => Ok(limit.unwrap_or(self.command_timeout)),
        }
    }
}

#[cfg(unix)]
fn shell(line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "--", line]);
    command
}

#[cfg(windows)]
fn shell(line: &str) -> Command {
    let mut command = Command::new("cmd");
    command.args(["/D", "/S", "/C"]).raw_arg(format!("\"{line}\""));
    command
}

fn program(folder: &Path, argv: &[String]) -> Command {
    let name = argv.first().map_or("", String::as_str);
    // Platforms differ on which directory a relative program is found from.
    let is_path = name.contains(std::path::is_separator);
    let mut command = Command::new(if is_path { folder.join(name) } else { name.into() });
    command.args(argv.iter().skip(1));
    command
}

/// Quotes a word as a shell would need it. The result is only shown to people, and never run.
fn quoted(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./=:,+@".contains(c);
    match !word.is_empty() && word.chars().all(plain) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
