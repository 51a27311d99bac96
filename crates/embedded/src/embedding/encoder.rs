//! An embedding model in memory.

use std::path::Path;

use lariat_provider_core::Error;

use super::bert::Bert;
use super::config::{Config, MODULES, POOLING, SENTENCE_CONFIG, SentenceConfig};
use super::tokenizer::Tokenizer;
use crate::error::failed;
use crate::files::{self, CONFIG, TOKENIZER};
use crate::loadable::Loadable;
use crate::{DEFAULT_EMBEDDING_MODEL, weights};

pub(crate) struct Encoder {
    tokenizer: Tokenizer,
    network: Bert,
    max_tokens: usize,
    /// The length of the model's vectors.
    pub(super) dimensions: usize,
}

impl Loadable for Encoder {
    const EXAMPLE_ID: &str = DEFAULT_EMBEDDING_MODEL;
    const OPTIONAL_FILES: &[&str] = &[SENTENCE_CONFIG, MODULES, POOLING];

    fn max_weight_bytes(config: &[u8]) -> Result<u64, Error> {
        Ok(Config::read(config)?.max_weight_bytes())
    }

    fn check_without_weights(folder: &Path) -> Result<(), Error> {
        Config::read(&files::read(folder, CONFIG)?)?;
        let sentence = SentenceConfig::read(folder)?;
        Tokenizer::read(&files::read(folder, TOKENIZER)?, sentence.do_lower_case).map(drop)
    }

    fn load(folder: &Path) -> Result<Self, Error> {
        let config = Config::read(&files::read(folder, CONFIG)?)?;
        let sentence = SentenceConfig::read(folder)?;
        let positions = config.max_position_embeddings;
        Ok(Self {
            tokenizer: Tokenizer::read(&files::read(folder, TOKENIZER)?, sentence.do_lower_case)?,
            network: weights::load(folder, |weights| Bert::load(weights, &config))?,
            max_tokens: sentence.max_seq_length.unwrap_or(positions).min(positions),
            dimensions: config.hidden_size,
        })
    }
}

impl Encoder {
    /// The tokens of each text. One that is too long is an error unless `truncate` is set.
    pub(super) fn tokenize(
        &self,
        texts: &[String],
        truncate: bool,
    ) -> Result<Vec<Vec<u32>>, Error> {
        let mut all = Vec::new();
        for (index, text) in texts.iter().enumerate() {
            let encoded = self.tokenizer.encode(text, self.max_tokens)?;
            if encoded.is_truncated && !truncate {
                let name =
                    if texts.len() == 1 { "the text".into() } else { format!("texts[{index}]") };
                let limit = self.max_tokens;
                let cause = format!("{name} has more than the {limit} tokens that the model takes");
                return Err(Error::text_too_long(cause));
            }
            all.push(encoded.tokens);
        }
        Ok(all)
    }

    /// For each tokenized text, the first `dimensions` numbers of its vector, at unit length.
    pub(super) fn embed(
        &self,
        texts: &[Vec<u32>],
        dimensions: usize,
    ) -> Result<Vec<Vec<f32>>, Error> {
        let forward = || self.network.mean_pooled(texts);
        let mut vectors = candle_core::utils::with_threadpool(forward).map_err(failed)?;
        for vector in &mut vectors {
            vector.truncate(dimensions);
            let norm = vector.iter().map(|number| number * number).sum::<f32>().sqrt();
            if !norm.is_normal() {
                return Err(failed(
                    "its output is zero or not a number; its weights may be damaged",
                ));
            }
            vector.iter_mut().for_each(|number| *number /= norm);
        }
        Ok(vectors)
    }
}
