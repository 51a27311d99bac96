use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use lariat_provider_core::Error;
use lariat_provider_http::Settings;
use lariat_provider_http::backend::env_var;
use serde::Serialize;

use crate::error::invalid;

/// The agent program that runs in the sandbox.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum AgentType {
    /// Gemini CLI.
    #[default]
    Gemini,
    /// Codex, which reports neither its tools nor usage.
    Codex,
}

impl FromStr for AgentType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.trim().to_ascii_lowercase().as_str() {
            "gemini" => Ok(Self::Gemini),
            "codex" => Ok(Self::Codex),
            _ => Err(invalid(format!("'{name}' is not a Giselle agent type; use gemini or codex"))),
        }
    }
}

/// Where a Giselle agent API is, and which agent to run there.
#[derive(Clone, Debug, Default)]
pub struct GiselleOptions {
    pub(crate) settings: Settings,
    pub(crate) agent: Agent,
}

/// What every run request says about the agent.
#[derive(Clone, Default)]
pub(crate) struct Agent {
    pub(crate) kind: AgentType,
    pub(crate) snapshot_id: String,
    pub(crate) env: BTreeMap<String, String>,
}

impl GiselleOptions {
    /// The API at `url`, such as `https://studio.giselles.ai/agent-api`.
    pub fn new(url: impl Into<String>) -> Self {
        Self::default().base_url(url)
    }

    /// Options from `GISELLE_AGENT_API_KEY`, `GISELLE_AGENT_BASE_URL`, `GISELLE_AGENT_TYPE` and
    /// `GISELLE_SNAPSHOT_ID`. Without a base URL it is the hosted service.
    pub fn from_env() -> Result<Self, Error> {
        let settings = Settings::from_env(&["GISELLE_AGENT_API_KEY"], &["GISELLE_AGENT_BASE_URL"]);
        let kind = env_var(&["GISELLE_AGENT_TYPE"]).map(|name| name.parse()).transpose();
        let kind = kind.map_err(|cause| invalid(format!("GISELLE_AGENT_TYPE: {cause}")))?;
        Ok(Self::from(settings)
            .agent_type(kind.unwrap_or_default())
            .snapshot_id(env_var(&["GISELLE_SNAPSHOT_ID"]).unwrap_or_default()))
    }

    /// Replaces the API's URL.
    #[must_use]
    pub fn base_url(self, url: impl Into<String>) -> Self {
        self.settings(|settings| settings.base_url(url))
    }

    /// Sets the key, for a deployment that asks for one.
    #[must_use]
    pub fn api_key(self, key: impl Into<String>) -> Self {
        self.settings(|settings| settings.api_key(key))
    }

    /// Changes the HTTP settings. The response and idle timeouts default to 10 minutes.
    #[must_use]
    pub fn settings(mut self, change: impl FnOnce(Settings) -> Settings) -> Self {
        self.settings = change(self.settings);
        self
    }

    /// Sets the agent program, which must be the one in the snapshot. Gemini by default.
    #[must_use]
    pub fn agent_type(mut self, kind: AgentType) -> Self {
        self.agent.kind = kind;
        self
    }

    /// Sets the sandbox snapshot that a new chat starts from. A run needs one.
    #[must_use]
    pub fn snapshot_id(mut self, id: impl Into<String>) -> Self {
        self.agent.snapshot_id = id.into().trim().to_owned();
        self
    }

    /// Sets an environment variable for the agent.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.agent.env.insert(name.into(), value.into());
        self
    }
}

impl From<Settings> for GiselleOptions {
    fn from(settings: Settings) -> Self {
        Self { settings, agent: Agent::default() }
    }
}

// Show only the names in `env`, because the values may be the agent's own keys.
impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent")
            .field("kind", &self.kind)
            .field("snapshot_id", &self.snapshot_id)
            .field("env", &self.env.keys())
            .finish()
    }
}
