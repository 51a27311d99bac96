//! Reads settings from a TOML file, leniently, with errors that name the line or the key.

use std::path::Path;

use lariat_agent_loop::tools::config_keys;
use serde::de::DeserializeOwned;
use toml::Value;

use crate::exit::{Failure, Result};
use crate::terminal;

/// The settings whose names mean nothing to a tool, an MCP server or a provider.
const TOP_LEVEL_ONLY: [&str; 13] = [
    "allow",
    "budget",
    "command_timeout",
    "context_tokens",
    "conversation_budget",
    "fallback",
    "hide_env",
    "max_steps",
    "model",
    "output_limit",
    "pass_env",
    "provider_tools",
    "token_budget",
];

/// A value, or what is wrong with it.
type ParseResult<T> = std::result::Result<T, String>;

pub(super) struct File<'a> {
    path: &'a Path,
    table: toml::Table,
}

impl<'a> File<'a> {
    pub(super) fn parse(path: &'a Path, text: &str) -> Result<Self> {
        let mut file = Self { path, table: toml::Table::new() };
        // A Windows editor's line ends must not end up inside a multi-line string.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        file.table = text.parse().map_err(|cause: toml::de::Error| {
            // The error's own text quotes the line, which may hold a secret.
            let before = text.get(..cause.span().map_or(0, |span| span.start)).unwrap_or_default();
            let line = before.rsplit('\n').next().unwrap_or_default();
            let key = line
                .split_once('=')
                .map(|(key, _)| format!(", at `{}`", key.trim()))
                .unwrap_or_default();
            let index = before.matches('\n').count();
            let hint = hint(text.lines().nth(index).unwrap_or_default());
            file.invalid(format!("line {}{key}: {}{hint}", index + 1, cause.message()))
        })?;
        file.warn_of_misplaced_settings();
        Ok(file)
    }

    /// Warns of top-level settings inside a table. A line that is appended to the file lands in its
    /// last table and does nothing there, which is dangerous for a budget.
    fn warn_of_misplaced_settings(&self) {
        for section in ["tools", "client_tools", "mcp_servers", "provider_options"] {
            for (name, value) in config_keys::matching(&self.table, section) {
                let listed = value.as_array().into_iter().flatten();
                let named = value.as_table().into_iter().flat_map(toml::Table::values);
                let keys =
                    listed.chain(named).filter_map(Value::as_table).flat_map(toml::Table::keys);
                for key in
                    keys.filter(|key| TOP_LEVEL_ONLY.iter().any(|it| config_keys::same(it, key)))
                {
                    terminal::warn(format!(
                        "{}: `{key}` is inside `{name}`, where it is no setting of Lariat's; move it above the first [table]",
                        self.path.display()
                    ));
                }
            }
        }
    }

    /// The setting `name`, in any letter case, and with `_`, `-` or nothing between its words.
    pub(super) fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.read(name, convert)
    }

    /// A list. A single item counts as a list of one.
    pub(super) fn list<T: DeserializeOwned>(&self, name: &str) -> Result<Option<Vec<T>>> {
        self.read(name, |value| match value {
            Value::Array(_) => convert(value),
            _ => Ok(vec![convert(value)?]),
        })
    }

    /// A whole number, which may be in quotes.
    pub(super) fn number<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.read(name, |value| match value.as_str().and_then(|text| text.trim().parse().ok()) {
            Some(number) => convert(Value::Integer(number)),
            None => convert(value),
        })
    }

    /// A value that `parse` reads as it would the flag of the same name. Quotes are optional.
    pub(super) fn parsed<T>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> ParseResult<T>,
    ) -> Result<Option<T>> {
        self.read(name, |value| match value {
            Value::String(text) => parse(&text),
            other => parse(&other.to_string()),
        })
    }

    fn read<T>(&self, name: &str, read: impl Fn(Value) -> ParseResult<T>) -> Result<Option<T>> {
        let found =
            config_keys::find(&self.table, name).map_err(|it| self.invalid(it.to_string()))?;
        let Some((key, value)) = found else { return Ok(None) };
        read(value.clone()).map(Some).map_err(|why| self.invalid(format!("`{key}`: {why}")))
    }

    pub(super) fn invalid(&self, why: String) -> Failure {
        Failure::usage(format!("{}: {why}", self.path.display()))
    }
}

fn convert<T: DeserializeOwned>(value: Value) -> ParseResult<T> {
    value.try_into().map_err(|cause| cause.to_string().trim().replace('\n', " "))
}

/// A hint for a syntax error that is hard to see, as in text pasted from a web page or Windows.
fn hint(line: &str) -> &'static str {
    if line.contains(['\u{a0}', '\u{200b}', '“', '”', '‘', '’']) {
        "; retype its special spaces or curly quotes"
    } else if line.trim_start().starts_with("```") {
        "; remove the ``` lines around the text"
    } else if line.contains(":\\") {
        "; put a path with backslashes in single quotes"
    } else {
        ""
    }
}
