use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;

use crate::{CallOptions, Error, ErrorKind, Reply, ReplyBuilder, StreamResponse};

/// A language model, as a backend implements it. Callers use [`LanguageModelExt`]. Middleware is a
/// model that wraps a model.
#[async_trait]
pub trait LanguageModel: Send + Sync {
    /// The provider's name, such as `ollama`.
    fn provider(&self) -> &str;

    /// The model's id at that provider.
    fn model_id(&self) -> &str;

    /// Sends one request and streams the answer. It never retries.
    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error>;

    /// Unsupported: every model streams. [`LanguageModelExt::generate`] gives one whole answer.
    async fn do_generate(&self, _call: &CallOptions) -> Result<Reply, Error> {
        let message =
            "do_generate is not supported; use do_stream, or generate for one whole answer";
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// What callers may ask of this model.
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    /// The version of the AI SDK's language model specification that this model follows.
    fn specification_version(&self) -> &'static str {
        "v3"
    }
}

macro_rules! forward {
    ($pointer:ident) => {
        #[async_trait]
        impl<M: LanguageModel + ?Sized> LanguageModel for $pointer<M> {
            fn provider(&self) -> &str {
                (**self).provider()
            }
            fn model_id(&self) -> &str {
                (**self).model_id()
            }
            async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
                (**self).do_stream(call).await
            }
            async fn do_generate(&self, call: &CallOptions) -> Result<Reply, Error> {
                (**self).do_generate(call).await
            }
            fn capabilities(&self) -> Capabilities {
                (**self).capabilities()
            }
            fn specification_version(&self) -> &'static str {
                (**self).specification_version()
            }
        }
    };
}
forward!(Arc);
forward!(Box);

impl fmt::Debug for dyn LanguageModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.provider(), self.model_id())
    }
}

/// How to call any [`LanguageModel`]. A call is a prompt, a message, a conversation or
/// [`CallOptions`].
pub trait LanguageModelExt: LanguageModel {
    /// Sends one request, and gives the answer as it comes.
    fn stream(
        &self,
        call: impl Into<CallOptions>,
    ) -> impl Future<Output = Result<StreamResponse, Error>> + Send {
        let call = call.into();
        async move { self.do_stream(&call).await }
    }

    /// Sends one request, and gives the answer whole.
    fn generate(
        &self,
        call: impl Into<CallOptions>,
    ) -> impl Future<Output = Result<Reply, Error>> + Send {
        let call = call.into();
        async move {
            let mut parts = self.stream(call).await?;
            let mut reply = ReplyBuilder::default();
            while let Some(part) = parts.next().await {
                reply.push(&part?);
            }
            reply.build()
        }
    }
}

impl<M: LanguageModel + ?Sized> LanguageModelExt for M {}

/// The optional features that a model supports. The default is none of them.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Capabilities {
    /// The model's answer is constrained to the schema in [`CallOptions::response_format`].
    pub constrained_json: bool,
    /// The model can call tools in a request that also asks for JSON.
    pub json_with_tools: bool,
    /// The model can be forced to call a tool.
    pub tool_choice: bool,
    /// A request can have side effects, as one to a remote agent does. A request that a crash
    /// interrupted is therefore not sent again.
    pub effects: bool,
    /// The backend holds the conversation itself, so shortening the prompt would save nothing.
    pub keeps_history: bool,
    /// How many tokens a prompt and its answer may hold together, if the backend knows.
    pub context_tokens: Option<u64>,
}

impl Capabilities {
    /// Sets [`constrained_json`](Self::constrained_json).
    #[must_use]
    pub fn with_constrained_json(mut self, can: bool) -> Self {
        self.constrained_json = can;
        self
    }

    /// Sets [`json_with_tools`](Self::json_with_tools).
    #[must_use]
    pub fn with_json_with_tools(mut self, can: bool) -> Self {
        self.json_with_tools = can;
        self
    }

    /// Sets [`tool_choice`](Self::tool_choice).
    #[must_use]
    pub fn with_tool_choice(mut self, can: bool) -> Self {
        self.tool_choice = can;
        self
    }

    /// Sets [`effects`](Self::effects).
    #[must_use]
    pub fn with_effects(mut self, can: bool) -> Self {
        self.effects = can;
        self
    }

    /// Sets [`keeps_history`](Self::keeps_history).
    #[must_use]
    pub fn with_keeps_history(mut self, keeps: bool) -> Self {
        self.keeps_history = keeps;
        self
    }

    /// Sets [`context_tokens`](Self::context_tokens).
    #[must_use]
    pub fn with_context_tokens(mut self, tokens: impl Into<Option<u64>>) -> Self {
        self.context_tokens = tokens.into();
        self
    }
}
