//! A small language model inside the process: no key and no server.
//!
//! It runs dense Granite 4.0 models on the CPU, with [candle](https://github.com/huggingface/candle).
//! The default, `ibm-granite/granite-4.0-350m`, is a 705 MB download and needs about 1.5 GB of
//! memory. It calls tools and quotes their results; it does not plan.
//!
//! ```no_run
//! use lariat_embedded::{Embedded, LanguageModelExt};
//!
//! # async fn example() -> Result<(), lariat_embedded::Error> {
//! let model = Embedded::new().progress(true);
//! let reply = model.generate("Why is the sky blue?").await?;
//! println!("{}", reply.text());
//! # Ok(()) }
//! ```
//!
//! Unless a call says otherwise, the model takes the likeliest token and writes at most 2,048.
//!
//! [`Embedded::embedding_model`] runs an embedding model in the same way.
//!
//! Without optimisation these models are too slow to use. For debug builds, put this in your
//! workspace's `Cargo.toml`:
//!
//! ```toml
//! [profile.dev.package]
//! candle-core = { opt-level = 3, debug-assertions = false, overflow-checks = false }
//! candle-nn = { opt-level = 3, debug-assertions = false, overflow-checks = false }
//! gemm-common = { opt-level = 3, debug-assertions = false, overflow-checks = false }
//! gemm-f32 = { opt-level = 3, debug-assertions = false, overflow-checks = false }
//! num_cpus = { opt-level = 3, debug-assertions = false, overflow-checks = false }
//! ```
//!
//! It computes on every core, or on `RAYON_NUM_THREADS` of them. On Linux, setting that variable
//! also stops candle from counting the cores before each matrix product, which is slow with many cores.

mod cache;
mod call;
mod config;
mod decode;
mod embedding;
mod engine;
mod error;
mod files;
mod generation;
mod granite;
mod hub;
mod json;
mod loadable;
mod model;
mod request;
mod sampler;
mod source;
mod template;
mod vocabulary;
mod weights;
mod worker;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use lariat_provider_core::{
    self as provider_core, CallOptions, EmbeddingModel, Error, ErrorKind, LanguageModel,
    LanguageModelExt, Message, Provider, StreamPart,
};
pub use lariat_provider_http::Settings;

pub use crate::embedding::EmbeddedEmbeddingModel;
use crate::embedding::Encoder;
use crate::engine::Engine;
use crate::source::{Loaded, Source};
use crate::worker::Worker;

/// The model that [`Embedded::new`] runs.
pub const DEFAULT_MODEL: &str = "ibm-granite/granite-4.0-350m";

/// An embedding model for English: a 91 MB download, with 384 dimensions and up to 256 tokens in
/// a text. Pass it to [`Embedded::embedding_model`].
pub const DEFAULT_EMBEDDING_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

const PROVIDER: &str = "embedded";

/// A model in this process. It is also the [`Provider`] named `embedded`, whose model ids are
/// those of [`model`](Self::model).
///
/// Making one does no work: the model is downloaded and loaded at its first call. Clones, and the
/// models that it provides, share what is loaded, which stays in memory until the last is dropped.
/// Concurrent calls take turns, a token at a time.
#[derive(Clone)]
pub struct Embedded {
    source: Source,
    settings: Settings,
    progress: bool,
    context_tokens: usize,
    engines: Loaded<Engine>,
    encoders: Loaded<Encoder>,
    worker: Worker,
}

impl Embedded {
    /// [`DEFAULT_MODEL`], with the [`env_settings`](Self::env_settings).
    pub fn new() -> Self {
        Self {
            source: Source { id: DEFAULT_MODEL.into(), folder: None, cache_dir: None },
            settings: Self::env_settings(),
            progress: false,
            context_tokens: 8192,
            engines: Loaded::default(),
            encoders: Loaded::default(),
            worker: Worker::default(),
        }
    }

    /// Settings for the Hugging Face Hub from `HF_ENDPOINT` and `HF_TOKEN`.
    pub fn env_settings() -> Settings {
        Settings::from_env(&["HF_TOKEN"], &["HF_ENDPOINT"])
    }

    /// Runs the model in the folder `id` if there is one, or else the Hub's `OWNER/NAME`.
    #[must_use]
    pub fn model(mut self, id: impl Into<String>) -> Self {
        (self.source.id, self.source.folder) = (id.into().trim().to_owned(), None);
        self
    }

    /// Runs the model in a folder, and never asks the Hub. The folder holds `config.json`,
    /// `tokenizer.json`, and `model.safetensors` or its shards with their index.
    #[must_use]
    pub fn folder(mut self, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        (self.source.id, self.source.folder) = (path.display().to_string(), Some(path));
        self
    }

    /// Where downloads are kept. By default `lariat/models` in the platform's cache folder.
    #[must_use]
    pub fn cache_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.source.cache_dir = Some(path.into());
        self
    }

    /// How to reach the Hub, in place of the environment's settings.
    #[must_use]
    pub fn settings(mut self, settings: Settings) -> Self {
        self.settings = settings;
        self
    }

    /// Shows a download's progress on stderr, if that is a terminal. Off by default.
    #[must_use]
    pub fn progress(mut self, show: bool) -> Self {
        self.progress = show;
        self
    }

    /// The most tokens of a prompt and its answer together: 8,192 by default, and never more than
    /// the model's own limit. A prompt that fills them is a context-overflow error.
    #[must_use]
    pub fn context_tokens(mut self, tokens: usize) -> Self {
        self.context_tokens = tokens;
        self
    }

    /// Downloads and loads the model now, so that the first call need not.
    pub async fn load(&self) -> Result<(), Error> {
        self.engine().await.map(drop)
    }
}

impl Default for Embedded {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Embedded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Embedded")
            .field("model", &self.source.id)
            .field("context_tokens", &self.context_tokens)
            .finish_non_exhaustive()
    }
}

/// Locks a mutex and ignores poisoning, since no code here leaves the guarded value half updated.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
