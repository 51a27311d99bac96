//! Finds a model by its id, and loads it once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use lariat_provider_core::{Error, ErrorKind};

use crate::engine::Engine;
use crate::error::advise;
use crate::files::{CONFIG, TOKENIZER, WEIGHTS, is_plain_name};
use crate::hub::Repository;
use crate::loadable::Loadable;
use crate::{DEFAULT_MODEL, Embedded, cache, lock, weights};

/// The models of one kind that are in memory.
pub(crate) type Loaded<M> = Arc<Mutex<HashMap<Source, Arc<M>>>>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Source {
    pub(crate) id: String,
    /// Set when the id is known to be a folder.
    pub(crate) folder: Option<PathBuf>,
    pub(crate) cache_dir: Option<PathBuf>,
}

enum Place {
    Folder(PathBuf),
    Cached(PathBuf),
    /// Only on the Hub so far, and to be downloaded to this folder.
    Hub(PathBuf),
}

impl Source {
    pub(crate) fn cache_dir(&self) -> Result<PathBuf, Error> {
        self.cache_dir.clone().map_or_else(cache::default_folder, Ok)
    }

    fn locate(&self, example_id: &str) -> Result<Place, Error> {
        let folder = self.folder.as_deref().unwrap_or(Path::new(&self.id));
        if folder.is_dir() {
            return Ok(Place::Folder(folder.to_owned()));
        }
        let hub_name = self.id.split_once('/').filter(|(owner, name)| {
            self.folder.is_none() && is_plain_name(owner) && is_plain_name(name)
        });
        let Some((owner, name)) = hub_name else {
            let message = format!(
                "there is no folder {:?}; give a model's folder, or a Hugging Face name such as {example_id}",
                self.id
            );
            return Err(Error::new(ErrorKind::ModelNotFound, message));
        };
        // The Hub ignores letter case, and so do some file systems.
        let cached = self.cache_dir()?.join(owner.to_lowercase()).join(name.to_lowercase());
        Ok(if cached.is_dir() { Place::Cached(cached) } else { Place::Hub(cached) })
    }
}

impl Place {
    /// Calls `read` on the model's folder, and adds advice to an error about a damaged file.
    fn read<T>(&self, read: impl FnOnce(&Path) -> Result<T, Error>) -> Result<T, Error> {
        let (Self::Folder(folder) | Self::Cached(folder) | Self::Hub(folder)) = self;
        let shown = folder.display();
        let advice = match self {
            Self::Folder(_) => format!("{shown} needs a whole {CONFIG}, {TOKENIZER} and {WEIGHTS}"),
            _ => format!("delete {shown} to download the model again"),
        };
        read(folder).map_err(|error| advise(error, advice))
    }
}

impl Embedded {
    pub(crate) async fn engine(&self) -> Result<Arc<Engine>, Error> {
        self.get_or_load(&self.engines).await
    }

    /// This source's model from `loaded`, after downloading and loading it if need be.
    pub(crate) async fn get_or_load<M: Loadable>(
        &self,
        loaded: &Loaded<M>,
    ) -> Result<Arc<M>, Error> {
        if let Some(model) = lock(loaded).get(&self.source) {
            return Ok(model.clone());
        }
        let place = self.locate::<M>().await?;
        if let Place::Hub(target) = &place {
            self.repository().await?.download::<M>(target).await?;
        }
        // Jobs run one at a time, so of several concurrent first calls only one loads the model.
        // The job stores the model itself, so that it is kept even if that call is dropped.
        let (loaded, source) = (loaded.clone(), self.source.clone());
        let load = move || {
            if let Some(model) = lock(&loaded).get(&source) {
                return Ok(model.clone());
            }
            let model = Arc::new(place.read(M::load)?);
            lock(&loaded).insert(source, model.clone());
            Ok(model)
        };
        self.worker.run(load).await
    }

    /// The model's own limit on its context, if that is known without reading its files.
    pub(crate) fn known_positions(&self) -> Option<usize> {
        const OF_DEFAULT_MODEL: usize = 32_768;
        let is_default = self.source.folder.is_none() && self.source.id == DEFAULT_MODEL;
        let loaded = lock(&self.engines).get(&self.source).map(|engine| engine.positions);
        loaded.or(is_default.then_some(OF_DEFAULT_MODEL))
    }

    /// Tests that the language model exists and can run, without fetching or loading its weights.
    pub(crate) async fn inspect(&self) -> Result<(), Error> {
        let check = |folder: &Path| {
            Engine::check_without_weights(folder)?;
            weights::check(folder)
        };
        match self.locate::<Engine>().await? {
            Place::Hub(_) => self.repository().await?.config::<Engine>().await.map(drop),
            place => self.worker.run(move || place.read(check)).await,
        }
    }

    async fn locate<M: Loadable>(&self) -> Result<Place, Error> {
        let source = self.source.clone();
        self.worker.run(move || source.locate(M::EXAMPLE_ID)).await
    }

    async fn repository(&self) -> Result<Repository, Error> {
        let Self { source, settings, progress, worker, .. } = self;
        Repository::new(&source.id, settings.clone(), *progress, worker.clone()).await
    }
}
