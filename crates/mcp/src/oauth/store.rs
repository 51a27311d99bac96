//! Where logins are kept.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use lariat_tools::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind};

const FORMAT: u32 = 1;
/// How long to wait for the lock. It must exceed the time that another process needs for a refresh.
const LOCK_WAIT: Duration = Duration::from_secs(60);

/// Keeps logins, such as in a keychain or a database. [`TokenFile`] keeps them in a file.
///
/// A login is an opaque text that holds tokens. Its key is the server's URL without the query, so
/// two servers with the same name in different configs never share one.
#[async_trait]
pub trait TokenStore: Send + Sync {
    /// The login for a server, if there is one. It is asked for before each request.
    async fn load(&self, url: &str) -> Result<Option<String>, Error>;

    /// Keeps a login in place of any earlier one.
    async fn save(&self, url: &str, login: &str) -> Result<(), Error>;

    /// Forgets a login. Having none is not an error.
    async fn remove(&self, url: &str) -> Result<(), Error>;

    /// Keeps other writers out until the returned value is dropped. It is held around every
    /// `save` and `remove`, and through a refresh. A store that several programs share needs it,
    /// because a refresh token may be used only once. By default it does nothing.
    async fn lock(&self, url: &str) -> Result<Box<dyn Send>, Error> {
        let _ = url;
        Ok(Box::new(()))
    }
}

/// Logins in a JSON file that only its owner can read. Several programs can share it.
#[derive(Clone, Debug)]
pub struct TokenFile(PathBuf);

#[derive(Deserialize, Serialize)]
struct Contents {
    format: u32,
    #[serde(default)]
    logins: BTreeMap<String, String>,
}

impl TokenFile {
    /// The file and its folder are made at the first login.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let path = self.0.clone();
        let done = tokio::task::spawn_blocking(move || work(&path)).await;
        done.unwrap_or_else(|cause| Err(cause.into())).map_err(|cause| self.error(&cause))
    }

    async fn set(&self, url: &str, login: Option<&str>) -> Result<(), Error> {
        let (url, login) = (url.to_owned(), login.map(str::to_owned));
        self.on_disk(move |path| {
            let mut contents = read(path)?;
            match login {
                Some(login) => contents.logins.insert(url, login),
                None => contents.logins.remove(&url),
            };
            // A temporary file is created with owner-only permissions, and the rename is atomic.
            let mut file = tempfile::NamedTempFile::new_in(make_folder(path)?)?;
            file.write_all(&serde_json::to_vec_pretty(&contents)?)?;
            file.as_file().sync_all()?;
            file.persist(path)?;
            Ok(())
        })
        .await
    }

    fn error(&self, cause: &io::Error) -> Error {
        let message = format!("the token file {} cannot be used: {cause}", self.0.display());
        Error::new(ErrorKind::Storage, message)
    }
}

#[async_trait]
impl TokenStore for TokenFile {
    async fn load(&self, url: &str) -> Result<Option<String>, Error> {
        Ok(self.on_disk(read).await?.logins.remove(url))
    }

    async fn save(&self, url: &str, login: &str) -> Result<(), Error> {
        self.set(url, Some(login)).await
    }

    async fn remove(&self, url: &str) -> Result<(), Error> {
        self.set(url, None).await
    }

    async fn lock(&self, _: &str) -> Result<Box<dyn Send>, Error> {
        // Lock a separate file, because each write replaces the token file.
        let open = |path: &Path| {
            make_folder(path)?;
            File::options().create(true).append(true).open(path.with_added_extension("lock"))
        };
        let file = self.on_disk(open).await?;
        let deadline = tokio::time::Instant::now() + LOCK_WAIT;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Box::new(file)),
                Err(TryLockError::WouldBlock) if tokio::time::Instant::now() < deadline => {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(self.error(&io::Error::other("another program keeps it locked")));
                }
                Err(TryLockError::Error(cause)) => return Err(self.error(&cause)),
            }
        }
    }
}

fn read(path: &Path) -> io::Result<Contents> {
    let bytes = match fs::read(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
        other => other?,
    };
    if bytes.trim_ascii().is_empty() {
        return Ok(Contents { format: FORMAT, logins: BTreeMap::new() });
    }
    // Leave the parser's message out of the error, because it could quote a token.
    match serde_json::from_slice::<Contents>(&bytes) {
        Ok(contents) if contents.format == FORMAT => Ok(contents),
        Ok(_) => Err(io::Error::other("a later release wrote it; upgrade Lariat")),
        Err(_) => Err(io::Error::other("it is damaged; delete it, and log in again")),
    }
}

fn make_folder(file: &Path) -> io::Result<&Path> {
    let folder = file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    fs::create_dir_all(folder).map(|()| folder)
}
