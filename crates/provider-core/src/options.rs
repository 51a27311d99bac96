use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::{
    Message, Metadata, PropertyOrder, ProviderTool, ToolChoice, ToolSpec, Values, Warning,
};

/// Everything about one call to a model. Cloning it does not copy the messages or the tools.
///
/// ```
/// # use lariat_provider_core::CallOptions;
/// let mut call = CallOptions::new("Name a colour.");
/// call.temperature = Some(0.0);
/// ```
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct CallOptions {
    /// The conversation, oldest first.
    pub prompt: Vec<Message>,
    /// The most tokens to write.
    pub max_output_tokens: Option<u32>,
    /// How random the sampling is.
    pub temperature: Option<f64>,
    /// Nucleus sampling.
    pub top_p: Option<f64>,
    /// Sample from only this many tokens.
    pub top_k: Option<u32>,
    /// Discourages tokens that have appeared.
    pub presence_penalty: Option<f64>,
    /// Discourages tokens by how often they have appeared.
    pub frequency_penalty: Option<f64>,
    /// Texts that end the answer.
    pub stop_sequences: Vec<String>,
    /// Makes sampling repeatable.
    pub seed: Option<i64>,
    /// Asks for JSON in place of free text.
    pub response_format: Option<JsonFormat>,
    /// Functions that the model may call.
    pub tools: Vec<ToolSpec>,
    /// Tools that the provider runs itself.
    pub provider_tools: Vec<ProviderTool>,
    /// Whether the model may, must or must not call tools.
    pub tool_choice: ToolChoice,
    /// How hard to think. `None` leaves it to the model.
    pub reasoning: Option<Reasoning>,
    /// More HTTP headers, for this call only.
    pub headers: Vec<(String, String)>,
    /// Also yield each wire event as a `raw` part.
    pub include_raw_chunks: bool,
    /// Keep the body that was sent, in [`StreamResponse::request_body`](crate::StreamResponse).
    pub include_request_body: bool,
    /// Options for particular providers.
    pub provider_options: Metadata,
    /// The caller's own values, for middleware to read. They are never sent.
    pub values: Values,
}

impl CallOptions {
    /// A call with one user message.
    pub fn new(prompt: impl Into<String>) -> Self {
        prompt.into().into()
    }

    /// A call with a whole conversation.
    pub fn from_messages(prompt: impl IntoIterator<Item = Message>) -> Self {
        Vec::from_iter(prompt).into()
    }

    /// Returns a warning for each setting that the call uses and `handled` does not list. A backend
    /// that calls this also warns about settings that later releases add.
    pub fn warnings_except(&self, handled: &[Setting]) -> Vec<Warning> {
        self.settings_in_use()
            .filter(|(setting, _)| !handled.contains(setting))
            .map(|(_, name)| Warning::Unsupported { feature: name.to_owned(), details: None })
            .collect()
    }

    fn settings_in_use(&self) -> impl Iterator<Item = (Setting, &'static str)> {
        use Setting as S;
        [
            (S::MaxOutputTokens, "maxOutputTokens", self.max_output_tokens.is_some()),
            (S::Temperature, "temperature", self.temperature.is_some()),
            (S::TopP, "topP", self.top_p.is_some()),
            (S::TopK, "topK", self.top_k.is_some()),
            (S::PresencePenalty, "presencePenalty", self.presence_penalty.is_some()),
            (S::FrequencyPenalty, "frequencyPenalty", self.frequency_penalty.is_some()),
            (S::StopSequences, "stopSequences", !self.stop_sequences.is_empty()),
            (S::Seed, "seed", self.seed.is_some()),
            (S::ResponseFormat, "responseFormat", self.response_format.is_some()),
            (S::Tools, "tools", !self.tools.is_empty()),
            (S::ProviderTools, "providerTools", !self.provider_tools.is_empty()),
            (S::ToolChoice, "toolChoice", self.tool_choice != ToolChoice::Auto),
            (S::Reasoning, "reasoning", self.reasoning.is_some()),
            (S::Headers, "headers", !self.headers.is_empty()),
            (S::IncludeRawChunks, "includeRawChunks", self.include_raw_chunks),
            (S::IncludeRequestBody, "includeRequestBody", self.include_request_body),
        ]
        .into_iter()
        .filter_map(|(setting, name, used)| used.then_some((setting, name)))
    }
}

impl From<Vec<Message>> for CallOptions {
    fn from(prompt: Vec<Message>) -> Self {
        Self { prompt, ..Self::default() }
    }
}

impl From<Message> for CallOptions {
    fn from(message: Message) -> Self {
        vec![message].into()
    }
}

impl From<String> for CallOptions {
    fn from(prompt: String) -> Self {
        Message::user(prompt).into()
    }
}

impl From<&str> for CallOptions {
    fn from(prompt: &str) -> Self {
        Message::user(prompt).into()
    }
}

impl From<&String> for CallOptions {
    fn from(prompt: &String) -> Self {
        prompt.as_str().into()
    }
}

impl From<&Self> for CallOptions {
    fn from(call: &Self) -> Self {
        call.clone()
    }
}

// Headers can hold API keys, so only the names of the settings are shown.
impl fmt::Debug for CallOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings: Vec<_> = self.settings_in_use().map(|(_, name)| name).collect();
        f.debug_struct("CallOptions")
            .field("prompt", &self.prompt)
            .field("settings", &settings)
            .finish_non_exhaustive()
    }
}

/// Names a field of [`CallOptions`], for [`CallOptions::warnings_except`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant is the field of the same name")]
pub enum Setting {
    MaxOutputTokens,
    Temperature,
    TopP,
    TopK,
    PresencePenalty,
    FrequencyPenalty,
    StopSequences,
    Seed,
    ResponseFormat,
    Tools,
    ProviderTools,
    ToolChoice,
    Reasoning,
    Headers,
    IncludeRawChunks,
    IncludeRequestBody,
}

/// A request for JSON output.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct JsonFormat {
    /// The JSON Schema that the answer follows. `None` is any JSON.
    pub schema: Option<Arc<Value>>,
    /// A name for the output, which some providers show the model.
    pub name: Option<String>,
    /// The order in which the model should see the schema's properties.
    pub property_order: PropertyOrder,
}

impl JsonFormat {
    /// JSON that follows `schema`.
    pub fn new(schema: Value) -> Self {
        Self { schema: Some(Arc::new(schema)), ..Self::default() }
    }

    /// Sets [`property_order`](Self::property_order).
    #[must_use]
    pub fn with_property_order(mut self, order: PropertyOrder) -> Self {
        self.property_order = order;
        self
    }
}

/// Equality ignores the order of properties, as it does for JSON objects.
impl PartialEq for JsonFormat {
    fn eq(&self, other: &Self) -> bool {
        self.schema == other.schema && self.name == other.name
    }
}

/// How hard a model thinks before it answers. Each backend maps it to the nearest that it has.
// The numbers leave room for levels in between.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Reasoning {
    /// Not at all.
    Off = 0,
    /// As little as possible.
    Minimal = 10,
    /// A little.
    Low = 20,
    /// Moderately.
    Medium = 30,
    /// Hard.
    High = 40,
    /// As hard as the model can.
    Max = 100,
}
