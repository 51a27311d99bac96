//! Embeddings through `POST /embeddings`.

use lariat_provider_core::{
    BatchLimits, EmbedOptions, EmbeddingModel, Embeddings, Error, ErrorKind, Usage, async_trait,
};
use lariat_provider_http::Transport;
use lariat_provider_http::adapter::lenient;
use lariat_provider_http::backend::count;
use serde::Deserialize;
use serde_json::json;

use crate::dialect::Dialect;
use crate::provider::OpenAi;

/// OpenAI takes 300,000 tokens and 2,048 texts. The JSON of 2,048 of its longest vectors would
/// exceed the default size limit of a response, so a batch has fewer.
const OPENAI_LIMITS: BatchLimits = BatchLimits::new(512, 300_000);
/// Other servers do not publish their limits, and some take no more than 32 texts.
const COMPATIBLE_LIMITS: BatchLimits = BatchLimits::new(32, 64_000);

/// How servers say that a text or a batch has too many tokens, beyond what they say for chat.
const TOO_LONG: &[&str] = &[
    // OpenAI
    "maximum input length",
    "tokens per request",
    "maximum request size",
    // Mistral
    "exceeding max",
    "too many tokens",
    // llama.cpp, with status 500
    "too large to process",
];

impl OpenAi {
    /// The embedding model `id`, such as `text-embedding-3-small`. On Azure it is the name of a
    /// deployment.
    pub fn embedding_model(&self, id: impl Into<String>) -> OpenAiEmbeddingModel {
        let id = id.into();
        let path = match self.by_deployment {
            true => format!("deployments/{id}/embeddings"),
            false => "embeddings".to_owned(),
        };
        let is_openai = self.is_first_party || id.starts_with("text-embedding-3");
        OpenAiEmbeddingModel {
            transport: self.transport.clone(),
            dialect: self.dialect,
            limits: if is_openai { OPENAI_LIMITS } else { COMPATIBLE_LIMITS },
            path,
            id,
        }
    }
}

/// One embedding model of OpenAI, Azure or a compatible server.
///
/// The protocol embeds queries and documents alike, and has no setting for truncation. The server
/// refuses a text that is too long, and the `Embedder` of `lariat-embeddings` shortens it if that
/// is allowed. Ollama's `/v1` is an exception: it truncates without notice, so use `lariat-ollama`.
#[derive(Clone, Debug)]
pub struct OpenAiEmbeddingModel {
    transport: Transport,
    dialect: Dialect,
    limits: BatchLimits,
    path: String,
    id: String,
}

#[derive(Deserialize)]
struct Response {
    data: Vec<Item>,
    #[serde(default, deserialize_with = "lenient")]
    usage: Option<Tokens>,
}

#[derive(Deserialize)]
struct Item {
    index: Option<usize>,
    embedding: Vec<f32>,
}

#[derive(Deserialize)]
struct Tokens {
    #[serde(default, deserialize_with = "count")]
    prompt_tokens: Option<u64>,
    #[serde(default, deserialize_with = "count")]
    total_tokens: Option<u64>,
}

#[async_trait]
impl EmbeddingModel for OpenAiEmbeddingModel {
    fn provider(&self) -> &str {
        self.dialect.name()
    }

    fn model_id(&self) -> &str {
        &self.id
    }

    fn batch_limits(&self) -> BatchLimits {
        self.limits
    }

    async fn do_embed(&self, texts: &[&str], options: &EmbedOptions) -> Result<Embeddings, Error> {
        options.check(texts)?;
        if texts.is_empty() {
            return Ok(Embeddings::default());
        }
        let mut body = json!({ "model": self.id, "input": texts, "encoding_format": "float" });
        if let Some(dimensions) = options.dimensions {
            let is_mistral = self.dialect == Dialect::MISTRAL;
            body[if is_mistral { "output_dimension" } else { "dimensions" }] = dimensions.into();
        }
        let response = self.transport.post(&self.path, &body)?.json::<Response>().await;
        let response = response.map_err(|error| error.or_text_too_long(TOO_LONG))?;
        let tokens = response.usage.and_then(|usage| usage.prompt_tokens.or(usage.total_tokens));
        let usage = Usage::new(tokens, None);
        let Some(vectors) = in_input_order(response.data) else {
            let message = format!(
                "{} returned embeddings with a repeated or missing index; check the server",
                self.transport.service().name()
            );
            return Err(Error::new(ErrorKind::Protocol, message).with_usage(usage));
        };
        Embeddings::new(vectors, usage).checked(self, texts.len(), options)
    }
}

/// Sorts the vectors by index, or returns `None` unless each index occurs exactly once. An item
/// without an index keeps its position.
fn in_input_order(items: Vec<Item>) -> Option<Vec<Vec<f32>>> {
    let mut vectors = vec![None; items.len()];
    for (position, item) in items.into_iter().enumerate() {
        *vectors.get_mut(item.index.unwrap_or(position))? = Some(item.embedding);
    }
    vectors.into_iter().collect()
}
