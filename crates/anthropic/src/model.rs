use lariat_provider_core::{
    CallOptions, Capabilities, Error, LanguageModel, StreamResponse, async_trait,
};
use lariat_provider_http::Transport;
use lariat_provider_http::adapter::standing_header;
use serde_json::{Map, Value, json};

use crate::decode::Decoder;
use crate::rules::Rules;
use crate::{PROVIDER, request};

const BETA_HEADER: &str = "anthropic-beta";

/// One model behind the Messages API.
#[derive(Clone, Debug)]
pub struct AnthropicModel {
    transport: Transport,
    id: String,
    rules: Rules,
    /// Defaults for the call's `anthropic` provider options.
    options: Map<String, Value>,
}

impl AnthropicModel {
    pub(crate) fn new(transport: Transport, id: String) -> Self {
        Self { transport, rules: Rules::of(&id), id, options: Map::new() }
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
        let given =
            own.map(|(_, value)| &**value).or(standing_header(&self.transport, BETA_HEADER));
        let all = given.map(|given| format!("{given},{betas}")).unwrap_or(betas);
        let mut call = Box::new(call.clone());
        call.headers.push((BETA_HEADER.into(), all));
        call
    }
}

#[async_trait]
impl LanguageModel for AnthropicModel {
    fn provider(&self) -> &str {
        PROVIDER
    }

    fn model_id(&self) -> &str {
        &self.id
    }

    fn capabilities(&self) -> Capabilities {
        self.rules.capabilities()
    }

    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        let built = request::build(&self.id, self.rules, &self.options, call)?;
        let request = self.transport.post("messages", &built.body)?;
        let only_compacts = built.body.only_compacts();
        drop(built.body);
        let with_betas = built.betas.map(|betas| self.with_betas(call, betas));
        let call = with_betas.as_deref().unwrap_or(call);
        let decoder = Decoder::new(call, built.keys, built.prefix, only_compacts);
        request.stream(call, built.warnings, decoder).await
    }
}
