//! Reports on how each server started.

use std::fmt;

/// A server that did not start. Its texts come from the server: escape them for a terminal.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Failure {
    /// Its name.
    pub server: String,
    /// What went wrong.
    pub message: String,
    /// The end of what its program wrote to stderr.
    pub stderr: String,
}

/// How the start of one server went. Its texts come from the server: escape them for a terminal.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ServerStatus {
    /// Its name.
    pub name: String,
    /// Whether it started.
    pub state: ServerState,
    /// The revision of the protocol that was agreed on, such as `2026-07-28`.
    pub revision: Option<String>,
    /// What it says about how to use its tools, in full.
    pub instructions: Option<String>,
    /// The server's own names of the tools that the config leaves out.
    pub excluded: Vec<String>,
    /// Problems that did not stop it, such as a mistake in a tool's schema or a damaged token file.
    pub warnings: Vec<String>,
}

/// Whether a server started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServerState {
    /// Its tools are in the registry.
    Ready,
    /// It answered HTTP 401, or 403 for a missing scope, and its config has no `Authorization`
    /// header. The user must sign in with `OAuth::login`. It is among the failures.
    NeedsLogin,
    /// It failed for another reason, which is among the failures.
    Failed,
    /// The config turns it off.
    Disabled,
}

impl ServerStatus {
    pub(crate) fn new(name: &str, state: ServerState) -> Self {
        Self {
            name: name.to_owned(),
            state,
            revision: None,
            instructions: None,
            excluded: Vec::new(),
            warnings: Vec::new(),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the MCP server '{}' failed: {}", self.server, self.message)?;
        if !self.stderr.is_empty() {
            write!(f, "\nIts stderr:\n{}", self.stderr)?;
        }
        Ok(())
    }
}

impl std::error::Error for Failure {}
