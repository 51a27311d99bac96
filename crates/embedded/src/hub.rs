//! Downloads a model from the Hugging Face Hub.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use lariat_provider_core::{Error, ErrorKind};
use lariat_provider_http::{Body, Failure, Service, Settings, Transport};

use crate::cache::{self, Claim, Staging};
use crate::error::{damaged, unwritable};
use crate::files::{self, CONFIG, INDEX, TOKENIZER, WEIGHTS};
use crate::loadable::Loadable;
use crate::weights;
use crate::worker::Worker;

const SERVICE: Service = Service::new("Hugging Face", "https://huggingface.co")
    .key_var("HF_TOKEN")
    .unreachable_advice(
        "the model is downloaded at first use, so check the network and HF_ENDPOINT",
    )
    .read_error(read_error);

const WRITE_SIZE: usize = 1 << 20;
const LOCK_POLL: Duration = Duration::from_millis(100);
const LOCK_TIMEOUT: Duration = Duration::from_secs(60 * 60);

/// One model on the Hub.
pub(crate) struct Repository {
    transport: Transport,
    worker: Worker,
    name: String,
    revision: String,
    progress: bool,
}

/// A `config.json` that describes a model which can run.
pub(crate) struct CheckedConfig {
    bytes: Vec<u8>,
    max_weight_bytes: u64,
}

impl Repository {
    pub(crate) async fn new(
        name: &str,
        settings: Settings,
        progress: bool,
        worker: Worker,
    ) -> Result<Self, Error> {
        // Making a transport reads the system's certificates from disk, which would block the runtime.
        let transport = worker.run(move || Transport::new(SERVICE, settings)).await?;
        Ok(Self { transport, worker, name: name.to_owned(), revision: "main".into(), progress })
    }

    /// Downloads the model to `target`, unless another download completes it first.
    pub(crate) async fn download<M: Loadable>(mut self, target: &Path) -> Result<(), Error> {
        let Some(staging) = self.claim(target).await? else {
            return Ok(());
        };
        let published = self.fetch_and_publish::<M>(staging).await;
        // Dropping `staging` queued a job that removes its folder. An empty job waits for that one.
        self.worker.run(|| Ok(())).await?;
        published
    }

    /// Fetches the configuration, and pins later files to its commit.
    pub(crate) async fn config<M: Loadable>(&mut self) -> Result<CheckedConfig, Error> {
        let mut body = self.get(CONFIG).await?;
        if let Some(commit) = body.header("x-repo-commit").filter(|id| files::is_plain_name(id)) {
            self.revision = commit.to_owned();
        }
        let bytes = body.bytes().await?;
        let max_weight_bytes = M::max_weight_bytes(&bytes).map_err(bad_download)?;
        Ok(CheckedConfig { bytes, max_weight_bytes })
    }

    /// Waits for the download lock. Returns `None` if another download has completed the model.
    async fn claim(&self, target: &Path) -> Result<Option<Staging>, Error> {
        let mut notice = None;
        for _ in 0..LOCK_TIMEOUT.as_millis() / LOCK_POLL.as_millis() {
            let (target, worker) = (target.to_owned(), self.worker.clone());
            match self.worker.run(move || cache::claim(target, worker)).await? {
                Claim::Present => return Ok(None),
                Claim::Ours(staging) => return Ok(Some(staging)),
                Claim::Busy => {}
            }
            let waiting = || self.bar("{spinner} Waiting for another download of {msg}", None);
            notice.get_or_insert_with(waiting).tick();
            tokio::time::sleep(LOCK_POLL).await;
        }
        let message = format!(
            "another process has been downloading {} for an hour; let it finish, or stop it",
            self.name
        );
        Err(Error::new(ErrorKind::Timeout, message))
    }

    async fn fetch_and_publish<M: Loadable>(&mut self, staging: Staging) -> Result<(), Error> {
        // The small files are checked first, so that a model that cannot run costs no large download.
        let config = self.config::<M>().await?;
        self.save(staging.folder.join(CONFIG), config.bytes).await?;
        let tokenizer = self.get(TOKENIZER).await?.bytes().await?;
        self.save(staging.folder.join(TOKENIZER), tokenizer).await?;
        for file in M::OPTIONAL_FILES {
            match self.get(file).await {
                Ok(mut body) => self.save(staging.folder.join(file), body.bytes().await?).await?,
                Err(error) if error.status() == Some(404) => {}
                Err(error) => return Err(error),
            }
        }
        let folder = staging.folder.clone();
        self.worker.run(move || M::check_without_weights(&folder).map_err(bad_download)).await?;
        self.fetch_weights(&staging.folder, config.max_weight_bytes).await?;
        let publish = move || {
            weights::check(&staging.folder).map_err(bad_download)?;
            staging.publish()
        };
        self.worker.run(publish).await
    }

