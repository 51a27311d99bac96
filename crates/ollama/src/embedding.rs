//! Embeddings through `POST /api/embed`.

use lariat_provider_core::{
    BatchLimits, EmbedOptions, EmbeddingModel, Embeddings, Error, ErrorKind, Usage, async_trait,
};
use lariat_provider_http::Transport;
use lariat_provider_http::backend::count;
use serde::Deserialize;
use serde_json::json;

use crate::{Ollama, PROVIDER};

impl Ollama {
    /// The embedding model `id`, such as `all-minilm`.
    pub fn embedding_model(&self, id: impl Into<String>) -> OllamaEmbeddingModel {
        OllamaEmbeddingModel { transport: self.transport.clone(), id: id.into(), num_ctx: None }
    }
}

/// One embedding model on an Ollama server.
///
/// Ollama embeds queries and documents alike. If the model expects a prefix, such as
/// `search_query: `, put it in the text.
#[derive(Clone, Debug)]
pub struct OllamaEmbeddingModel {
    transport: Transport,
    id: String,
    num_ctx: Option<u32>,
}

impl OllamaEmbeddingModel {
    /// The most tokens in one text, for a model that can take more than the server's default.
    #[must_use]
    pub fn num_ctx(mut self, tokens: u32) -> Self {
        self.num_ctx = Some(tokens);
        self
    }
}

#[derive(Deserialize)]
struct Response {
    embeddings: Vec<Vec<f32>>,
    #[serde(default, deserialize_with = "count")]
    prompt_eval_count: Option<u64>,
}

#[async_trait]
impl EmbeddingModel for OllamaEmbeddingModel {
    fn provider(&self) -> &str {
        PROVIDER
    }

    fn model_id(&self) -> &str {
        &self.id
    }

    fn batch_limits(&self) -> BatchLimits {
        // Ollama has no limit, but a server without a GPU must finish a batch within the timeout.
        BatchLimits::new(32, 32_000)
    }

    async fn do_embed(&self, texts: &[&str], options: &EmbedOptions) -> Result<Embeddings, Error> {
        options.check(texts)?;
        if texts.is_empty() {
            return Ok(Embeddings::default());
        }
        // Ollama truncates without notice unless `truncate` is false.
        let mut body = json!({ "model": self.id, "input": texts, "truncate": options.truncate });
        if let Some(dimensions) = options.dimensions {
            body["dimensions"] = dimensions.into();
        }
        if let Some(tokens) = self.num_ctx {
            body["options"] = json!({ "num_ctx": tokens });
        }
        let response = self.transport.post("api/embed", &body)?.json::<Response>().await;
        let response = response.map_err(advise_on_overflow)?;
        let usage = Usage::new(response.prompt_eval_count, None);
        Embeddings::new(response.embeddings, usage).checked(self, texts.len(), options)
    }
}

/// The usual advice for a context overflow is about conversations.
fn advise_on_overflow(error: Error) -> Error {
    let (ErrorKind::ContextOverflow, Some(status), Some(words)) =
        (error.kind(), error.status(), error.provider_message())
    else {
        return error;
    };
    let advice = "split the text into shorter ones, or allow `truncate`";
    let message = format!("Ollama answered {status}: {words}; {advice}");
    error.with_message(message)
}
