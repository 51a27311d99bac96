//! `lariat mcp`.

use std::fmt::Write;

use lariat_mcp::{Registry, ServerState, ServerStatus, Servers};
use serde::Serialize;

use crate::args::{McpAction, McpArgs};
use crate::config::Config;
use crate::exit::{Failure, Result, Status};
use crate::flags::ModelArgs;
use crate::mcp_servers::{load, login_advice, oauth};
use crate::terminal;

pub(crate) async fn mcp(args: &McpArgs) -> Result<Status> {
    let files = ModelArgs { config: args.config.clone(), ..ModelArgs::default() };
    let from_flags = load(&args.mcp_config)?;
    let config = Config::load(&files)?.trusted_privileges(&files).await?.mcp.merge(from_flags);
    match &args.action {
        McpAction::List { json } => list(&config, *json).await?,
        McpAction::Login { name } => {
            let show = |address: &str| {
                terminal::note(format!(
                    "To sign in to '{name}', open this in a browser:\n{address}"
                ));
            };
            oauth()?.login(&config, name, show).await.map_err(failure)?;
            terminal::note(format!("Logged in to '{name}'."));
        }
        McpAction::Logout { name } => {
            match oauth()?.logout(&config, name).await.map_err(failure)? {
                true => terminal::note(format!("Logged out of '{name}'.")),
                false => terminal::note(format!("There was no login to '{name}'.")),
            }
        }
    }
    Ok(Status::Completed)
}

/// A name that is unknown, or whose server cannot have a login, is wrong usage.
fn failure(error: lariat_mcp::Error) -> Failure {
    match error.kind() {
        lariat_mcp::ErrorKind::InvalidRequest => Failure::usage(error),
        _ => error.into(),
    }
}

async fn list(config: &lariat_mcp::Config, json: bool) -> Result<()> {
    let registry = Registry::new();
    let servers = Servers::start_with_oauth(config, &registry, &oauth()?).await;
    servers.shutdown().await;
    if servers.statuses().is_empty() {
        terminal::note(
            "there are no MCP servers; add `mcpServers` to the config, or give --mcp-config",
        );
    }
    for status in servers.statuses() {
        let entry = Entry::new(status, &servers, &registry);
        if json { terminal::out_json(&entry)? } else { terminal::out(&entry.to_text())? }
    }
    Ok(())
}

/// One server in the list.
#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    state: &'static str,
    revision: Option<&'a str>,
    error: Option<&'a str>,
    stderr: Option<&'a str>,
    tools: Vec<Offered>,
    skipped: Vec<LeftOut<'a>>,
    warnings: &'a [String],
}

#[derive(Serialize)]
struct Offered {
    name: String,
    description: String,
}

#[derive(Serialize)]
struct LeftOut<'a> {
    name: String,
    reason: &'a str,
}

impl<'a> Entry<'a> {
    fn new(status: &'a ServerStatus, servers: &'a Servers, registry: &Registry) -> Self {
        let name = status.name.as_str();
        let failure = servers.failures().iter().find(|failure| failure.server == name);
        let tools = registry.tools().in_namespace(name);
        let tools = tools.iter().map(|tool| Offered {
            name: tool.name().to_owned(),
            description: tool.spec().description().to_owned(),
        });
        let skipped = servers.skipped().iter().filter(|skipped| skipped.source == name);
        let skipped = skipped.map(|skipped| LeftOut {
            name: skipped.tool.clone().unwrap_or_default(),
            reason: &skipped.reason,
        });
        let excluded = status.excluded.iter().map(|tool| LeftOut {
            name: format!("{name}__{tool}"),
            reason: "`includeTools` or `excludeTools` leaves it out",
        });
        Self {
            name,
            state: match status.state {
                ServerState::Ready => "ready",
                ServerState::NeedsLogin => "needs-login",
                ServerState::Disabled => "disabled",
                _ => "failed",
            },
            revision: status.revision.as_deref(),
            error: failure.map(|failure| failure.message.as_str()),
            stderr: failure.map(|failure| failure.stderr.as_str()).filter(|text| !text.is_empty()),
            tools: tools.collect(),
            skipped: skipped.chain(excluded).collect(),
            warnings: &status.warnings,
        }
    }

    /// Formats the entry. Each text from the server stays on one indented line, so that it cannot
    /// imitate the entry of another server.
    fn to_text(&self) -> String {
        let mut text = format!("{}: {}", terminal::one_line(self.name, 200), self.state);
        if let Some(revision) = self.revision {
            write!(text, " (protocol {})", terminal::one_line(revision, 20)).ok();
        }
        let mut lines: Vec<_> = self.error.iter().map(ToString::to_string).collect();
        lines.extend(self.stderr.unwrap_or_default().lines().map(|line| format!("stderr: {line}")));
        if self.state == "needs-login" {
            lines.push(login_advice(self.name));
        }
        for Offered { name, description } in &self.tools {
            lines.push(format!("{name}  {}", terminal::one_line(description, 80)));
        }
        lines.extend(
            self.skipped.iter().map(|tool| format!("skipped {}: {}", tool.name, tool.reason)),
        );
        lines.extend(self.warnings.iter().map(|warning| format!("warning: {warning}")));
        for line in lines {
            write!(text, "\n  {}", terminal::one_line(&line, 2000)).ok();
        }
        text + "\n"
    }
}
