use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use lariat_provider_core::backoff::Backoff;
use lariat_provider_core::{EmbedOptions, EmbedPurpose, EmbeddingModel, Embeddings, Error};

use crate::batch::{self, Batch};

/// Embeds any number of texts with one model. Cheap to clone.
///
/// A call returns a vector for every text or fails as a whole. Its error then has the
/// [usage](Error::usage) of the batches that had ended. Dropping a call stops its requests.
#[derive(Clone, Debug)]
pub struct Embedder {
    model: Arc<dyn EmbeddingModel>,
    dimensions: Option<usize>,
    truncate: bool,
    batch_size: Option<usize>,
    concurrency: usize,
    retry: Backoff,
}

impl Embedder {
    /// An embedder that sends four batches at a time, retries twice and truncates nothing.
    pub fn new(model: impl EmbeddingModel + 'static) -> Self {
        Self {
            model: Arc::new(model),
            dimensions: None,
            truncate: false,
            batch_size: None,
            concurrency: 4,
            retry: Backoff::default(),
        }
    }

    /// Asks for vectors of this length. A reply with another length is an error.
    #[must_use]
    pub fn dimensions(mut self, dimensions: usize) -> Self {
        self.dimensions = Some(dimensions);
        self
    }

    /// Lets a text that is too long for the model lose its end. By default such a text is an
    /// [`ErrorKind::ContextOverflow`](crate::ErrorKind::ContextOverflow) that gives its index.
    ///
    /// Where the provider cannot truncate, as with OpenAI, a refused text is shortened by a
    /// quarter and sent again until it fits.
    #[must_use]
    pub fn truncate(mut self, allowed: bool) -> Self {
        self.truncate = allowed;
        self
    }

    /// The most texts in one request, in place of the model's own
    /// [limit](EmbeddingModel::batch_limits). 0 counts as 1.
    #[must_use]
    pub fn batch_size(mut self, texts: usize) -> Self {
        self.batch_size = Some(texts);
        self
    }

    /// The most requests that one call has in flight: 4 by default. 0 counts as 1.
    #[must_use]
    pub fn concurrency(mut self, requests: usize) -> Self {
        self.concurrency = requests.max(1);
        self
    }

    /// How often a request is sent again after a [retryable](Error::is_retryable) error: twice by
    /// default. The wait is what the provider asks for. Otherwise it starts at half a second and
    /// doubles, less up to a quarter at random.
    #[must_use]
    pub fn retries(mut self, retries: u32) -> Self {
        self.retry.retries = retries;
        self
    }

    /// The longest wait before a retry: 60 seconds by default. If the provider asks for a longer
    /// one, the call fails.
    #[must_use]
    pub fn max_retry_wait(mut self, wait: Duration) -> Self {
        self.retry.max_wait = wait;
        self
    }

    /// Embeds texts that are to be found. An empty text is an error.
    pub async fn embed_documents(&self, texts: &[impl AsRef<str>]) -> Result<Embeddings, Error> {
        self.embed(&as_strs(texts), EmbedPurpose::Document).await
    }

    /// Embeds questions to search with. An empty text is an error.
    pub async fn embed_queries(&self, texts: &[impl AsRef<str>]) -> Result<Embeddings, Error> {
        self.embed(&as_strs(texts), EmbedPurpose::Query).await
    }

    /// Embeds one question. [`embed_queries`](Self::embed_queries) also returns the usage.
    pub async fn embed_query(&self, text: &str) -> Result<Vec<f32>, Error> {
        let mut embeddings = self.embed(&[text], EmbedPurpose::Query).await?;
        Ok(embeddings.vectors.pop().unwrap_or_default())
    }

    async fn embed(&self, texts: &[&str], purpose: EmbedPurpose) -> Result<Embeddings, Error> {
        let mut options = EmbedOptions::new(purpose);
        options.dimensions = self.dimensions;
        options.truncate = self.truncate;
        options.check(texts)?;
        let mut limits = self.model.batch_limits();
        limits.texts = self.batch_size.unwrap_or(limits.texts);

        let mut all = Embeddings::default();
        all.vectors.resize(texts.len(), Vec::new());
        let mut waiting = batch::split(texts, limits).into_iter();
        let mut running = FuturesUnordered::new();
        loop {
            for range in waiting.by_ref().take(self.concurrency - running.len()) {
                let (model, retry) = (&*self.model, self.retry);
                let batch = Batch { model, options: &options, retry, texts, range };
                running.push(async move { (batch.embed().await, batch.range) });
            }
            let Some((result, range)) = running.next().await else { break };
            all.usage += result.as_ref().map_or_else(Error::usage, |batch| batch.usage);
            let vectors = result.map_err(|error| error.with_usage(all.usage))?.vectors;
            all.vectors.splice(range, vectors);
        }
        // Each reply was checked alone, but the lengths must also agree between replies.
        all.checked(&*self.model, texts.len(), &options)
    }
}

fn as_strs(texts: &[impl AsRef<str>]) -> Vec<&str> {
    texts.iter().map(AsRef::as_ref).collect()
}
