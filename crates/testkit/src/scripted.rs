use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::{StreamExt, stream};
use lariat_provider_core::{
    CallOptions, Capabilities, Error, ErrorKind, Finish, FinishReason, LanguageModel, PartWriter,
    RawToolCall, StreamResponse, Usage, async_trait,
};
use serde_json::Value;

use crate::lock;

/// One answer of a [`ScriptedModel`]. By default it finishes with `stop`.
#[derive(Clone, Default)]
pub struct Script {
    actions: Vec<Action>,
    reason: Option<FinishReason>,
    usage: Usage,
}

#[derive(Clone)]
enum Action {
    Write(Arc<dyn Fn(&mut PartWriter) + Send + Sync>),
    Wait(Duration),
    Fail(Error),
}

impl Script {
    /// An empty answer.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes a text delta.
    #[must_use]
    pub fn text(self, delta: impl Into<String>) -> Self {
        let delta = delta.into();
        self.write(move |out| out.text(&delta))
    }

    /// Calls a tool.
    #[must_use]
    pub fn call(self, name: impl Into<String>, input: Value) -> Self {
        let call = RawToolCall::new("", name, input.to_string());
        self.write(move |out| drop(out.tool_call(call.clone())))
    }

    /// Writes any parts.
    #[must_use]
    pub fn write(self, write: impl Fn(&mut PartWriter) + Send + Sync + 'static) -> Self {
        self.then(Action::Write(Arc::new(write)))
    }

    /// Waits, on tokio's clock.
    #[must_use]
    pub fn wait(self, time: Duration) -> Self {
        self.then(Action::Wait(time))
    }

    /// Waits for ever, as a stalled provider does.
    #[must_use]
    pub fn hang(self) -> Self {
        self.wait(Duration::MAX)
    }

    /// Fails with `error`. As a script's first action it fails the request. After any other action
    /// it fails the stream.
    #[must_use]
    pub fn fail(self, error: Error) -> Self {
        self.then(Action::Fail(error))
    }

    /// Sets the finish reason.
    #[must_use]
    pub fn finish(mut self, reason: impl Into<FinishReason>) -> Self {
        self.reason = Some(reason.into());
        self
    }

    /// Sets the tokens that the finish reports.
    #[must_use]
    pub fn usage(mut self, input: u64, output: u64) -> Self {
        self.usage = Usage::new(input, output);
        self
    }

    fn then(mut self, action: Action) -> Self {
        self.actions.push(action);
        self
    }

    fn play(self) -> Result<StreamResponse, Error> {
        if let Some(Action::Fail(error)) = self.actions.first() {
            return Err(error.clone());
        }
        let (reason, usage) = (self.reason.clone().unwrap_or(Finish::Stop.into()), self.usage);
        let script = self.write(move |out| out.finish(reason.clone(), usage));
        let paced = stream::iter(script.actions).then(|action| async {
            if let Action::Wait(time) = action {
                tokio::time::sleep(time).await;
            }
            action
        });
        Ok(PartWriter::new(Vec::new()).into_streaming_response(paced, |action, out| {
            match action {
                Action::Write(write) => write(out),
                Action::Wait(_) => {}
                Action::Fail(error) => return Err(error),
            }
            Ok(())
        }))
    }
}

impl fmt::Debug for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Script of {} actions", self.actions.len())
    }
}

/// A model that answers from [`Script`]s. Clones share the scripts and the record of calls.
#[derive(Clone)]
pub struct ScriptedModel {
    id: String,
    capabilities: Capabilities,
    answer: Arc<dyn Fn(&CallOptions) -> Script + Send + Sync>,
    calls: Arc<Mutex<Vec<CallOptions>>>,
}

impl ScriptedModel {
    /// Gives these answers in order. A call after the last one fails.
    pub fn new(scripts: impl IntoIterator<Item = Script>) -> Self {
        let scripts = Mutex::new(scripts.into_iter().collect::<VecDeque<_>>());
        Self::from_fn(move |_| {
            let exhausted = || {
                Error::new(
                    ErrorKind::InvalidRequest,
                    "the scripted model has no answer left; add a script",
                )
            };
            lock(&scripts).pop_front().unwrap_or_else(|| Script::new().fail(exhausted()))
        })
    }

    /// Works out each answer from its call.
    pub fn from_fn(answer: impl Fn(&CallOptions) -> Script + Send + Sync + 'static) -> Self {
        Self {
            id: "model".to_owned(),
            capabilities: Capabilities::default(),
            answer: Arc::new(answer),
            calls: Arc::default(),
        }
    }

    /// Sets the model id, which is `model` by default. The provider is `scripted`.
    #[must_use]
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        self.id = id.into();
        self
    }

    /// Sets what the model claims that it can do.
    #[must_use]
    pub fn with_capabilities(mut self, capabilities: Capabilities) -> Self {
        self.capabilities = capabilities;
        self
    }

    /// The calls so far, oldest first.
    pub fn calls(&self) -> Vec<CallOptions> {
        lock(&self.calls).clone()
    }
}

#[async_trait]
impl LanguageModel for ScriptedModel {
    fn provider(&self) -> &str {
        "scripted"
    }

    fn model_id(&self) -> &str {
        &self.id
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities.clone()
    }

    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        lock(&self.calls).push(call.clone());
        (self.answer)(call).play()
    }
}

impl fmt::Debug for ScriptedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "scripted:{}", self.id)
    }
}
