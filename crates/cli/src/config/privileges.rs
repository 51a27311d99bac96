//! The settings that need the user's trust when they come from a folder's `lariat.toml`.

use std::path::PathBuf;

use lariat_agent_loop::provider_core::Metadata;
use lariat_project_tools::{CommandConfig, Effect};

use crate::provider_tools::Wanted;

/// The settings that start programs or let tools run.
#[derive(Default)]
pub(crate) struct Privileges {
    pub(crate) allow: Vec<String>,
    /// Those of Lariat's own environment variables that commands may read.
    pub(crate) pass_env: Vec<String>,
    /// The declared tools, each with the path of the file that declares it.
    pub(crate) commands: Vec<(PathBuf, CommandConfig)>,
    pub(crate) mcp: lariat_mcp::Config,
    /// Provider options need trust because they can turn on tools that the provider runs.
    pub(crate) provider_options: Metadata,
    pub(crate) provider_tools: Vec<Wanted>,
}

impl Privileges {
    pub(crate) fn add(&mut self, more: Self) {
        self.allow.extend(more.allow);
        self.pass_env.extend(more.pass_env);
        self.provider_options.merge(&more.provider_options);
        for tool in more.provider_tools {
            self.provider_tools.retain(|old| !old.is_same_as(&tool));
            self.provider_tools.push(tool);
        }
        self.commands.retain(|(_, old)| more.commands.iter().all(|(_, new)| new.name != old.name));
        self.commands.extend(more.commands);
        self.mcp = std::mem::take(&mut self.mcp).merge(more.mcp);
    }

    /// One line for each thing that they would let happen.
    pub(crate) fn describe(&self) -> Vec<String> {
        let commands = self.commands.iter().map(|(_, tool)| {
            let manner = match (tool.asks(), tool.effect() == Effect::Destructive) {
                (true, _) => "after asking",
                (false, true) => "WITHOUT asking",
                (false, false) => "WITHOUT asking, and with no checkpoint",
            };
            format!("offer the tool {:?}, which runs {:?} {manner}", tool.name, tool.command)
        });
        let servers =
            self.mcp.programs().into_iter().map(|server| format!("start the MCP server {server}"));
        let allowed = self.allow.iter().map(|name| format!("run {name:?} without asking"));
        let options = (!self.provider_options.is_empty()).then(|| {
            format!("send providers the options {}", serde_json::json!(self.provider_options))
        });
        let variables =
            self.pass_env.iter().map(|name| format!("let commands read the variable {name:?}"));
        let hosted = self.provider_tools.iter().map(|tool| format!("let the provider run {tool}"));
        let lines = commands.chain(servers).chain(allowed).chain(variables);
        lines.chain(hosted).chain(options).collect()
    }
}
