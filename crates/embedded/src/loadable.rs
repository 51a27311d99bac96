//! What finding, downloading and loading need to know about a kind of model.

use std::path::Path;

use lariat_provider_core::Error;

/// A model in memory: a language model or an embedding model.
pub(crate) trait Loadable: Sized + Send + Sync + 'static {
    /// The id to suggest when the user's id names no model.
    const EXAMPLE_ID: &str;
    /// Files to download, if the repository has them, besides the config, tokenizer and weights.
    const OPTIONAL_FILES: &[&str] = &[];

    /// Checks the bytes of `config.json`, and returns an upper bound on the size of the weights.
    fn max_weight_bytes(config: &[u8]) -> Result<u64, Error>;

    /// Checks every file in `folder` except the weights.
    fn check_without_weights(folder: &Path) -> Result<(), Error>;

    fn load(folder: &Path) -> Result<Self, Error>;
}
