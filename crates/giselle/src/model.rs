use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use lariat_provider_core::{
    CallOptions, Capabilities, Error, LanguageModel, StreamPart, StreamResponse, async_trait,
};
use lariat_provider_http::Transport;

use crate::agent_tools::AgentTools;
use crate::decode::Decoder;
use crate::options::Agent;
use crate::{GiselleArtifact, MODEL_ID, PROVIDER, request, session};

/// A Giselle agent. It keeps no state, so one value can serve any number of chats.
#[derive(Clone, Debug)]
pub struct GiselleModel {
    pub(crate) transport: Transport,
    /// A transport on the same connection pool, whose errors say that the request may have had
    /// effects.
    pub(crate) runs: Transport,
    pub(crate) agent: Arc<Agent>,
}

impl GiselleModel {
    /// The bytes of an artifact, up to the settings' size limit for one event.
    pub async fn download(&self, artifact: &GiselleArtifact) -> Result<Vec<u8>, Error> {
        // Build the URL here and ignore `artifact.url`, so that a stored conversation cannot choose
        // where the API key is sent.
        let request = self.transport.get("files").query("chat_id", &artifact.session_id);
        request.query("path", &artifact.path).send().await?.bytes().await
    }
}

#[async_trait]
impl LanguageModel for GiselleModel {
    fn provider(&self) -> &str {
        PROVIDER
    }

    fn model_id(&self) -> &str {
        MODEL_ID
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::default().with_effects(true).with_keeps_history(true)
    }

    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        let mut warnings = Vec::new();
        let turn = session::next_turn(call, &mut warnings)?;
        let request =
            self.runs.post("run", &request::build(&self.agent, call, &turn, &mut warnings)?)?;
        let paused = turn.answer.map(|_| AgentTools::resumed(&call.prompt));
        let ids = turn.session.metadata();
        let decoder = Decoder::new(self.transport.address(), turn.session, paused);
        let mut response = request.stream(call, warnings, decoder).await?;
        // Put the session ids on the start of each text block too. If the stream is stopped in the
        // middle of a block, the partial text is kept and must still identify its chat.
        let add_session_ids = move |mut part| {
            if let StreamPart::TextStart { provider_metadata, .. } = &mut part {
                *provider_metadata = ids.clone();
            }
            part
        };
        response.stream = response.stream.map_ok(add_session_ids).boxed();
        Ok(response)
    }
}
