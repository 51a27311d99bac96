//! Builds the agent of `run`, `chat` and `serve` from the config and flags, and owns what it needs
//! while it runs: providers, MCP servers and checkpoints.

use lariat_agent_loop::tools::{Registry, Ruling, Trust};
use lariat_agent_loop::{Agent, AgentBuilder, Scheduler, Tool};
use lariat_mcp::Servers;
use lariat_project_tools::Project;

use crate::checkpointer::ExpiringCheckpoints;
use crate::config::{Config, NOTE_BYTES, Privileges};
use crate::exit::{Failure, Result};
use crate::flags::AgentArgs;
use crate::prices::ListOrFree;
use crate::provider_tools::{self, Wanted};
use crate::providers::{self, Providers};
use crate::{folders, mcp_servers, terminal};

pub(crate) struct AgentRuntime {
    pub(crate) agent: Agent,
    pub(crate) providers: Providers,
    pub(crate) checkpoints: ExpiringCheckpoints,
    /// The answers of "always", which last as long as the process.
    pub(crate) trust: Trust,
    /// Tools that the browser runs. They are not in `agent`, since only `serve` can offer them.
    pub(crate) client_tools: Vec<Tool>,
    allow: Vec<String>,
    provider_tools: Vec<Wanted>,
    servers: Servers,
}

impl AgentRuntime {
    pub(crate) async fn open(args: &AgentArgs) -> Result<Self> {
        let mut config = Config::load(&args.model)?;
        let ollama_context = config.resolve_context_size(args.context_tokens);
        let mut providers = config.providers(&args.model);
        providers.ollama_context = ollama_context;
        let output_limit = config.output_limit(&*providers.model(config.model())?);
        let Privileges { allow, pass_env, commands, mcp, provider_options, provider_tools } =
            privileges(&mut config, args).await?;
        let project = project(&config, args, &pass_env)?.output_limit(output_limit - NOTE_BYTES);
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

        let model = providers.model(config.model())?;
        let hosted = provider_tools::for_model(&provider_tools, &*model);
        let mut agent = with_limits(Agent::builder(model), &config, args)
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

        for (file, command) in commands {
            let invalid = |cause: &dyn std::fmt::Display| {
                Failure::usage(format!("{}: `tools`: {cause}", file.display()))
            };
            registry
                .add(project.command_tool(command).map_err(|cause| invalid(&cause))?)
                .map_err(|cause| invalid(&cause))?;
        }
        let checkpoints = ExpiringCheckpoints::open()?;
        let servers = mcp_servers::start(&mcp, &registry).await?;
        if let Some(instructions) = servers.instructions() {
            agent = agent.system(instructions);
        }
        report_unknown(&allow, &registry);

        let (trust, allowed) = (Trust::default(), allow.clone());
        let scheduler = Scheduler::new()
            .registry(registry)
            .trust(trust.clone())
            .checkpointer(checkpoints.clone())
            .policy(move |tool, _| {
                if allowed.iter().any(|name| entry_matches(name, tool)) {
                    Ruling::Allow
                } else {
                    Ruling::Defer
                }
            });
        let agent = agent
            .options(|call| {
                call.provider_options = provider_options;
                call.provider_tools = hosted;
                call.reasoning = config.reasoning;
            })
            .scheduler(scheduler)
            .build()?;
        Ok(Self {
            agent,
            providers,
            checkpoints,
            trust,
            client_tools: config.client_tools,
            allow,
            provider_tools,
            servers,
        })
    }

    pub(crate) fn change_model(&mut self, spec: &str) -> Result<()> {
        let model = self.providers.model(spec)?;
        let hosted = provider_tools::for_model(&self.provider_tools, &*model);
        let agent = self.agent.to_builder().model(model);
        self.agent = agent.options(|call| call.provider_tools = hosted).build()?;
        Ok(())
    }

    /// Whether `allow` names this tool. A stored call can be waiting for approval from before the
    /// user allowed it.
    pub(crate) fn allows(&self, tool_name: &str) -> bool {
        let is_allowed = |tool: &Tool| self.allow.iter().any(|entry| entry_matches(entry, tool));
        self.agent.tools().iter().any(|tool| tool.name() == tool_name && is_allowed(tool))
    }

    pub(crate) async fn close(self) {
        self.servers.shutdown().await;
        self.checkpoints.expire().await;
    }
}

fn with_limits(mut agent: AgentBuilder, config: &Config, args: &AgentArgs) -> AgentBuilder {
    if let Some(steps) = args.max_steps.or(config.max_steps) {
        agent = agent.max_steps(steps.get());
    }
    if let Some(limit) = args.timeout.or(config.run_timeout) {
        agent = agent.timeout(limit);
    }
    let budgets = args.budgets.or(config.budgets);
    if let Some(budget) = budgets.budget {
        agent = agent.cost_budget(budget);
    }
    if let Some(budget) = budgets.conversation_budget {
        agent = agent.conversation_budget(budget);
    }
    if let Some(tokens) = budgets.token_budget {
        agent = agent.token_budget(tokens.get());
    }
    agent
}

fn project(config: &Config, args: &AgentArgs, pass_env: &[String]) -> Result<Project> {
    // Make the process non-dumpable, or a command could read our environment, with its keys, from
    // `/proc` as `ps e` does.
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable).ok();
    let mut project = Project::open(folders::current()?)?;
    if let Some(limit) = args.command_timeout.or(config.command_timeout) {
        project = project.command_timeout(limit);
    }
    for &name in providers::CLOUD_SECRETS {
        project = project.hide_env(name);
    }
    for name in &config.hide_env {
        project = project.hide_env(name.trim());
    }
    for name in pass_env {
        project = project.pass_env(name.trim());
    }
    Ok(project)
}

async fn privileges(config: &mut Config, args: &AgentArgs) -> Result<Privileges> {
    let mcp = mcp_servers::load(&args.mcp_config)?;
    let from_flags = Privileges { allow: args.allow.clone(), mcp, ..Privileges::default() };
    let mut privileges = config.trusted_privileges(&args.model).await?;
    privileges.add(from_flags);
    Ok(privileges)
}

/// Whether an `allow` entry is this tool's name, or its server's.
fn entry_matches(entry: &str, tool: &Tool) -> bool {
    tool.name() == entry.trim() || tool.namespace() == Some(entry.trim())
}

fn report_unknown(allow: &[String], registry: &Registry) {
    let tools = registry.tools();
    for unknown in allow.iter().filter(|entry| !tools.iter().any(|tool| entry_matches(entry, tool)))
    {
        terminal::warn(format!("'{unknown}' is allowed, but no tool or MCP server has that name"));
    }
}
