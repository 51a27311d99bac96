//! Answers calls from a recording.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::Mutex;

use futures::stream;
use lariat_provider_core::{CallOptions, Error, ErrorKind, StreamPart, StreamResponse, Warning};
use serde_json::Value;

use super::format::{Answer, Ending, Exchange, HOW_TO_RECORD};
use super::mismatch::diff_from_nearest;
use crate::lock;

pub(super) struct Playback {
    path: PathBuf,
    by_request: HashMap<Value, Answers>,
}

/// The answers to one request.
struct Answers {
    /// Where in the file the request first appears.
    position: usize,
    unplayed: Mutex<VecDeque<Answer>>,
}

impl Playback {
    pub(super) fn new(path: PathBuf, exchanges: Vec<Exchange>) -> Self {
        let mut by_request = HashMap::new();
        for (position, Exchange { request, response }) in exchanges.into_iter().enumerate() {
            let none_yet = Answers { position, unplayed: Mutex::default() };
            lock(&by_request.entry(request).or_insert(none_yet).unplayed).push_back(response);
        }
        Self { path, by_request }
    }

    pub(super) fn answer(
        &self,
        request: &Value,
        call: &CallOptions,
    ) -> Result<StreamResponse, Error> {
        let Answer { mut parts, ending } = self.take_answer(request)?;
        let error = match ending {
            Ending::Complete => None,
            Ending::RequestFailed { error } => return Err(error),
            Ending::StreamFailed { error } => Some(error),
            Ending::Dropped => Some(self.read_past_drop()),
        };
        if let Some(StreamPart::StreamStart { warnings, .. }) = parts.first_mut() {
            let why = "a recording does not store it, since it can hold a key";
            if call.include_raw_chunks {
                warnings.push(Warning::unsupported("includeRawChunks", why));
            }
            if call.include_request_body {
                warnings.push(Warning::unsupported("includeRequestBody", why));
            }
        }
        Ok(StreamResponse::new(stream::iter(parts.into_iter().map(Ok).chain(error.map(Err)))))
    }

    fn take_answer(&self, request: &Value) -> Result<Answer, Error> {
        let Some(answers) = self.by_request.get(request) else {
            return Err(self.no_match(request));
        };
        lock(&answers.unplayed).pop_front().ok_or_else(|| {
            let message = format!(
                "this request was made more often than it was recorded in {}; to record again, {HOW_TO_RECORD}",
                self.path.display()
            );
            Error::new(ErrorKind::InvalidRequest, message)
        })
    }

    fn no_match(&self, request: &Value) -> Error {
        // Of two requests that are equally near, the one that is due next is more likely meant.
        let mut recorded: Vec<_> = self.by_request.iter().collect();
        recorded.sort_by_cached_key(|(_, answers)| {
            (lock(&answers.unplayed).is_empty(), answers.position)
        });
        let diff = diff_from_nearest(request, recorded.into_iter().map(|(request, _)| request));
        let message = format!(
            "no request in {} matches this call; to record again, {HOW_TO_RECORD}\n{}",
            self.path.display(),
            diff.as_deref().unwrap_or("The recording is empty.")
        );
        Error::new(ErrorKind::InvalidRequest, message)
    }

    fn read_past_drop(&self) -> Error {
        let message = format!(
            "this answer was dropped before its end when {} was recorded, so the rest is not known; to record again, {HOW_TO_RECORD}",
            self.path.display()
        );
        Error::new(ErrorKind::Truncated, message).with_retryable(false)
    }
}
