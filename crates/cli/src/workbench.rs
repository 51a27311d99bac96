//! The agent of `run`, `chat` and `serve`, with everything that it needs running.

use lariat_agent_loop::tools::{Registry, Ruling, Trust};
use lariat_agent_loop::{Agent, AgentBuilder, Scheduler, Tool};
use lariat_mcp::Servers;
use lariat_project_tools::Project;

use crate::checkpointer::Expiring;
use crate::config::{Config, NOTE_BYTES, Powers};
use crate::exit::{Failure, Result};
use crate::flags::AgentArgs;
use crate::prices::ListOrFree;
use crate::provider_tools::{self, Wanted};
use crate::providers::Providers;
use crate::{folders, mcp_servers, terminal};

pub(crate) struct Workbench {
    pub(crate) agent: Agent,
    pub(crate) providers: Providers,
    pub(crate) checkpoints: Expiring,
    /// The answers of "always", which last as long as the process.
    pub(crate) trust: Trust,
    /// The agent lacks these, since only the clients of `serve` can run them.
    pub(crate) client_tools: Vec<Tool>,
    allow: Vec<String>,
    provider_tools: Vec<Wanted>,
    servers: Servers,
}

impl Workbench {
    pub(crate) async fn open(args: &AgentArgs) -> Result<Self> {
        let mut config = Config::load(&args.model)?;
        let ollama_context = config.settle_context(args.context_tokens);
        let mut providers = config.providers(&args.model);
        providers.ollama_context = ollama_context;
        let output_limit = config.output_limit(&*providers.model(config.model())?);
        let Powers { allow, pass_env, commands, mcp, provider_options, provider_tools } =
            powers(&mut config, args).await?;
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
        let mut agent = limited(Agent::builder(model), &config, args)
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
            let wrong = |cause: &dyn std::fmt::Display| {
                Failure::usage(format!("{}: `tools`: {cause}", file.display()))
            };
            registry
                .add(project.command_tool(command).map_err(|cause| wrong(&cause))?)
                .map_err(|cause| wrong(&cause))?;
        }
        let checkpoints = Expiring::open()?;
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
                if allowed.iter().any(|name| names(name, tool)) {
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

    /// Whether `allow` names this tool. A stored call may have asked before it did.
    pub(crate) fn allows(&self, tool_name: &str) -> bool {
        let is_allowed = |tool: &Tool| self.allow.iter().any(|entry| names(entry, tool));
        self.agent.tools().iter().any(|tool| tool.name() == tool_name && is_allowed(tool))
    }

    pub(crate) async fn close(self) {
        self.servers.shutdown().await;
        self.checkpoints.expire().await;
    }
}

fn limited(mut agent: AgentBuilder, config: &Config, args: &AgentArgs) -> AgentBuilder {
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
    // Otherwise a command could read our variables from `/proc`, as `ps e` does.
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable).ok();
    let mut project = Project::open(folders::current()?)?;
    if let Some(limit) = args.command_timeout.or(config.command_timeout) {
        project = project.command_timeout(limit);
    }
    for name in &config.hide_env {
        project = project.hide_env(name.trim());
    }
    for name in pass_env {
        project = project.pass_env(name.trim());
    }
    Ok(project)
}

async fn powers(config: &mut Config, args: &AgentArgs) -> Result<Powers> {
    let mcp = mcp_servers::load(&args.mcp_config)?;
    let from_flags = Powers { allow: args.allow.clone(), mcp, ..Powers::default() };
    let mut powers = config.trusted_powers(&args.model).await?;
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
