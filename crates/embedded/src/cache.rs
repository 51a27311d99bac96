//! The folder of downloaded models.
//!
//! A model's folder, `OWNER/NAME`, exists only once the download is complete. Until then the files
//! are written to `OWNER/.NAME.partial` by the process that holds the lock on `OWNER/.NAME.lock`.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use lariat_provider_core::{Error, ErrorKind};
use serde_json::Value;

use crate::error::unwritable;
use crate::files::{self, CONFIG, is_plain_name};
use crate::worker::Worker;

pub(crate) fn default_folder() -> Result<PathBuf, Error> {
    let platform = etcetera::base_strategy::choose_native_strategy().map_err(|_| {
        let message = "there is no home folder to keep the model in; set `Embedded::cache_dir`";
        Error::new(ErrorKind::Storage, message)
    })?;
    Ok(platform.cache_dir().join("lariat").join("models"))
}

/// The Hub names of the models in `cache`, without the embedding models.
pub(crate) fn language_models(cache: &Path) -> Vec<String> {
    let names = |folder: &Path| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| is_plain_name(name))
    };
    names(cache)
        .flat_map(|owner| names(&cache.join(&owner)).map(move |name| format!("{owner}/{name}")))
        .filter(|id| !is_embedding_model(&cache.join(id)))
        .collect()
}

fn is_embedding_model(folder: &Path) -> bool {
    let config = files::parse_optional::<Value>(folder, CONFIG);
    matches!(config, Ok(Some(config)) if config["model_type"] == "bert")
}

/// The outcome of trying to take the lock for a download.
pub(crate) enum Claim {
    /// The model is already in the cache.
    Present,
    /// Someone else is downloading it.
    Busy,
    Ours(Staging),
}

/// The download lock and the folder to download into. Dropping it removes the folder, unless it
/// has been published, and then releases the lock.
pub(crate) struct Staging {
    pub(crate) folder: PathBuf,
    target: PathBuf,
    lock: Option<File>,
    worker: Worker,
}

pub(crate) fn claim(target: PathBuf, worker: Worker) -> Result<Claim, Error> {
    try_claim(&target, worker).map_err(unwritable(&target))
}

fn try_claim(target: &Path, worker: Worker) -> io::Result<Claim> {
    let name = target.file_name().unwrap_or_default().display();
    let beside = |ending| target.with_file_name(format!(".{name}.{ending}"));
    if let Some(owner) = target.parent() {
        fs::create_dir_all(owner)?;
    }
    let lock = File::create(beside("lock"))?;
    match lock.try_lock() {
        Ok(()) if target.is_dir() => return Ok(Claim::Present),
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Ok(Claim::Busy),
        Err(TryLockError::Error(cause)) => return Err(cause),
    }
    let folder = beside("partial");
    // A process that was killed during a download may have left this folder behind.
    fs::remove_dir_all(&folder).ok();
    fs::create_dir(&folder)?;
    Ok(Claim::Ours(Staging { folder, target: target.to_owned(), lock: Some(lock), worker }))
}

impl Staging {
    pub(crate) fn publish(self) -> Result<(), Error> {
        fs::rename(&self.folder, &self.target).map_err(unwritable(&self.target))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let (folder, lock) = (std::mem::take(&mut self.folder), self.lock.take());
        self.worker.post(move || {
            fs::remove_dir_all(folder).ok();
            drop(lock);
        });
    }
}
