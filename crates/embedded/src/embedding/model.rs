use std::sync::Arc;

use lariat_provider_core::{EmbedOptions, EmbeddingModel, Embeddings, Error, Usage, async_trait};

use super::encoder::Encoder;
use crate::error::invalid;
use crate::{Embedded, PROVIDER};

/// Short texts are computed together, up to this many tokens. That is faster than one at a time,
/// and still brief enough for other calls to get their turn and for a dropped call to stop soon.
const TOKENS_PER_JOB: usize = 512;

impl Embedded {
    /// The embedding model in the folder `id` if there is one, or else the Hub's `OWNER/NAME`,
    /// such as [`DEFAULT_EMBEDDING_MODEL`](crate::DEFAULT_EMBEDDING_MODEL).
    ///
    /// It uses this provider's settings, cache folder and thread. No language model is loaded.
    pub fn embedding_model(&self, id: impl Into<String>) -> EmbeddedEmbeddingModel {
        EmbeddedEmbeddingModel(self.clone().model(id))
    }
}

/// An embedding model in this process, from [`Embedded::embedding_model`]. It is downloaded and
/// loaded at its first call, and clones share what is loaded.
///
/// It runs BERT models that have a WordPiece tokenizer and mean pooling, and refuses others. A
/// text may have as many tokens as `max_seq_length` in `sentence_bert_config.json` says, or else
/// as the model has positions. Queries and documents are embedded alike. Vectors have unit length,
/// and asking for fewer dimensions keeps the first ones.
#[derive(Clone, Debug)]
pub struct EmbeddedEmbeddingModel(Embedded);

impl EmbeddedEmbeddingModel {
    /// Downloads and loads the model now, so that the first call need not.
    pub async fn load(&self) -> Result<(), Error> {
        self.encoder().await.map(drop)
    }

    async fn encoder(&self) -> Result<Arc<Encoder>, Error> {
        self.0.get_or_load(&self.0.encoders).await
    }
}

#[async_trait]
impl EmbeddingModel for EmbeddedEmbeddingModel {
    fn provider(&self) -> &str {
        PROVIDER
    }

    fn model_id(&self) -> &str {
        &self.0.source.id
    }

    async fn do_embed(&self, texts: &[&str], options: &EmbedOptions) -> Result<Embeddings, Error> {
        options.check(texts)?;
        if texts.is_empty() {
            return Ok(Embeddings::default());
        }
        let (encoder, worker) = (self.encoder().await?, &self.0.worker);
        let dimensions = options.dimensions.unwrap_or(encoder.dimensions);
        if dimensions > encoder.dimensions {
            let (id, most) = (self.model_id(), encoder.dimensions);
            return Err(invalid(format!("dimensions is {dimensions}; {id} has at most {most}")));
        }
        let texts: Vec<String> = texts.iter().map(|text| (*text).to_owned()).collect();
        let (shared, truncate) = (encoder.clone(), options.truncate);
        let tokenized = worker.run(move || shared.tokenize(&texts, truncate)).await?;
        let usage = Usage::new(tokenized.iter().map(Vec::len).sum::<usize>() as u64, None);

        let mut vectors = Vec::new();
        for job in into_jobs(tokenized) {
            let encoder = encoder.clone();
            vectors.extend(worker.run(move || encoder.embed(&job, dimensions)).await?);
        }
        Ok(Embeddings::new(vectors, usage))
    }
}

fn into_jobs(texts: Vec<Vec<u32>>) -> Vec<Vec<Vec<u32>>> {
    let mut jobs: Vec<Vec<Vec<u32>>> = Vec::new();
    for text in texts {
        match jobs.last_mut() {
            Some(job)
                if job.iter().chain([&text]).map(Vec::len).sum::<usize>() <= TOKENS_PER_JOB =>
            {
                job.push(text);
            }
            _ => jobs.push(vec![text]),
        }
    }
    jobs
}