    async fn fetch_weights(&self, folder: &Path, mut bytes_left: u64) -> Result<(), Error> {
        let index = match self.get(WEIGHTS).await {
            Ok(body) => return self.stream(body, folder, WEIGHTS, &mut bytes_left).await,
            Err(error) if error.status() == Some(404) => self.get(INDEX).await?.bytes().await?,
            Err(error) => return Err(error),
        };
        for shard in files::shards(&index).map_err(bad_download)? {
            self.stream(self.get(&shard).await?, folder, &shard, &mut bytes_left).await?;
        }
        self.save(folder.join(INDEX), index).await
    }

    async fn get(&self, file: &str) -> Result<Body, Error> {
        let path = format!("{}/resolve/{}/{file}", self.name, self.revision);
        self.transport.get(&path).follow_redirects().send().await.map_err(|error| {
            let message = format!("cannot download {file} of {}: {error}", self.name);
            error.with_message(message)
        })
    }

    /// Writes a body to `file` as it arrives, and fails if it is larger than `bytes_left`.
    async fn stream(
        &self,
        mut body: Body,
        folder: &Path,
        file: &str,
        bytes_left: &mut u64,
    ) -> Result<(), Error> {
        let length = body.header("content-length").and_then(|length| length.parse().ok());
        let bar = self.bar("Downloading {msg} {wide_bar} {bytes}/{total_bytes} {eta}", length);
        let mut pending = Vec::new();
        while let Some(chunk) = body.chunk().await? {
            let too_large = || bad_download(damaged(file, "it is larger than the model can be"));
            *bytes_left = bytes_left.checked_sub(chunk.len() as u64).ok_or_else(too_large)?;
            bar.inc(chunk.len() as u64);
            pending.extend_from_slice(&chunk);
            if pending.len() >= WRITE_SIZE {
                let (path, bytes) = (folder.join(file), std::mem::take(&mut pending));
                self.worker.run(move || append(&path, &bytes)).await?;
            }
        }
        self.save(folder.join(file), pending).await
    }

    /// Appends the last bytes of a file and syncs it, so that a published model survives a crash.
    async fn save(&self, path: PathBuf, bytes: Vec<u8>) -> Result<(), Error> {
        self.worker.run(move || append(&path, &bytes)?.sync_all().map_err(unwritable(&path))).await
    }

    /// A progress bar, which is hidden unless it was asked for and stderr is a terminal.
    fn bar(&self, template: &str, length: Option<u64>) -> ProgressBar {
        let Some(style) = ProgressStyle::with_template(template).ok().filter(|_| self.progress)
        else {
            return ProgressBar::hidden();
        };
        length
            .map_or_else(ProgressBar::no_length, ProgressBar::new)
            .with_style(style)
            .with_message(self.name.clone())
            .with_finish(ProgressFinish::AndClear)
    }
}

fn append(path: &Path, bytes: &[u8]) -> Result<File, Error> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(unwritable(path))?;
    }
    let file = File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(bytes).map(|()| file)).map_err(unwritable(path))
}

/// A damaged file that came from the server is the server's fault, not the disk's.
fn bad_download(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Storage => Error::new(
            ErrorKind::Protocol,
            format!("the downloaded {error}; nothing was kept, so check HF_ENDPOINT and try again"),
        ),
        _ => error,
    }
}

fn read_error(failure: &Failure<'_>) -> Error {
    let words = failure.message();
    match failure.status() {
        // The Hub answers 401 for a model that does not exist too, so as not to reveal private ones.
        Some(401 | 403) => failure.error_with_advice(
            ErrorKind::Auth,
            &words,
            "check the model's name, and for a private or gated model HF_TOKEN",
        ),
        Some(404) => failure.error_with_advice(
            ErrorKind::ModelNotFound,
            &words,
            "check the model's name and that it has safetensors weights, or the path if you meant a folder",
        ),
        _ => failure.error(failure.kind(), &words),
    }
}
