//! A language model in memory, with its cache of prompt prefixes.

use std::path::Path;
use std::sync::Mutex;
use std::thread;

use lariat_provider_core::Error;

use crate::config::Config;
use crate::error::{damaged, failed};
use crate::files::{self, CONFIG, TOKENIZER};
use crate::granite::{Granite, KvCache};
use crate::loadable::Loadable;
use crate::vocabulary::Vocabulary;
use crate::{DEFAULT_MODEL, lock, weights};

pub(crate) struct Engine {
    pub(crate) vocabulary: Vocabulary,
    /// The most tokens that the model can hold.
    pub(crate) positions: usize,
    network: Granite,
    prefixes: Mutex<Prefixes>,
}

/// Snapshots of the latest call, taken where the next call is likely to diverge from it.
#[derive(Default)]
struct Prefixes {
    system: Context,
    prompt: Context,
    answer: Context,
}

/// Where a cached prefix ends.
#[derive(Clone, Copy)]
pub(crate) enum PrefixEnd {
    /// After the instructions and tools, which the next conversation shares.
    System,
    /// After the prompt, which the next step shares even if it tokenizes the answer differently.
    Prompt,
    /// After the answer, from which the next step usually continues.
    Answer,
}

/// The model's state after it has read some tokens.
#[derive(Clone, Default)]
pub(crate) struct Context {
    pub(crate) tokens: Vec<u32>,
    /// The score of each candidate for the next token.
    pub(crate) logits: Vec<f32>,
    cache: KvCache,
}

impl Loadable for Engine {
    const EXAMPLE_ID: &str = DEFAULT_MODEL;

    fn max_weight_bytes(config: &[u8]) -> Result<u64, Error> {
        Ok(Config::read(config)?.max_weight_bytes())
    }

    fn check_without_weights(folder: &Path) -> Result<(), Error> {
        Config::read(&files::read(folder, CONFIG)?)?;
        Vocabulary::read(&files::read(folder, TOKENIZER)?).map(drop)
    }

    fn load(folder: &Path) -> Result<Self, Error> {
        let config = Config::read(&files::read(folder, CONFIG)?)?;
        let positions = config.max_position_embeddings;
        let tokenizer = files::read(folder, TOKENIZER)?;
        // In a debug build the tokenizer takes as long to load as the weights, so do both at once.
        let (vocabulary, network) = thread::scope(|scope| {
            let vocabulary = scope.spawn(|| Vocabulary::read(&tokenizer));
            let network = weights::load(folder, |weights| Granite::load(weights, config));
            (vocabulary.join(), network)
        });
        Ok(Self {
            vocabulary: vocabulary.map_err(|_| damaged(TOKENIZER, "it is inconsistent"))??,
            positions,
            network: network?,
            prefixes: Mutex::default(),
        })
    }
}

impl Engine {
    /// The state after the longest cached prefix of `prompt`, which may be the empty one.
    pub(crate) fn longest_cached_prefix(&self, prompt: &[u32]) -> Context {
        let prefixes = lock(&self.prefixes);
        [&prefixes.system, &prefixes.prompt, &prefixes.answer]
            .into_iter()
            .filter(|prefix| prompt.starts_with(&prefix.tokens))
            .max_by_key(|prefix| prefix.tokens.len())
            .cloned()
            .unwrap_or_default()
    }

    pub(crate) fn cache_prefix(&self, end: PrefixEnd, context: &Context) {
        let mut prefixes = lock(&self.prefixes);
        let slot = match end {
            PrefixEnd::System => &mut prefixes.system,
            PrefixEnd::Prompt => &mut prefixes.prompt,
            PrefixEnd::Answer => &mut prefixes.answer,
        };
        *slot = context.clone();
    }

    /// Runs the model on more tokens, of which there must be at least one.
    pub(crate) fn feed(&self, context: &mut Context, tokens: &[u32]) -> Result<(), Error> {
        let forward = || self.network.forward(tokens, context.tokens.len(), &mut context.cache);
        // Enter candle's thread pool once, and not for each of the hundreds of matrix products.
        context.logits = candle_core::utils::with_threadpool(forward).map_err(failed)?;
        context.tokens.extend(tokens);
        Ok(())
    }
}
