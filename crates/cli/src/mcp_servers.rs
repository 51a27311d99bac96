//! Loads and starts the user's MCP servers.

use std::path::PathBuf;

use lariat_mcp::{OAuth, Registry, ServerState, Servers, TokenFile};

use crate::exit::{Failure, Result};
use crate::{folders, terminal};

/// The servers of these JSON files. A later file wins.
pub(crate) fn load(files: &[PathBuf]) -> Result<lariat_mcp::Config> {
    files.iter().try_fold(lariat_mcp::Config::new(), |config, file| {
        Ok(config.merge(lariat_mcp::Config::load(file).map_err(Failure::usage)?))
    })
}

/// Starts the servers with the user's logins, and warns of whatever is left out.
pub(crate) async fn start(config: &lariat_mcp::Config, registry: &Registry) -> Result<Servers> {
    let servers = Servers::start_with_oauth(config, registry, &oauth()?).await;
    for status in servers.statuses() {
        let name = &status.name;
        status.warnings.iter().for_each(terminal::warn);
        match (status.state, servers.failures().iter().find(|failure| failure.server == *name)) {
            (ServerState::NeedsLogin, Some(failure)) => {
                terminal::warn(format!("{failure}\n{}", login_advice(name)));
            }
            (_, Some(failure)) => terminal::warn(failure),
            (_, None) => {}
        }
    }
    for skipped in servers.skipped() {
        terminal::warn(format!(
            "a tool of the MCP server {} is left out: {}",
            skipped.source, skipped.reason
        ));
    }
    Ok(servers)
}

pub(crate) fn oauth() -> Result<OAuth> {
    Ok(OAuth::new(TokenFile::new(folders::data()?.join("mcp-tokens.json"))))
}

pub(crate) fn login_advice(name: &str) -> String {
    // People paste this into a shell, and the name may come from a project's config.
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let word =
        if is_plain { name.to_owned() } else { format!("'{}'", name.replace('\'', r"'\''")) };
    format!("To sign in, run `lariat mcp login {word}`")
}
