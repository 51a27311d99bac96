//! Splits texts into batches, and embeds one batch.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use lariat_provider_core::backoff::Backoff;
use lariat_provider_core::{
    BatchLimits, EmbedOptions, EmbeddingModel, Embeddings, Error, ErrorKind, Usage,
};

/// Consecutive ranges of `texts` that stay within `limits`. Each has at least one text.
pub(crate) fn split(texts: &[&str], limits: BatchLimits) -> Vec<Range<usize>> {
    let mut batches: Vec<Range<usize>> = Vec::new();
    let mut bytes = 0usize;
    for (index, text) in texts.iter().enumerate() {
        bytes = bytes.saturating_add(text.len());
        match batches.last_mut() {
            Some(batch) if batch.len() < limits.texts && bytes <= limits.bytes => batch.end += 1,
            _ => {
                batches.push(index..index + 1);
                bytes = text.len();
            }
        }
    }
    batches
}

/// One batch on its way through the model, which can take several requests.
pub(crate) struct Batch<'a> {
    pub(crate) model: &'a dyn EmbeddingModel,
    pub(crate) options: &'a EmbedOptions,
    pub(crate) retry: Backoff,
    /// All of the caller's texts, so that an error can give the index that the caller knows.
    pub(crate) texts: &'a [&'a str],
    pub(crate) range: Range<usize>,
}

impl Batch<'_> {
    /// Returns the vectors, or an error. Both carry the usage of every request that was made.
    pub(crate) async fn embed(&self) -> Result<Embeddings, Error> {
        let mut done = Embeddings::default();
        let mut pending = vec![self.range.clone()];
        while let Some(range) = pending.pop() {
            let vectors = match &self.texts[range.clone()] {
                [text] => self.embed_one(range.start, text, &mut done.usage).await,
                texts => self.request(texts, &mut done.usage).await,
            };
            match vectors {
                Ok(vectors) => done.vectors.extend(vectors),
                // Most servers do not say which text is too long, so bisect to find it. This also
                // gets through a server whose limit on a batch is lower than expected.
                Err(error) if is_about_size(&error) && range.len() > 1 => {
                    let middle = range.start + range.len() / 2;
                    pending.extend([middle..range.end, range.start..middle]);
                }
                Err(error) => return Err(error.with_usage(done.usage)),
            }
        }
        Ok(done)
    }

    /// Embeds a text alone. If truncation is allowed and the provider refuses the text anyway,
    /// this shortens it until it fits: without the model's tokenizer, only the server can tell.
    async fn embed_one(
        &self,
        index: usize,
        mut text: &str,
        usage: &mut Usage,
    ) -> Result<Vec<Vec<f32>>, Error> {
        loop {
            let error = match self.request(&[text], usage).await {
                Err(error) if is_about_size(&error) => error,
                other => return other,
            };
            let length = (text.len() - text.len().div_ceil(4)).min(self.model.batch_limits().bytes);
            text = &text[..text.floor_char_boundary(length)];
            if !self.options.truncate || text.is_empty() {
                let message = format!("texts[{index}] is too long: {error}");
                return Err(error.with_message(message));
            }
        }
    }

    /// Sends one request, with retries, and adds what each attempt cost to `usage`.
    async fn request(&self, texts: &[&str], usage: &mut Usage) -> Result<Vec<Vec<f32>>, Error> {
        let mut retries = 0;
        loop {
            let reply = self.model.do_embed(texts, self.options).await;
            match reply.and_then(|reply| reply.checked(self.model, texts.len(), self.options)) {
                Ok(reply) => {
                    *usage += reply.usage;
                    return Ok(reply.vectors);
                }
                Err(error) => {
                    *usage += error.usage();
                    let jitter = RandomState::new().hash_one(()) as f64 / u64::MAX as f64;
                    let wait = self.retry.wait(&error, retries, jitter).ok_or(error)?;
                    tokio::time::sleep(wait).await;
                    retries += 1;
                }
            }
        }
    }
}

/// Whether a smaller request could succeed. A `TooLarge` without a status is about the response.
fn is_about_size(error: &Error) -> bool {
    match error.kind() {
        ErrorKind::ContextOverflow => true,
        ErrorKind::TooLarge => error.status().is_some(),
        _ => false,
    }
}
