//! Embeddings on the Gemini API and on Vertex AI, which have different methods for them.

use lariat_provider_core::{
    BatchLimits, EmbedOptions, EmbedPurpose, EmbeddingModel, Embeddings, Error, ErrorKind, Usage,
    async_trait,
};
use lariat_provider_http::backend::count;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Gemini, VERTEX_ENDING};

/// How Vertex AI says that a text or a batch has too many tokens, beyond what it says for chat.
const TOO_LONG: &[&str] = &["maximum number of tokens", "input token count"];
/// Room for the tokens that a tokenizer adds around a text.
const SPECIAL_TOKENS: usize = 4;

impl Gemini {
    /// The embedding model `id`, such as `gemini-embedding-001`.
    pub fn embedding_model(&self, id: impl Into<String>) -> GeminiEmbeddingModel {
        let id = id.into().trim().to_owned();
        let name = id.rsplit('/').next().unwrap_or_default();
        let version = name.strip_prefix("gemini-embedding-");
        let is_2_or_later =
            version.is_some_and(|rest| rest.starts_with(|c| matches!(c, '2'..='9')));
        let method = match self.transport.address().ends_with(VERTEX_ENDING) {
            false => Method::BatchEmbedContents,
            true if is_2_or_later => Method::EmbedContent,
            true => Method::Predict { max_texts: if version.is_some() { 1 } else { 250 } },
        };
        GeminiEmbeddingModel { api: self.clone(), id, method, is_2_or_later }
    }
}

/// One embedding model of the Gemini API or of Vertex AI.
///
/// The Gemini API truncates long texts without notice. So unless truncation is allowed, each text
/// that has enough bytes to exceed the limit is first sent to `countTokens`. The limit is taken
/// to be 8,192 tokens from `gemini-embedding-2` on, and 2,048 for other models. Vertex AI checks
/// the length itself.
///
/// Vectors that `gemini-embedding-001` has shortened do not have unit length.
#[derive(Clone, Debug)]
pub struct GeminiEmbeddingModel {
    api: Gemini,
    id: String,
    method: Method,
    /// These models take longer texts, and read their task from a prefix of the text.
    is_2_or_later: bool,
}

#[derive(Clone, Copy, Debug)]
enum Method {
    /// The Gemini API, for every model.
    BatchEmbedContents,
    /// Vertex AI, for the models before `gemini-embedding-2`.
    Predict { max_texts: usize },
    /// Vertex AI, from `gemini-embedding-2` on. It takes one text in a request.
    EmbedContent,
}

#[async_trait]
impl EmbeddingModel for GeminiEmbeddingModel {
    fn provider(&self) -> &str {
        self.api.name
    }

    fn model_id(&self) -> &str {
        &self.id
    }

    fn batch_limits(&self) -> BatchLimits {
        match self.method {
            // The limit on bytes is ours. It bounds the `countTokens` requests that a retry repeats.
            Method::BatchEmbedContents => BatchLimits::new(100, 200_000),
            Method::Predict { max_texts: 1 } | Method::EmbedContent => {
                BatchLimits::new(1, usize::MAX)
            }
            Method::Predict { max_texts } => BatchLimits::new(max_texts, 20_000),
        }
    }

    async fn do_embed(&self, texts: &[&str], options: &EmbedOptions) -> Result<Embeddings, Error> {
        options.check(texts)?;
        if texts.is_empty() {
            return Ok(Embeddings::default());
        }
        let texts: Vec<_> = texts.iter().map(|text| self.with_task_prefix(text, options)).collect();
        let embeddings = match self.method {
            Method::BatchEmbedContents => self.batch_embed_contents(&texts, options).await?,
            Method::Predict { .. } => self.predict(&texts, options).await?,
            Method::EmbedContent => self.embed_content(&texts, options).await?,
        };
        embeddings.checked(self, texts.len(), options)
    }
}

impl GeminiEmbeddingModel {
    async fn batch_embed_contents(
        &self,
        texts: &[String],
        options: &EmbedOptions,
    ) -> Result<Embeddings, Error> {
        if !options.truncate {
            self.check_lengths(texts).await?;
        }
        let model = self.resource()?;
        let request = |text: &String| {
            let mut request = with_dimensions(json!({ "model": model }), options);
            request["content"] = content(text);
            if !self.is_2_or_later {
                request["taskType"] = task_type(options).into();
            }
            request
        };
        let body = json!({ "requests": texts.iter().map(request).collect::<Value>() });
        let response: BatchResponse = self.post("batchEmbedContents", &body).await?;
        let vectors = response.embeddings.into_iter().map(|embedding| embedding.values).collect();
        Ok(Embeddings::new(vectors, response.usage_metadata.usage()))
    }

    async fn check_lengths(&self, texts: &[String]) -> Result<(), Error> {
        let limit = if self.is_2_or_later { 8192 } else { 2048 };
        for (index, text) in texts.iter().enumerate() {
            // A token is at least one byte, so a short text needs no request.
            if text.len() + SPECIAL_TOKENS <= limit {
                continue;
            }
            let body = json!({ "contents": [content(text)] });
            let counted = self.post("countTokens", &body).await.map_err(|error| {
                let message = format!("cannot count the tokens of a long text: {error}");
                error.with_message(message)
            });
            let TokenCount { total_tokens } = counted?;
            if total_tokens > limit {
                let (text, id) = (name_of_text(index, texts), &self.id);
                let cause = format!("{text} has {total_tokens} tokens, and {id} takes {limit}");
                return Err(Error::text_too_long(cause));
            }
        }
        Ok(())
    }

