//! Middleware that changes one model of an agent, and leaves its fallbacks as they are.

use std::sync::Arc;

use lariat_agent_loop::provider_core::{Capabilities, StreamResponse, async_trait};
use lariat_agent_loop::{CallOptions, Error, LanguageModel};

pub(crate) struct Adjusted {
    pub(crate) model: Arc<dyn LanguageModel>,
    /// The names of the tools to remove from each request.
    pub(crate) hidden_tools: Vec<String>,
    /// Overrides the context size, for when a request option sets one that the model cannot know.
    pub(crate) context_tokens: Option<u64>,
}

#[async_trait]
impl LanguageModel for Adjusted {
    fn provider(&self) -> &str {
        self.model.provider()
    }

    fn model_id(&self) -> &str {
        self.model.model_id()
    }

    fn capabilities(&self) -> Capabilities {
        let own = self.model.capabilities();
        let context_tokens = self.context_tokens.or(own.context_tokens);
        own.with_context_tokens(context_tokens)
    }

    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        if self.hidden_tools.is_empty() {
            return self.model.do_stream(call).await;
        }
        let mut call = call.clone();
        call.tools.retain(|tool| !self.hidden_tools.iter().any(|name| name == tool.name()));
        self.model.do_stream(&call).await
    }
}
