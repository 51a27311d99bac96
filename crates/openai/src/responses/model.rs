use lariat_provider_core::{
    CallOptions, Capabilities, Error, LanguageModel, StreamResponse, async_trait,
};
use serde_json::{Map, Value};

use super::decode::Decoder;
use super::request;
use crate::error::advise_omitting;
use crate::target::Target;

/// Fields that a request has without the user asking for them.
const ADDED_FIELDS: &[&str] = &["store", "include", "reasoning.summary"];

/// One model behind the Responses API.
///
/// It asks the service to store nothing, and sends the whole conversation with each call.
/// Encrypted reasoning, item ids and `phase` are kept in the model's messages, and go back for as
/// long as a message is unchanged and the model and host are the same. Otherwise its text and
/// calls go back without them.
#[derive(Clone, Debug)]
pub struct OpenAiResponsesModel {
    provider: String,
    target: Target,
    /// Defaults for the call's provider options.
    options: Map<String, Value>,
}

impl OpenAiResponsesModel {
    pub(crate) fn new(provider: String, target: Target) -> Self {
        Self { provider, target, options: Map::new() }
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
impl LanguageModel for OpenAiResponsesModel {
    fn provider(&self) -> &str {
        &self.provider
    }

    fn model_id(&self) -> &str {
        &self.target.model
    }

    fn capabilities(&self) -> Capabilities {
        self.target.rules.capabilities()
    }

    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        stream(&self.target, &self.options, call).await
    }
}

/// Sends `call`. `defaults` are the model's provider options.
pub(crate) async fn stream(
    target: &Target,
    defaults: &Map<String, Value>,
    call: &CallOptions,
) -> Result<StreamResponse, Error> {
    // The block keeps the body out of the future, of which a server may hold thousands.
    let response = {
        let (body, warnings) = request::build(target, defaults, call)?;
        let mut request = target.transport.post("responses", &body)?;
        if body.approves_a_call() {
            request = request.with_effects();
        }
        let decoder = Decoder::new(target, call, body.output_limit());
        request.stream(call, warnings, decoder)
    };
    response.await.map_err(|error| advise_omitting(error, target.provider, ADDED_FIELDS))
}
