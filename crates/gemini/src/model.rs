use lariat_provider_core::{
    CallOptions, Capabilities, Error, ErrorKind, LanguageModel, StreamResponse, async_trait,
};
use lariat_provider_http::adapter::with_service;
use lariat_provider_http::backend::ToolNames;
use serde_json::{Map, Value};

use crate::decode::Decoder;
use crate::rules::Rules;
use crate::{Gemini, LONG_TIMEOUT, NAMES, VERTEX_ENDING, request};

/// One model of the Gemini API.
#[derive(Clone, Debug)]
pub struct GeminiModel {
    api: Gemini,
    id: String,
    rules: Rules,
    /// Defaults for the call's `google` provider options.
    options: Map<String, Value>,
}

impl GeminiModel {
    pub(crate) fn new(mut api: Gemini, id: &str) -> Self {
        let rules = Rules::of(id, api.transport.address().ends_with(VERTEX_ENDING));
        if rules.thinks_long {
            let service = api.transport.service().clone().timeout(LONG_TIMEOUT);
            api.transport = with_service(&api.transport, service);
        }
        Self { api, id: id.to_owned(), rules, options: Map::new() }
    }

    /// Sets one of the [provider options](crate#provider-options) for every call. A call's own
    /// settings replace it.
    #[must_use]
    pub fn option(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.options.insert(name.to_owned(), value.into());
        self
    }

    fn path(&self) -> Result<String, Error> {
        if self.id.split('/').any(|segment| matches!(segment, "" | "." | "..")) {
            let message =
                format!("{:?} is not a Gemini model id; use one such as gemini-2.5-flash", self.id);
            return Err(Error::new(ErrorKind::InvalidRequest, message));
        }
        let collection = if self.id.contains('/') { "" } else { "models/" };
        Ok(format!("{}{collection}{}:streamGenerateContent", self.api.version, self.id))
    }
}

#[async_trait]
impl LanguageModel for GeminiModel {
    fn provider(&self) -> &str {
        self.api.name
    }

    fn model_id(&self) -> &str {
        &self.id
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
            .with_constrained_json(!self.rules.is_gemma)
            .with_tool_choice(!self.rules.is_gemma)
            .with_json_with_tools(self.rules.is_3_or_later)
            .with_context_tokens(self.rules.context_tokens)
    }

    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        // The block drops the request body before the `await`, which keeps the future small.
        let response = {
            let (body, warnings) = request::build(self.rules, &self.options, call)?;
            let request = self.api.transport.post(&self.path()?, &body)?.query("alt", "sse");
            request.stream(call, warnings, Decoder::new(ToolNames::new(call, NAMES)))
        };
        response.await
    }
}
