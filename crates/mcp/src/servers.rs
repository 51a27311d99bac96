use std::fmt;
use std::sync::Arc;

use futures::future::join_all;

use crate::server::Server;
use crate::source::Source;
use crate::{Config, Registry, Skipped};

/// The running servers of a [`Config`]. Dropping this kills their programs.
#[must_use = "dropping this stops the servers"]
pub struct Servers {
    servers: Vec<Arc<Server>>,
    failures: Vec<Failure>,
    skipped: Vec<Skipped>,
}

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

impl Servers {
    /// Starts all the servers at once, and adds each to `registry` as a
    /// [`ToolSource`](lariat_tools::ToolSource) with its tools in a namespace of its name. One that
    /// fails is left out, and is among the [`failures`](Self::failures).
    pub async fn start(config: &Config, registry: &Registry) -> Self {
        let mut all = Self { servers: Vec::new(), failures: Vec::new(), skipped: Vec::new() };
        for (name, config) in config.enabled() {
            match Server::new(name, config.clone()) {
                Ok(server) => all.servers.push(Arc::new(server)),
                Err(message) => {
                    all.failures.push(Failure {
                        server: name.clone(),
                        message,
                        stderr: String::new(),
                    });
                }
            }
        }
        let start = async |server: Arc<Server>| match Source::start(server.clone()).await {
            Ok(source) => Ok(source),
            Err(why) => {
                server.shutdown().await;
                Err(server.failure(&why))
            }
        };
        // In the order of their names, so that every run offers the same list.
        for started in join_all(all.servers.clone().into_iter().map(start)).await {
            match started {
                Ok(source) => all.skipped.extend(registry.add_source(source).await.skipped),
                Err(failure) => all.failures.push(failure),
            }
        }
        all
    }

    /// The servers that did not start.
    pub fn failures(&self) -> &[Failure] {
        &self.failures
    }

    /// The tools that were left out at the start, as invalid or for a name in use.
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
