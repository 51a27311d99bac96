//! The file of a recording. It is a stored format: what a release wrote must open in every later
//! one, and `tests/formats` holds a sample of each version.

use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fmt, fs};

use lariat_provider_core::text_file::without_bom;
use lariat_provider_core::{Capabilities, Error, ErrorKind, LanguageModel, StreamPart};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::layout;

pub(super) const RECORD_VARIABLE: &str = "LARIAT_RECORD";
pub(super) const HOW_TO_RECORD: &str =
    "run the test with LARIAT_RECORD=1 if it uses `Recorder::from_env`, or use `Recorder::record`";

const FORMAT: &str = "lariat-recording";
const VERSION: u64 = 1;

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
}

#[derive(Deserialize)]
pub(super) struct RecordingFile {
    pub(super) model: ModelFacts,
    pub(super) exchanges: Vec<Exchange>,
}

/// What callers can ask of a model without calling it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ModelFacts {
    pub(super) provider: String,
    pub(super) model_id: String,
    capabilities: StoredCapabilities,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct StoredCapabilities {
    constrained_json: bool,
    json_with_tools: bool,
    tool_choice: bool,
    effects: bool,
    keeps_history: bool,
    context_tokens: Option<u64>,
}

impl ModelFacts {
    pub(super) fn of(model: &impl LanguageModel) -> Self {
        let can = model.capabilities();
        Self {
            provider: model.provider().to_owned(),
            model_id: model.model_id().to_owned(),
            capabilities: StoredCapabilities {
                constrained_json: can.constrained_json,
                json_with_tools: can.json_with_tools,
                tool_choice: can.tool_choice,
                effects: can.effects,
                keeps_history: can.keeps_history,
                context_tokens: can.context_tokens,
            },
        }
    }

    pub(super) fn capabilities(&self) -> Capabilities {
        let can = &self.capabilities;
        Capabilities::default()
            .with_constrained_json(can.constrained_json)
            .with_json_with_tools(can.json_with_tools)
            .with_tool_choice(can.tool_choice)
            .with_effects(can.effects)
            .with_keeps_history(can.keeps_history)
            .with_context_tokens(can.context_tokens)
    }
}

#[derive(Deserialize)]
pub(super) struct Exchange {
    pub(super) request: Value,
    pub(super) response: Answer,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Answer {
    pub(super) parts: Vec<StreamPart>,
    pub(super) ending: Ending,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub(super) enum Ending {
    /// The stream ran to its end.
    Complete,
    /// The call failed before there was a stream.
    RequestFailed { error: Error },
    /// The stream gave an error after its parts.
    StreamFailed { error: Error },
    /// The caller stopped reading, so the rest of the answer is not known.
    #[default]
    Dropped,
}

pub(super) async fn read(path: &Path) -> Result<RecordingFile, Error> {
    let path = path.to_owned();
    off_runtime(move || read_blocking(&path)).await
}

fn read_blocking(path: &Path) -> Result<RecordingFile, Error> {
    let shown = path.display();
    let unreadable = |cause: &dyn fmt::Display| {
        storage(format!(
            "cannot read {shown} as a recording: {cause}; to record it again, {HOW_TO_RECORD}"
        ))
    };
    let text = fs::read_to_string(path).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => {
            storage(format!("there is no recording at {shown}; to make it, {HOW_TO_RECORD}"))
        }
        _ => unreadable(&cause),
    })?;
    let text = without_bom(&text);
    let header: Header = serde_json::from_str(text).map_err(|cause| unreadable(&cause))?;
    if header.format != FORMAT {
        return Err(unreadable(&format!("its format is {:?}, not {FORMAT:?}", header.format)));
    }
    if header.version > VERSION {
        return Err(storage(format!(
            "the recording {shown} has format version {}, and this release reads up to {VERSION}; upgrade lariat-testkit",
            header.version
        )));
    }
    serde_json::from_str(text).map_err(|cause| unreadable(&cause))
}

/// Replaces the file. `exchanges` are [`Exchange`]s as JSON, with their secrets removed.
pub(super) fn write_blocking(
    path: &Path,
    model: &ModelFacts,
    exchanges: Vec<Value>,
) -> Result<(), Error> {
    let mut file = json!({ "format": FORMAT, "version": VERSION, "model": model });
    file["exchanges"] = exchanges.into();
    replace_atomically(path, &layout::render(&file)).map_err(|cause| {
        let path = path.display();
        storage(format!("cannot write the recording {path}: {cause}; check the path and the disk"))
    })
}

fn replace_atomically(path: &Path, text: &str) -> io::Result<()> {
    static WRITES: AtomicU64 = AtomicU64::new(0);
    let folder = path.parent().ok_or(io::ErrorKind::InvalidFilename)?;
    fs::create_dir_all(folder)?;
    let number = WRITES.fetch_add(1, Ordering::Relaxed);
    let temporary = folder.join(format!(".recording-{}-{number}.tmp", std::process::id()));
    let write = || {
        let mut file = fs::File::create(&temporary)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()
    };
    write().and_then(|()| fs::rename(&temporary, path)).inspect_err(|_| {
        // The failure to write is the one to report, whether or not this cleanup works.
        fs::remove_file(&temporary).ok();
    })
}

/// Does file work on one of tokio's blocking threads.
pub(super) async fn off_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let failed = |cause: &dyn fmt::Display| {
        storage(format!("the recorder needs a running tokio runtime for its file: {cause}"))
    };
    let runtime = tokio::runtime::Handle::try_current().map_err(|cause| failed(&cause))?;
    runtime.spawn_blocking(work).await.map_err(|cause| failed(&cause))?
}

fn storage(message: String) -> Error {
    Error::new(ErrorKind::Storage, message)
}
