//! A TOML file as people save it.

use std::path::Path;

use lariat_agent_loop::tools::config_keys;
use serde::de::DeserializeOwned;

use crate::exit::{Failure, Result};

pub(super) struct File<'a> {
    path: &'a Path,
    table: toml::Table,
}

impl<'a> File<'a> {
    pub(super) fn parse(path: &'a Path, text: &str) -> Result<Self> {
        let mut file = Self { path, table: toml::Table::new() };
        // A Windows editor's line ends must not end up inside a multi-line string.
        let text = text.replace("\r\n", "\n");
        file.table = text.parse().map_err(|cause: toml::de::Error| {
            // The error's own text quotes the line, which may hold a secret.
            let before = text.get(..cause.span().map_or(0, |span| span.start)).unwrap_or_default();
            let line = before.rsplit('\n').next().unwrap_or_default();
            let key = line
                .split_once('=')
                .map(|(key, _)| format!(", at `{}`", key.trim()))
                .unwrap_or_default();
            file.wrong(format!(
                "line {}{key}: {}",
                before.matches('\n').count() + 1,
                cause.message()
            ))
        })?;
        Ok(file)
    }

    /// The setting `name`, however its words are cased and joined. Other keys are other programs'.
    pub(super) fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let found =
            config_keys::find(&self.table, name).map_err(|it| self.wrong(it.to_string()))?;
        let Some((key, value)) = found else { return Ok(None) };
        value.clone().try_into().map(Some).map_err(|cause: toml::de::Error| {
            self.wrong(format!("`{key}`: {}", cause.to_string().trim().replace('\n', " ")))
        })
    }

    pub(super) fn wrong(&self, why: String) -> Failure {
        Failure::usage(format!("{}: {why}", self.path.display()))
    }
}
