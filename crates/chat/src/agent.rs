use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::settings::non_blank;
use crate::{Agent, AgentBuilder, Error, LanguageModel, invalid};

/// An agent that users may choose. It has no model: each request brings one.
#[derive(Clone)]
#[must_use]
pub struct ChatAgent {
    pub(crate) info: AgentInfo,
    /// Each command's instructions, in the order of `info.commands`.
    instructions: Vec<String>,
    configure: Arc<dyn Fn(AgentBuilder) -> AgentBuilder + Send + Sync>,
}

/// What a picker shows of an agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct AgentInfo {
    /// The name in requests.
    pub name: String,
    /// What it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Its slash commands, without the slash.
    pub commands: Vec<String>,
}

impl ChatAgent {
    /// An agent whose instructions, tools and limits `configure` sets, once for each model.
    /// Call [`recommended`](AgentBuilder::recommended) there for compaction and the rest of that set.
    pub fn new(
        name: impl Into<String>,
        configure: impl Fn(AgentBuilder) -> AgentBuilder + Send + Sync + 'static,
    ) -> Self {
        let info = AgentInfo { name: name.into(), description: None, commands: Vec::new() };
        Self { info, instructions: Vec::new(), configure: Arc::new(configure) }
    }

    /// Says what it is for.
    pub fn description(mut self, text: impl Into<String>) -> Self {
        self.info.description = Some(text.into());
        self
    }

    /// Adds a slash command. Its instructions follow the agent's own, for that request only.
    pub fn command(mut self, name: impl AsRef<str>, instructions: impl Into<String>) -> Self {
        self.info.commands.push(without_slash(name.as_ref()).to_owned());
        self.instructions.push(instructions.into());
        self
    }

    pub(crate) fn build(&self, model: Arc<dyn LanguageModel>) -> Result<Agent, Error> {
        (self.configure)(Agent::builder(model).name(&self.info.name)).build()
    }

    pub(crate) fn instructions(&self, command: &str) -> Result<&str, Error> {
        let mut commands = self.info.commands.iter().zip(&self.instructions);
        commands
            .find(|(name, _)| name.eq_ignore_ascii_case(command))
            .map(|(_, instructions)| instructions.as_str())
            .ok_or_else(|| {
                let AgentInfo { name, commands, .. } = &self.info;
                let known = match commands.as_slice() {
                    [] => "none".to_owned(),
                    all => format!("/{}", all.join(", /")),
                };
                invalid(format!("Unknown command: /{command} (the agent {name} has {known})"))
            })
    }
}

impl fmt::Debug for ChatAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChatAgent").field("info", &self.info).finish_non_exhaustive()
    }
}

/// Who answers: an agent, a provider and, if the user chose them, a model and a slash command.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Choice {
    pub(crate) agent: String,
    pub(crate) provider: String,
    pub(crate) model: Option<String>,
    pub(crate) command: Option<String>,
}

impl Choice {
    /// The agent on the provider's default model. Letter case does not matter in either name.
    pub fn new(agent: impl Into<String>, provider: impl Into<String>) -> Self {
        Self { agent: agent.into(), provider: provider.into(), model: None, command: None }
    }

    /// Chooses the model. A blank id means the default.
    pub fn model(mut self, id: impl AsRef<str>) -> Self {
        self.model = non_blank(id.as_ref());
        self
    }

    /// Chooses a slash command, with or without its slash. A blank name means none.
    pub fn command(mut self, name: impl AsRef<str>) -> Self {
        self.command = non_blank(without_slash(name.as_ref()));
        self
    }
}

fn without_slash(command: &str) -> &str {
    command.trim().trim_start_matches('/')
}