    async fn predict(&self, texts: &[String], options: &EmbedOptions) -> Result<Embeddings, Error> {
        let instance = |text| json!({ "content": text, "task_type": task_type(options) });
        let instances: Value = texts.iter().map(instance).collect();
        let body = json!({ "instances": instances, "parameters": vertex_settings(options) });
        let response: PredictResponse = self.post("predict", &body).await?;
        let mut all = Embeddings::default();
        let mut truncated = None;
        for (index, Prediction { embeddings }) in response.predictions.into_iter().enumerate() {
            all.usage += Usage::new(embeddings.statistics.token_count, None);
            all.vectors.push(embeddings.values);
            truncated = truncated.or(embeddings.statistics.truncated.then_some(index));
        }
        match truncated {
            Some(index) if !options.truncate => Err(was_truncated(index, texts, all.usage)),
            _ => Ok(all),
        }
    }

    async fn embed_content(
        &self,
        texts: &[String],
        options: &EmbedOptions,
    ) -> Result<Embeddings, Error> {
        let mut all = Embeddings::default();
        for (index, text) in texts.iter().enumerate() {
            let body =
                json!({ "content": content(text), "embedContentConfig": vertex_settings(options) });
            let response = self.post::<ContentResponse>("embedContent", &body).await;
            let response = response.map_err(|error| error.with_usage(all.usage))?;
            all.usage += response.usage_metadata.usage();
            if response.truncated && !options.truncate {
                return Err(was_truncated(index, texts, all.usage));
            }
            all.vectors.push(response.embedding.values);
        }
        Ok(all)
    }

    fn with_task_prefix(&self, text: &str, options: &EmbedOptions) -> String {
        match options.purpose {
            _ if !self.is_2_or_later => text.to_owned(),
            EmbedPurpose::Query => format!("task: search result | query: {text}"),
            _ => format!("title: none | text: {text}"),
        }
    }

    /// The model's name in the API, such as `models/gemini-embedding-001`.
    fn resource(&self) -> Result<String, Error> {
        let id = &self.id;
        if id.split('/').any(|segment| matches!(segment, "" | "." | "..")) {
            let message =
                format!("{id:?} is not a Gemini model id; use one such as gemini-embedding-001");
            return Err(Error::new(ErrorKind::InvalidRequest, message));
        }
        Ok(if id.contains('/') { id.clone() } else { format!("models/{id}") })
    }

    async fn post<T: DeserializeOwned>(&self, method: &str, body: &Value) -> Result<T, Error> {
        let path = format!("{}{}:{method}", self.api.version, self.resource()?);
        let response = self.api.transport.post(&path, body)?.json().await;
        response.map_err(|error| error.or_text_too_long(TOO_LONG))
    }
}

fn content(text: &str) -> Value {
    json!({ "role": "user", "parts": [{ "text": text }] })
}

fn task_type(options: &EmbedOptions) -> &'static str {
    match options.purpose {
        EmbedPurpose::Query => "RETRIEVAL_QUERY",
        _ => "RETRIEVAL_DOCUMENT",
    }
}

/// Vertex AI truncates unless `autoTruncate` is false.
fn vertex_settings(options: &EmbedOptions) -> Value {
    with_dimensions(json!({ "autoTruncate": options.truncate }), options)
}

fn with_dimensions(mut object: Value, options: &EmbedOptions) -> Value {
    if let Some(dimensions) = options.dimensions {
        object["outputDimensionality"] = dimensions.into();
    }
    object
}

fn was_truncated(index: usize, texts: &[String], usage: Usage) -> Error {
    let text = name_of_text(index, texts);
    Error::text_too_long(format!("Vertex AI read only the start of {text}")).with_usage(usage)
}

fn name_of_text(index: usize, texts: &[String]) -> String {
    if texts.len() == 1 { "the text".to_owned() } else { format!("texts[{index}]") }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BatchResponse {
    embeddings: Vec<Embedding>,
    #[serde(default)]
    usage_metadata: UsageMetadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ContentResponse {
    embedding: Embedding,
    #[serde(default)]
    truncated: bool,
    #[serde(default)]
    usage_metadata: UsageMetadata,
}

#[derive(Deserialize)]
struct PredictResponse {
    predictions: Vec<Prediction>,
}

#[derive(Deserialize)]
struct Prediction {
    embeddings: Embedding,
}

#[derive(Deserialize)]
struct Embedding {
    values: Vec<f32>,
    #[serde(default)]
    statistics: Statistics,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Statistics {
    #[serde(deserialize_with = "count")]
    token_count: Option<u64>,
    truncated: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UsageMetadata {
    #[serde(deserialize_with = "count")]
    prompt_token_count: Option<u64>,
}

impl UsageMetadata {
    fn usage(&self) -> Usage {
        Usage::new(self.prompt_token_count, None)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TokenCount {
    total_tokens: usize,
}
