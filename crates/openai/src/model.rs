use lariat_provider_core::{
    CallOptions, Capabilities, Error, LanguageModel, StreamResponse, async_trait,
};
use lariat_provider_http::Transport;
use serde_json::{Map, Value};

use crate::OpenAi;
use crate::decode::Decoder;
use crate::request::{self, Target};

/// One model behind Chat Completions.
#[derive(Clone, Debug)]
pub struct OpenAiModel {
    transport: Transport,
    path: String,
    target: Target,
    /// Defaults for the call's provider options.
    options: Map<String, Value>,
}

impl OpenAiModel {
    pub(crate) fn new(service: &OpenAi, id: String) -> Self {
        let path = match service.by_deployment {
            true => format!("deployments/{id}/chat/completions"),
            false => "chat/completions".to_owned(),
        };
        let rules = (service.rules)(&id.to_ascii_lowercase());
        let target = Target { provider: service.dialect.name(), model: id, rules };
        Self { transport: service.transport.clone(), path, target, options: Map::new() }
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
        let (body, warnings) = request::build(&self.target, &self.options, call)?;
        let request = self.transport.post(&self.path, &body)?;
        drop(body);
        let decoder = Decoder::new(self.transport.clone(), &self.target, call);
        request.stream(call, warnings, decoder).await
    }
}
