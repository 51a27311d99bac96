//! The folder that the tools work in, and the settings that they share.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::environment::Withheld;
use crate::error::Fault;
use crate::{Error, ErrorKind};

/// One folder, and the tools that work in it. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Project {
    pub(crate) folder: Arc<Path>,
    pub(crate) output_limit: usize,
    pub(crate) command_timeout: Duration,
    pub(crate) withheld: Arc<Withheld>,
}

impl Project {
    /// The project in `folder`, which must exist and need not be a repository.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let given = folder.as_ref();
        let folder = fs::canonicalize(given).map_err(Fault::io("open the folder", given))?;
        if !folder.is_dir() {
            return Err(Error::new(ErrorKind::Storage, format!("{given:?} is not a folder")));
        }
        let command_timeout = Duration::from_secs(120);
        Ok(Self {
            folder: folder.into(),
            output_limit: 4000,
            command_timeout,
            withheld: Arc::default(),
        })
    }

    /// The most bytes of a file, listing or output that one call gives, from 256 to 16 MiB.
    /// The default, 4,000, suits a context of 4,096 tokens: raise it for a larger one.
    #[must_use]
    pub fn output_limit(self, bytes: usize) -> Self {
        Self { output_limit: bytes.clamp(256, 16 << 20), ..self }
    }

    /// The time limit of `shell`, and of declared commands that set none. 2 minutes by default.
    #[must_use]
    pub fn command_timeout(self, limit: Duration) -> Self {
        Self { command_timeout: limit, ..self }
    }

    /// Lets commands inherit this environment variable. By default they inherit all but Lariat's
    /// own: the providers' keys and addresses, the server's token and the store's URL.
    #[must_use]
    pub fn pass_env(mut self, name: &str) -> Self {
        Arc::make_mut(&mut self.withheld).0.remove(name);
        self
    }

    /// Keeps one more environment variable from commands, and so from the model.
    #[must_use]
    pub fn hide_env(mut self, name: &str) -> Self {
        Arc::make_mut(&mut self.withheld).0.insert(name.to_owned());
        self
    }

    /// The folder, as an absolute path with no link in it.
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}
