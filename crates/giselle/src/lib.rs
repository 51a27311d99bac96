//! A [Giselle](https://github.com/giselles-ai/agent-container) agent, which runs in a remote
//! sandbox, as a Lariat model.
//!
//! ```no_run
//! use lariat_giselle::{GiselleArtifact, GiselleOptions, LanguageModelExt, giselle};
//!
//! # async fn example() -> Result<(), lariat_giselle::Error> {
//! let options = GiselleOptions::new("http://127.0.0.1:3000/agent-api").snapshot_id("snap_1");
//! let model = giselle(options)?;
//! let reply = model.generate("Write a report.").await?;
//! println!("{}", reply.text());
//! for artifact in GiselleArtifact::all_in(&reply.message) {
//!     println!("{}: {} bytes", artifact.label, model.download(&artifact).await?.len());
//! }
//! # Ok(()) }
//! ```
//!
//! The server keeps the conversation, so only the newest user message is sent. The session id is
//! the response's id, and is sent back automatically once the reply is appended to the prompt. To
//! continue a chat by id, set `sessionId` under `giselle` in [`CallOptions::provider_options`]. The
//! same option on a user message sets the id to use until the agent has answered, so that a first
//! turn that is stopped before any text does not lose its chat.
//!
//! The agent runs its own tools, and pauses for the two in [`form`]. Any failure of a run
//! that may have reached it [may have effects](Error::may_have_effects), so the agent loop
//! neither retries it nor falls back.
//!
//! The metadata of `finish`, under `giselle`:
//!
//! | Key | Value |
//! |---|---|
//! | `sessionId` | The chat |
//! | `agentSessionId` | The agent program's own id for it |
//! | `snapshotId` | The sandbox as the run left it |
//! | `artifacts` | See [`GiselleArtifact::all_in`] |
//! | `warnings` | What the agent warned of, such as a loop |
//! | `startedOver` | `true` if the chat had expired, so the agent answered without its history |

mod agent_tools;
mod artifact;
mod decode;
mod error;
pub mod form;
mod model;
mod options;
mod outcome;
mod request;
mod session;
mod wire;

use std::sync::Arc;
use std::time::Duration;

pub use artifact::GiselleArtifact;
pub use lariat_provider_core::{
    self as provider_core, CallOptions, Error, ErrorKind, LanguageModel, LanguageModelExt, Message,
    Provider, Source, StreamPart, ToolSpec,
};
use lariat_provider_core::{ModelInfo, async_trait};
pub use lariat_provider_http::Settings;
use lariat_provider_http::adapter::with_service;
use lariat_provider_http::{Service, Transport};
pub use model::GiselleModel;
pub use options::{AgentType, GiselleOptions};

const PROVIDER: &str = "giselle";
const MODEL_ID: &str = "giselle-agent";

const SERVICE: Service = Service::new("Giselle", "https://studio.giselles.ai/agent-api")
    .key_var("GISELLE_AGENT_API_KEY")
    // The server sends no keep-alive lines, so it is silent while a long command runs.
    .timeout(Duration::from_secs(600))
    .unreachable_advice("check the base URL (GISELLE_AGENT_BASE_URL) and the network")
    .read_error(error::read);
/// The service for `/run`, the only route with side effects.
const RUN: Service = SERVICE.effects(true).read_error(error::read_run);

/// The agent that `options` describe: provider `giselle`, model id `giselle-agent`.
pub fn giselle(options: GiselleOptions) -> Result<GiselleModel, Error> {
    Ok(Giselle::new(options)?.model())
}

/// A Giselle agent API as a [`Provider`] of one model. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Giselle(GiselleModel);

impl Giselle {
    /// The API that `options` describe.
    pub fn new(options: GiselleOptions) -> Result<Self, Error> {
        let transport = Transport::new(SERVICE, options.settings)?;
        let runs = with_service(&transport, RUN);
        Ok(Self(GiselleModel { transport, runs, agent: Arc::new(options.agent) }))
    }

    /// The API of [`GiselleOptions::from_env`].
    pub fn from_env() -> Result<Self, Error> {
        Self::new(GiselleOptions::from_env()?)
    }

    /// The agent.
    pub fn model(&self) -> GiselleModel {
        self.0.clone()
    }
}

#[async_trait]
impl Provider for Giselle {
    fn name(&self) -> &str {
        PROVIDER
    }

    fn language_model(&self, id: &str) -> Result<Arc<dyn LanguageModel>, Error> {
        if !id.trim().eq_ignore_ascii_case(MODEL_ID) {
            let message = format!(
                "Giselle has no model '{id}'; use {PROVIDER}:{MODEL_ID}, and choose the agent with GISELLE_AGENT_TYPE"
            );
            return Err(Error::new(ErrorKind::ModelNotFound, message));
        }
        Ok(Arc::new(self.model()))
    }

    async fn list_models(&self) -> Result<Vec<ModelInfo>, Error> {
        Ok(vec![ModelInfo::new(MODEL_ID)])
    }

    async fn check(&self) -> Result<(), Error> {
        let request = self.0.transport.post("auth", &serde_json::Map::new())?;
        match request.json::<wire::Authorized>().await?.ok {
            true => Ok(()),
            false => Err(Error::new(
                ErrorKind::Auth,
                "Giselle did not accept the key; check the API key (GISELLE_AGENT_API_KEY)",
            )),
        }
    }
}
