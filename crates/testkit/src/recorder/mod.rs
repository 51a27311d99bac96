//! Records a real model's answers into a file, and replays them.

mod format;
mod layout;
mod mismatch;
mod playback;
mod recording;
mod request;
mod secrets;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use format::{ModelFacts, RECORD_VARIABLE};
use lariat_provider_core::{
    CallOptions, Capabilities, Error, ErrorKind, LanguageModel, StreamResponse, async_trait,
};
use playback::Playback;
use recording::Recording;
use secrets::Secrets;

/// A model that records another model's answers into a file, or replays them from it with no
/// network and no key. Clones share the file. Give each test, and each model, a file of its own.
///
/// ```
/// use lariat_provider_core::LanguageModelExt;
/// use lariat_testkit::{Recorder, Script, ScriptedModel};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("hello.json");
/// # let real_model = ScriptedModel::new([Script::new().text("Hello")]);
/// Recorder::record(&path, real_model).await?.generate("Hi").await?;
///
/// let model = Recorder::replay(&path).await?;
/// assert_eq!(model.generate("Hi").await?.text(), "Hello");
/// assert!(model.generate("Bye").await.is_err());
/// # Ok(()) }
/// ```
///
/// # Matching
///
/// A call gets the answer that was recorded for the same messages, tools and settings, in whatever
/// order the calls come. Identical requests get their answers in the order in which they were
/// recorded, each once. Any other call fails, with a diff against the nearest recorded request.
///
/// These do not count: headers, credentials, the order of a schema's properties, and the ids of
/// tool calls, approvals, messages and sessions. An id inside a text or a tool's result does count.
/// An attached file is stored and compared as a hash.
///
/// # Secrets
///
/// - Headers, request bodies and raw chunks are not stored. A replayed call that asks for the body
///   or for raw chunks gets a warning.
/// - Provider options, provider metadata and the settings of provider tools lose their fields with
///   names such as `authorization`, `apiKey`, `token`, `password` and `headers`.
/// - A credential of eight bytes or more from a call's headers, options or provider tools becomes
///   `[redacted]` wherever it appears, even if the model repeats it over several deltas.
/// - A URL in a call's options, in a provider tool or in an error keeps only its host. The URL of
///   an attached file loses its password and its signature.
///
/// The recorder never sees the backend's own key, which every backend must keep out of its errors.
/// Nor can it recognise a secret in a prompt or a tool's result: name it with
/// [`redact`](Self::redact).
///
/// # Failures
///
/// An error replays where it happened, with its kind, status and retry facts. A stream that the
/// caller dropped replays the parts that were read, and then fails. A replay adds no delays,
/// but an agent still waits before it retries a replayed error.
///
/// Only streams are recorded, so [`LanguageModel::do_generate`] is unsupported.
#[derive(Clone)]
pub struct Recorder {
    path: PathBuf,
    facts: ModelFacts,
    secrets: Secrets,
    mode: Mode,
}

#[derive(Clone)]
enum Mode {
    Record { model: Arc<dyn LanguageModel>, recording: Arc<Recording> },
    Replay(Arc<Playback>),
}

impl Recorder {
    /// Replays `path`, unless the environment variable `LARIAT_RECORD` is `1`. Only then does it
    /// call `make_model`, and record that model. Any value but `1`, `0` or nothing is an error.
    pub async fn from_env<M: LanguageModel + 'static>(
        path: impl AsRef<Path>,
        make_model: impl FnOnce() -> Result<M, Error>,
    ) -> Result<Self, Error> {
        let value = std::env::var_os(RECORD_VARIABLE).unwrap_or_default();
        match value.to_string_lossy().trim() {
            "1" => Self::record(path, make_model()?).await,
            "" | "0" => Self::replay(path).await,
            other => Err(Error::new(
                ErrorKind::InvalidRequest,
                format!("{RECORD_VARIABLE} is {other:?}; set it to 1 to record, or to 0 to replay"),
            )),
        }
    }

    /// Passes each call to `model` and records it. This replaces any file at `path` at once, and
    /// makes its folder.
    ///
    /// The file is written again, atomically, before each call's last part is passed on. If that
    /// fails, the call fails with [`ErrorKind::Storage`].
    pub async fn record(
        path: impl AsRef<Path>,
        model: impl LanguageModel + 'static,
    ) -> Result<Self, Error> {
        let (path, facts) = (path.as_ref().to_owned(), ModelFacts::of(&model));
        let secrets = Secrets::default();
        let recording = Arc::new(Recording::new(path.clone(), facts.clone(), secrets.clone()));
        recording.save().await?;
        Ok(Self { path, facts, secrets, mode: Mode::Record { model: Arc::new(model), recording } })
    }

    /// Answers from the file at `path`, under the recorded model's names and capabilities. It never
    /// writes to the file. A missing file is an error.
    pub async fn replay(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref().to_owned();
        let file = format::read(&path).await?;
        let mode = Mode::Replay(Arc::new(Playback::new(path.clone(), file.exchanges)));
        Ok(Self { path, facts: file.model, secrets: Secrets::default(), mode })
    }

    /// Replaces `text` with `[redacted]` in the requests and answers of later calls.
    ///
    /// Requests are matched after the replacement. So this also serves for a text that differs on
    /// each run, such as today's date or the path of a temporary folder.
    #[must_use]
    pub fn redact(self, text: impl AsRef<str>) -> Self {
        self.secrets.add(text.as_ref());
        self
    }

    /// Writes what has been recorded so far. It does nothing in a replay.
    ///
    /// Call it after dropping a stream early. The file is then written in the background, where a
    /// failure has no call to be reported to.
    pub async fn save(&self) -> Result<(), Error> {
        match &self.mode {
            Mode::Record { recording, .. } => recording.save().await,
            Mode::Replay(_) => Ok(()),
        }
    }
}

#[async_trait]
impl LanguageModel for Recorder {
    fn provider(&self) -> &str {
        &self.facts.provider
    }

    fn model_id(&self) -> &str {
        &self.facts.model_id
    }

    fn capabilities(&self) -> Capabilities {
        self.facts.capabilities()
    }

    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        let request = request::describe(call, &self.secrets)?;
        match &self.mode {
            Mode::Record { model, recording } => recording.record(request, &**model, call).await,
            Mode::Replay(playback) => playback.answer(&request::as_read_back(request), call),
        }
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder")
            .field("path", &self.path)
            .field("is_recording", &matches!(self.mode, Mode::Record { .. }))
            .finish_non_exhaustive()
    }
}
