//! The agent of `run`, `chat` and `serve`, with everything that it needs running.

use lariat_agent_loop::tools::{Registry, Ruling, Trust};
use lariat_agent_loop::{Agent, Scheduler, Tool};
use lariat_mcp::Servers;
use lariat_project_tools::{Checkpoints, Project};

use crate::args::AgentArgs;
use crate::commands::{checkpoints, mcp};
use crate::config::{Config, NOTE_BYTES, Powers};
use crate::exit::{Failure, Result};
use crate::prices::ListOrFree;
use crate::providers::Providers;
use crate::{folders, terminal};

pub(crate) struct Workbench {
    pub(crate) agent: Agent,
    pub(crate) providers: Providers,
    pub(crate) checkpoints: Checkpoints,
    /// The answers of "always", which last as long as the process.
    pub(crate) trust: Trust,
    /// The agent lacks these, since only the clients of `serve` can run them.
    pub(crate) client_tools: Vec<Tool>,
    servers: Servers,
}

impl Workbench {
    pub(crate) async fn open(args: &AgentArgs) -> Result<Self> {
        let mut config = Config::load(&args.model)?;
        let mut providers = config.providers(&args.model);
        providers.ollama_context = config.settle_context(args.context_tokens);
        let output_limit = config.output_limit(&*providers.model(config.model())?);
        let Powers { allow, pass_env, commands, mcp, provider_options } =
            powers(&mut config, args).await?;
        let project = project(&config, &pass_env)?.output_limit(output_limit - NOTE_BYTES);
        let registry = Registry::new();
        for tool in project
            .reading_tools()
            .into_iter()
            .chain(project.editing_tools())
            .chain([project.shell_tool()])
        {
            providers.built_in_tools.push(tool.name().to_owned());
            registry.add(tool)?;
        }

        let mut agent = Agent::builder(providers.model(config.model())?)
            .name("lariat")
            .recommended()
            .tool_output_limit(output_limit)
            .prices(ListOrFree);
        if let Some(tokens) = config.context_tokens {
            agent = agent.context_tokens(tokens);
        }
        let fallbacks =
            config.fallback.as_ref().filter(|_| args.fallback.is_empty()).unwrap_or(&args.fallback);
        for fallback in fallbacks {
            agent = agent.fallback(providers.model(fallback)?);
        }
        if let Some(system) = &config.system {
            agent = agent.system(system);
        }
        if let Some(steps) = args.max_steps.or(config.max_steps) {
            agent = agent.max_steps(steps.get());
        }

        for (file, command) in commands {
            let wrong = |cause: &dyn std::fmt::Display| {
                Failure::usage(format!("{}: `tools`: {cause}", file.display()))
            };
            registry
                .add(project.command_tool(command).map_err(|cause| wrong(&cause))?)
                .map_err(|cause| wrong(&cause))?;
        }
        let checkpoints = checkpoints::open()?;
        let servers = mcp::start(&mcp, &registry).await?;
        if let Some(instructions) = servers.instructions() {
            agent = agent.system(instructions);
        }
        report_unknown(&allow, &registry);

        let trust = Trust::default();
        let scheduler = Scheduler::new()
            .registry(registry)
            .trust(trust.clone())
            .checkpointer(checkpoints.clone())
            .policy(move |tool, _| {
                if allow.iter().any(|name| names(name, tool)) {
                    Ruling::Allow
                } else {
                    Ruling::Defer
                }
            });
        let agent = agent
            .options(|call| call.provider_options = provider_options)
            .scheduler(scheduler)
            .build()?;
        Ok(Self {
            agent,
            providers,
            checkpoints,
            trust,
            client_tools: config.client_tools,
            servers,
        })
    }

    pub(crate) async fn close(self) {
        self.servers.shutdown().await;
        if !self.agent.scheduler().stats().is_empty() {
            checkpoints::expire(&self.checkpoints).await;
        }
    }
}

fn project(config: &Config, pass_env: &[String]) -> Result<Project> {
    // Otherwise a command could read our variables from `/proc`, as `ps e` does.
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable).ok();
    let mut project = Project::open(folders::current()?)?;
    for name in &config.hide_env {
        project = project.hide_env(name.trim());
    }
    for name in pass_env {
        project = project.pass_env(name.trim());
    }
    Ok(project)
}

async fn powers(config: &mut Config, args: &AgentArgs) -> Result<Powers> {
    let mcp = mcp::load(&args.mcp_config)?;
    let from_flags = Powers { allow: args.allow.clone(), mcp, ..Powers::default() };
    let mut powers = config.trusted_powers().await?;
    powers.add(from_flags);
    Ok(powers)
}

/// Whether an `allow` entry is this tool's name, or its server's.
fn names(entry: &str, tool: &Tool) -> bool {
    tool.name() == entry.trim() || tool.namespace() == Some(entry.trim())
}

fn report_unknown(allow: &[String], registry: &Registry) {
    let tools = registry.tools();
    for unknown in allow.iter().filter(|entry| !tools.iter().any(|tool| names(entry, tool))) {
        terminal::warn(format!("'{unknown}' is allowed, but no tool or MCP server has that name"));
    }
}
