use lariat_provider_core::{
    CallOptions, Capabilities, Error, LanguageModel, StreamResponse, async_trait,
};
use serde_json::{Map, Value};

use crate::target::Target;
use crate::{chat, responses, routing};

/// One model behind Chat Completions. [`OpenAi::model`](crate::OpenAi::model) says which of its
/// calls go to Responses instead.
#[derive(Clone, Debug)]
pub struct OpenAiModel {
    target: Target,
    path: String,
    /// The same model on Responses, if calls may be routed there.
    responses: Option<Target>,
    /// Defaults for the call's provider options.
    options: Map<String, Value>,
}

impl OpenAiModel {
    pub(crate) fn new(target: Target, path: String, responses: Option<Target>) -> Self {
        Self { target, path, responses, options: Map::new() }
    }

    /// Sets one of the [provider options](crate#provider-options) for every call. A call's own
    /// settings replace it.
    #[must_use]
    pub fn option(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.options.insert(name.to_owned(), value.into());
        self
    }
}

#[async_trait]
impl LanguageModel for OpenAiModel {
    fn provider(&self) -> &str {
        self.target.provider
    }

    fn model_id(&self) -> &str {
        &self.target.model
    }

    fn capabilities(&self) -> Capabilities {
        self.target.rules.capabilities()
    }

    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        match &self.responses {
            Some(target) if routing::needs_responses(target, &self.options, call) => {
                responses::stream(target, &self.options, call).await
            }
            _ => chat::stream(&self.target, &self.path, &self.options, call).await,
        }
    }
}
