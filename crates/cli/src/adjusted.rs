//! Middleware that keeps some tools from one model of an agent.

use std::sync::Arc;

use lariat_agent_loop::provider_core::{Capabilities, StreamResponse, async_trait};
use lariat_agent_loop::{CallOptions, Error, LanguageModel};

/// A model that is not offered some tools. Giselle warns of each tool that it cannot call, and
/// the user did not ask for the built-in ones. A fallback model is still offered them.
pub(crate) struct WithoutTools {
    pub(crate) model: Arc<dyn LanguageModel>,
    pub(crate) names: Vec<String>,
}

#[async_trait]
impl LanguageModel for WithoutTools {
    fn provider(&self) -> &str {
        self.model.provider()
    }

    fn model_id(&self) -> &str {
        self.model.model_id()
    }

    fn capabilities(&self) -> Capabilities {
        self.model.capabilities()
    }

    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        let mut call = call.clone();
        call.tools.retain(|tool| !self.names.iter().any(|name| name == tool.name()));
        self.model.do_stream(&call).await
    }
}
