//! Passes calls to the real model, and keeps the file up to date with what it answers.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use futures::{StreamExt, stream};
use lariat_provider_core::{
    CallOptions, Error, LanguageModel, PartStream, StreamPart, StreamResponse,
};
use serde_json::{Value, json};

use super::format::{self, Answer, Ending, ModelFacts};
use super::secrets::Secrets;
use crate::lock;

pub(super) struct Recording {
    path: PathBuf,
    model: ModelFacts,
    secrets: Secrets,
    /// The exchanges as the file holds them, in the order in which their calls began.
    exchanges: Mutex<Vec<Arc<Value>>>,
    /// How many calls had ended when the file was last written. It is locked for a whole write, so
    /// that an older state never replaces a newer one.
    written: Mutex<Option<usize>>,
    /// How many calls have ended.
    ended: AtomicUsize,
}

impl Recording {
    pub(super) fn new(path: PathBuf, model: ModelFacts, secrets: Secrets) -> Self {
        let (exchanges, written, ended) = Default::default();
        Self { path, model, secrets, exchanges, written, ended }
    }

    pub(super) async fn record(
        self: &Arc<Self>,
        request: Value,
        model: &dyn LanguageModel,
        call: &CallOptions,
    ) -> Result<StreamResponse, Error> {
        let exchange = OpenExchange::begin(self.clone(), request);
        match model.do_stream(call).await {
            Ok(mut response) => {
                response.stream = record_stream(response.stream, exchange);
                Ok(response)
            }
            Err(error) => {
                exchange.end(Ending::RequestFailed { error: error.clone() }).await?;
                Err(error)
            }
        }
    }

    pub(super) async fn save(self: &Arc<Self>) -> Result<(), Error> {
        let recording = self.clone();
        format::off_runtime(move || recording.save_blocking()).await
    }

    fn save_blocking(&self) -> Result<(), Error> {
        let mut written = lock(&self.written);
        let ended = self.ended.load(Ordering::SeqCst);
        // Calls that end together share one write.
        if *written != Some(ended) {
            let exchanges = lock(&self.exchanges).clone();
            let exchanges = exchanges.into_iter().map(Arc::unwrap_or_clone).collect();
            format::write_blocking(&self.path, &self.model, exchanges)?;
            *written = Some(ended);
        }
        Ok(())
    }
}

/// Passes the parts on. The last one waits for the file, so that it can report a failure to write.
fn record_stream(parts: PartStream, exchange: OpenExchange) -> PartStream {
    let recorded = stream::unfold(Some((parts, exchange)), |state| async {
        let (mut parts, mut exchange) = state?;
        let item = parts.next().await;
        let ending = match &item {
            Some(Ok(part)) => {
                exchange.push(part);
                if !matches!(part, StreamPart::Finish { .. }) {
                    return Some((item?, Some((parts, exchange))));
                }
                Ending::Complete
            }
            Some(Err(error)) => Ending::StreamFailed { error: error.clone() },
            None => Ending::Complete,
        };
        match exchange.end(ending).await {
            Ok(()) => Some((item?, None)),
            Err(write_failure) => Some((Err(write_failure), None)),
        }
    });
    recorded.fuse().boxed()
}

/// A call that is under way. If it is dropped before it ends, the file says so.
struct OpenExchange {
    recording: Arc<Recording>,
    position: usize,
    request: Value,
    parts: Vec<StreamPart>,
    stage: Stage,
}

enum Stage {
    Answering,
    Saving,
    Done,
}

impl OpenExchange {
    /// Takes the call's place in the file now, so that identical requests keep their order.
    fn begin(recording: Arc<Recording>, request: Value) -> Self {
        let unanswered = json!({ "request": request, "response": Answer::default() });
        let position = {
            let mut exchanges = lock(&recording.exchanges);
            exchanges.push(Arc::new(unanswered));
            exchanges.len() - 1
        };
        Self { recording, position, request, parts: Vec::new(), stage: Stage::Answering }
    }

    fn push(&mut self, part: &StreamPart) {
        if !matches!(part, StreamPart::Raw { .. }) {
            self.parts.push(part.clone());
        }
    }

    async fn end(mut self, ending: Ending) -> Result<(), Error> {
        self.store(ending);
        let result = self.recording.save().await;
        self.stage = Stage::Done;
        result
    }

    fn store(&mut self, ending: Ending) {
        let answer = Answer { parts: std::mem::take(&mut self.parts), ending };
        let response = self.recording.secrets.redact_answer(answer);
        let exchange = Arc::new(json!({ "request": self.request.take(), "response": response }));
        if let Some(place) = lock(&self.recording.exchanges).get_mut(self.position) {
            *place = exchange;
        }
        self.recording.ended.fetch_add(1, Ordering::SeqCst);
        self.stage = Stage::Saving;
    }
}

impl Drop for OpenExchange {
    fn drop(&mut self) {
        match self.stage {
            Stage::Answering => self.store(Ending::Dropped),
            Stage::Saving => {}
            Stage::Done => return,
        }
        let save = SaveOnDrop(self.recording.clone());
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => drop(runtime.spawn_blocking(move || drop(save))),
            Err(_) => drop(save),
        }
    }
}

/// Saves when it is dropped. A runtime that shuts down drops the blocking tasks that it has not
/// started, so this still saves a stream that a test dropped as its last act.
struct SaveOnDrop(Arc<Recording>);

impl Drop for SaveOnDrop {
    fn drop(&mut self) {
        // After a failure the next call, or `Recorder::save`, writes again and reports the error.
        self.0.save_blocking().ok();
    }
}
