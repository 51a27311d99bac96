//! Where config and data live: the platform's usual folders.

use std::path::PathBuf;

use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};

use crate::exit::{Failure, Result};

pub(crate) const FOLDER_CONFIG: &str = "lariat.toml";

fn platform() -> Result<impl BaseStrategy> {
    etcetera::base_strategy::choose_native_strategy()
        .map_err(|_| Failure::storage("there is no home folder; set HOME"))
}

pub(crate) fn user_config() -> Result<PathBuf> {
    Ok(platform()?.config_dir().join("lariat").join("config.toml"))
}

pub(crate) fn data() -> Result<PathBuf> {
    Ok(platform()?.data_dir().join("lariat"))
}

pub(crate) fn current() -> Result<PathBuf> {
    std::env::current_dir()
        .and_then(std::fs::canonicalize)
        .map_err(|cause| Failure::storage(format!("cannot open the current folder: {cause}")))
}

/// Names the current folder's files in the data folder.
pub(crate) fn current_key() -> Result<String> {
    Ok(hash(current()?.as_os_str().as_encoded_bytes()))
}

pub(crate) fn hash(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
