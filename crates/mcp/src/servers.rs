//! All the servers of a config: starting them, reporting on them and shutting them down.

use std::fmt;
use std::sync::Arc;

use futures::future::join_all;

use crate::config::{Config, Target};
use crate::oauth::OAuth;
use crate::server::Server;
use crate::source::Source;
use crate::status::{Failure, ServerState, ServerStatus};
use crate::{Registry, Skipped};

/// Instructions go with every request to the model, so one server must not fill its context.
const MAX_INSTRUCTION_BYTES: usize = 4000;

/// The running servers of a [`Config`]. Dropping this kills their programs.
///
/// Each program has a process group of its own, so Ctrl-C in a terminal does not reach it. On Unix,
/// if your program ends by a signal or `process::exit`, its servers are killed at once. Only on
/// Linux is a process killed after it has left its group, as a daemon does.
#[must_use = "dropping this stops the servers"]
pub struct Servers {
    servers: Vec<Arc<Server>>,
    failures: Vec<Failure>,
    skipped: Vec<Skipped>,
    statuses: Vec<ServerStatus>,
}

impl Servers {
    /// Starts all the servers at once, and adds each to `registry` as a
    /// [`ToolSource`](lariat_tools::ToolSource) with its tools in a namespace of its name. One that
    /// fails is left out, and is among the [`failures`](Self::failures).
    ///
    /// An HTTP server is offered revision 2026-07-28 first, and then `initialize`. A program is
    /// offered `initialize` first, since older programs may exit or stall on anything else. If it
    /// refuses, it is started again with 2026-07-28.
    ///
    /// If a result holds half of a UTF-16 surrogate pair, that half becomes U+FFFD.
    pub async fn start(config: &Config, registry: &Registry) -> Self {
        Self::start_all(config, registry, None).await
    }

    /// Like [`start`](Self::start), with the logins that `oauth` has stored. Their tokens are
    /// refreshed as needed. It never waits for the user: a server that lacks a login fails, in the
    /// state [`NeedsLogin`](ServerState::NeedsLogin).
    pub async fn start_with_oauth(config: &Config, registry: &Registry, oauth: &OAuth) -> Self {
        Self::start_all(config, registry, Some(oauth)).await
    }

    async fn start_all(config: &Config, registry: &Registry, oauth: Option<&OAuth>) -> Self {
        let (servers, failures, skipped, statuses) = Default::default();
        let mut all = Self { servers, failures, skipped, statuses };
        for (name, config) in &config.servers {
            if config.target == Target::Disabled {
                all.statuses.push(ServerStatus::new(name, ServerState::Disabled));
                continue;
            }
            match Server::new(name, config.clone(), oauth) {
                Ok(server) => all.servers.push(Arc::new(server)),
                Err(message) => {
                    let failure = Failure { server: name.clone(), message, stderr: String::new() };
                    all.fail(failure, ServerState::Failed);
                }
            }
        }
        let start = async |server: Arc<Server>| {
            let started = Source::start(server.clone()).await;
            if started.is_err() {
                server.shutdown().await;
            }
            (server, started)
        };
        // Register the servers in name order, so that every run offers the same list of tools.
        for (server, started) in join_all(all.servers.clone().into_iter().map(start)).await {
            match started {
                Ok((source, status)) => {
                    all.skipped.extend(registry.add_source(source).await.skipped);
                    all.statuses.push(status);
                }
                Err(why) if server.needs_login() => {
                    all.fail(server.failure(&why), ServerState::NeedsLogin);
                }
                Err(why) => all.fail(server.failure(&why), ServerState::Failed),
            }
        }
        for status in &mut all.statuses {
            let server = all.servers.iter().find(|server| server.name == status.name);
            if let Some(server) = server {
                status.warnings.extend(server.warnings().await);
            }
        }
        all.statuses.sort_by(|one, other| one.name.cmp(&other.name));
        all
    }

    fn fail(&mut self, failure: Failure, state: ServerState) {
        self.statuses.push(ServerStatus::new(&failure.server, state));
        self.failures.push(failure);
    }

    /// How the start of each server in the config went, in the order of their names.
    pub fn statuses(&self) -> &[ServerStatus] {
        &self.statuses
    }

    /// What the servers say about how to use their tools, as text for an agent's system prompt.
    /// Each server's part is quoted under its name, and is cut at 4,000 bytes.
    pub fn instructions(&self) -> Option<String> {
        let part = |server: &Arc<Server>| {
            let status = self.statuses.iter().find(|status| status.name == server.name)?;
            let text =
                status.instructions.as_deref().filter(|_| server.config.send_instructions)?;
            let (kept, rest) = text.split_at(text.floor_char_boundary(MAX_INSTRUCTION_BYTES));
            let quoted: Vec<_> = kept.trim().lines().map(|line| format!("> {line}")).collect();
            let (name, quoted) = (&server.name, quoted.join("\n"));
            let cut = if rest.is_empty() { "" } else { "…" };
            Some(format!(
                "The MCP server '{name}' says this of its tools, {name}__*:\n{quoted}{cut}"
            ))
        };
        let parts: Vec<_> = self.servers.iter().filter_map(part).collect();
        (!parts.is_empty()).then(|| parts.join("\n\n"))
    }

    /// The servers that did not start.
    pub fn failures(&self) -> &[Failure] {
        &self.failures
    }

    /// The tools that were left out at the start, as invalid, as able to run only as a task, or for
    /// a name in use.
    pub fn skipped(&self) -> &[Skipped] {
        &self.skipped
    }

    /// The process id of a server's program, while it runs.
    #[doc(hidden)]
    pub fn pid(&self, server: &str) -> Option<u32> {
        self.servers.iter().find(|candidate| candidate.name == server)?.pid()
    }

    /// Ends every session and waits until the programs are gone, with those that they started.
    /// A program gets the end of its stdin, a second later SIGTERM, and a second later SIGKILL.
    /// Calls under way fail, and so do later ones.
    pub async fn shutdown(&self) {
        join_all(self.servers.iter().map(|server| server.shutdown())).await;
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        self.servers.iter().for_each(|server| server.kill());
    }
}

impl fmt::Debug for Servers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.servers.iter().map(|server| &server.name).collect();
        f.debug_struct("Servers")
            .field("servers", &names)
            .field("failures", &self.failures)
            .finish_non_exhaustive()
    }
}
