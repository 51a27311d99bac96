use lariat_provider_core::{
    CallOptions, Capabilities, Error, ErrorKind, LanguageModel, StreamResponse, Warning,
    async_trait,
};
use lariat_provider_http::Transport;
use serde_json::{Map, Value, json};

use crate::decode::Decoder;
use crate::rules::Rules;
use crate::{PROVIDER, request, wire};

/// One model on an Ollama server.
#[derive(Clone, Debug)]
pub struct OllamaModel {
    transport: Transport,
    id: String,
    rules: Rules,
    /// Defaults for the call's `ollama` provider options.
    options: Map<String, Value>,
}

impl OllamaModel {
    pub(crate) fn new(transport: Transport, id: String) -> Self {
        Self { rules: Rules::of(&id, &transport.address()), transport, id, options: Map::new() }
    }

    /// The size of the context, in tokens. The server's default is often only 4096.
    /// A change makes it load the model again.
    #[must_use]
    pub fn num_ctx(self, tokens: u32) -> Self {
        self.option("num_ctx", tokens)
    }

    /// Lets the server drop old messages when the context is full, which it does without notice.
    #[must_use]
    pub fn truncate(self, allowed: bool) -> Self {
        self.option("truncate", allowed)
    }

    /// Sets one of the [provider options](crate) for every call. A call's own settings
    /// replace it.
    #[must_use]
    pub fn option(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.options.insert(name.to_owned(), value.into());
        self
    }

    /// Whether the server says that this model has no vision. Ollama ignores images for such a
    /// model without an error, so the backend asks first in order to warn.
    async fn lacks_vision(&self, call: &CallOptions) -> Result<bool, Error> {
        let mut request = self.transport.post("api/show", &json!({ "model": self.id }))?;
        for (name, value) in &call.headers {
            request = request.header(name, value)?;
        }
        match request.json::<wire::ShowResponse>().await {
            // An old server lists no capabilities.
            Ok(shown) => {
                Ok(shown.capabilities.is_some_and(|can| !can.iter().any(|c| c == "vision")))
            }
            // After a timeout the chat request would only wait as long again. Other errors are
            // ignored here, since the chat request reports them if they matter.
            Err(error) if error.kind() == ErrorKind::Timeout => Err(error),
            Err(_) => Ok(false),
        }
    }
}

#[async_trait]
impl LanguageModel for OllamaModel {
    fn provider(&self) -> &str {
        PROVIDER
    }

    fn model_id(&self) -> &str {
        &self.id
    }

    fn capabilities(&self) -> Capabilities {
        // Without `num_ctx` the size is the server's choice, as it always is in the cloud.
        let num_ctx = self.options.get("num_ctx").and_then(Value::as_u64);
        Capabilities::default()
            .with_constrained_json(!self.rules.is_cloud)
            .with_context_tokens(num_ctx.filter(|tokens| *tokens > 0 && !self.rules.is_cloud))
    }

    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        let (body, mut warnings) = request::build(&self.id, self.rules, &self.options, call)?;
        if body.has_images() && Box::pin(self.lacks_vision(call)).await? {
            warnings.push(Warning::unsupported(
                "images",
                format!("{} has no vision, so it does not see them", self.id),
            ));
        }
        if call.response_format.is_some() && self.rules.is_cloud {
            warnings
                .push(Warning::unsupported("responseFormat", "Ollama's cloud does not enforce it"));
        }
        let request = self.transport.post("api/chat", &body)?;
        drop(body);
        request.stream(call, warnings, Decoder::default()).await
    }
}
