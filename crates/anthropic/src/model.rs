use lariat_provider_core::{
    CallOptions, Capabilities, Error, LanguageModel, StreamResponse, async_trait,
};
use lariat_provider_http::Transport;
use lariat_provider_http::adapter::default_header;
use serde_json::{Map, Value, json};

use crate::decode::Decoder;
use crate::request;
use crate::rules::Rules;

const BETA_HEADER: &str = "anthropic-beta";
const VERTEX_VERSION: &str = "vertex-2023-10-16";

/// How a request says which model it is for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Route {
    /// In the body of `POST messages`.
    Messages,
    /// In the path, as Vertex AI has it.
    Vertex,
}

/// One model behind the Messages API.
#[derive(Clone, Debug)]
pub struct AnthropicModel {
    transport: Transport,
    provider: &'static str,
    route: Route,
    id: String,
    rules: Rules,
    /// Defaults for the call's `anthropic` provider options.
    options: Map<String, Value>,
}

impl AnthropicModel {
    pub(crate) fn new(
        transport: Transport,
        provider: &'static str,
        id: String,
        rules: Rules,
        route: Route,
    ) -> Self {
        Self { transport, provider, route, id, rules, options: Map::new() }
    }

    /// Caches the tools and system text, and the conversation as it grows, for five minutes.
    /// Off by default, because writing to the cache costs more than plain input.
    ///
    /// For an hour, set the option `cache_control` to `{"type":"ephemeral","ttl":"1h"}`.
    #[must_use]
    pub fn prompt_caching(self, on: bool) -> Self {
        self.option("cache_control", on.then(|| json!({ "type": "ephemeral" })))
    }

    /// Sets one of the [provider options](crate#provider-options) for every call. A call's own
    /// settings replace it.
    #[must_use]
    pub fn option(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.options.insert(name.to_owned(), value.into());
        self
    }

    /// `call`, with `betas` added to the header that it or the settings would send.
    fn with_betas(&self, call: &CallOptions, betas: String) -> Box<CallOptions> {
        let own = call.headers.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(BETA_HEADER));
        let given = own.map(|(_, value)| &**value).or(default_header(&self.transport, BETA_HEADER));
        let all = given.map(|given| format!("{given},{betas}")).unwrap_or(betas);
        let mut call = Box::new(call.clone());
        call.headers.push((BETA_HEADER.into(), all));
        call
    }
}

#[async_trait]
impl LanguageModel for AnthropicModel {
    fn provider(&self) -> &str {
        self.provider
    }

    fn model_id(&self) -> &str {
        &self.id
    }

    fn capabilities(&self) -> Capabilities {
        self.rules.capabilities()
    }

    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        let with_betas;
        // The block keeps the body out of the future, of which a server may hold thousands.
        let response = {
            let mut built = request::build(&self.id, self.rules, &self.options, call)?;
            let request = match self.route {
                Route::Messages => self.transport.post("messages", &built.body)?,
                Route::Vertex => {
                    built.body.replace_model_with_version(VERTEX_VERSION);
                    self.transport
                        .post(&format!("models/{}:streamRawPredict", self.id), &built.body)?
                }
            };
            let only_compacts = built.body.only_compacts();
            with_betas = built.betas.map(|betas| self.with_betas(call, betas));
            let call = with_betas.as_deref().unwrap_or(call);
            let decoder = Decoder::new(call, built.keys, built.prefix, only_compacts);
            request.stream(call, built.warnings, decoder)
        };
        response.await
    }
}
