//! `shell`, and the tools that a project declares.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use lariat_tools::{ApprovalDetails, Context, Effect, Schema, Tool, ToolSpec};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::process::{Run, TIMEOUT_MARGIN};
use crate::{Error, ErrorKind, Project};

/// A tool that a project declares: a program that reads its arguments as JSON on stdin.
///
/// It deserialises from keys with the names of its fields, and passes over other keys.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct CommandConfig {
    /// The name that the model calls.
    pub name: String,
    /// What the model is told that it does.
    pub description: String,
    /// The program and its fixed arguments. No shell reads them.
    pub command: Vec<String>,
    /// The JSON Schema of its arguments. By default it takes none.
    #[serde(default = "no_arguments")]
    pub schema: Value,
    /// Its effect. Destructive by default.
    pub effect: Option<Effect>,
    /// Its time limit, written as seconds. By default that of the project's commands.
    #[serde(default, deserialize_with = "seconds")]
    pub timeout: Option<Duration>,
    /// Whether a call asks first. By default it does, unless the effect is read-only.
    pub approval: Option<bool>,
}

impl CommandConfig {
    /// A declaration with the defaults.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        command: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            command: command.into_iter().map(Into::into).collect(),
            schema: no_arguments(),
            effect: None,
            timeout: None,
            approval: None,
        }
    }

    /// The effect that its tool has, the default included.
    pub fn effect(&self) -> Effect {
        self.effect.unwrap_or(Effect::Destructive)
    }

    /// Whether its calls ask first, the default included.
    pub fn asks(&self) -> bool {
        self.approval.unwrap_or(self.effect() != Effect::ReadOnly)
    }
}

const BAD_TIMEOUT: &str = "`timeout` must be a number of seconds above 0";

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let seconds = Option::deserialize(deserializer)?.map(Duration::try_from_secs_f64);
    seconds.transpose().map_err(|_| serde::de::Error::custom(BAD_TIMEOUT))
}

fn no_arguments() -> Value {
    json!({ "type": "object", "properties": {} })
}

#[derive(Deserialize, JsonSchema)]
struct Shell {
    command: String,
}

impl Project {
    /// `shell`: runs a command line in the folder, after asking. It is no sandbox.
    pub fn shell_tool(&self) -> Tool {
        let project = self.clone();
        let run = move |ask: Shell, context: Context| {
            let project = project.clone();
            let run = Run {
                command: shell(&ask.command),
                stdin: String::new(),
                timeout: project.command_timeout,
                shows_stderr: true,
                advice: "To see them, filter the output or send it to a file.",
            };
            async move { run.finish(&project, context.cancel_token()).await }
        };
        Tool::new_with_context("shell", "Run a shell command. Background jobs end with it.", run)
            .with_approval_details(|ask: Shell| async { Ok(ApprovalDetails::exec(ask.command)) })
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

    /// The time limit of a valid declaration.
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

/// A word as a shell would want it. Only people read this.
fn quoted(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./=:,+@".contains(c);
    match !word.is_empty() && word.chars().all(plain) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
