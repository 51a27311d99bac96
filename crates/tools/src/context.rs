use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::task::{self, Poll};

use futures::task::AtomicWaker;
use serde::{Deserialize, Serialize};

use crate::sync::lock;
use crate::{CancelToken, RunInfo};

/// What a running tool knows of its call.
#[derive(Clone)]
pub struct Context {
    pub(crate) call_id: String,
    /// The position of the call in its step.
    pub(crate) index: usize,
    pub(crate) progress: Arc<ProgressReports>,
    pub(crate) cancel: CancelToken,
    pub(crate) run: RunInfo,
}

impl Context {
    /// The call's id.
    pub fn tool_call_id(&self) -> &str {
        &self.call_id
    }

    /// The run's id, its conversation's key, and the sub-agent that made the call.
    pub fn run(&self) -> &RunInfo {
        &self.run
    }

    /// An id that no other call has, and that stays the same when this one is retried or resumed
    /// in another process. Give it to a service that takes an idempotency key.
    pub fn idempotency_key(&self) -> String {
        self.run.key_of(&self.call_id)
    }

    /// A token that is cancelled when the call is cancelled or times out. The tool then has two
    /// seconds to clean up before its future is dropped.
    pub fn cancel_token(&self) -> &CancelToken {
        &self.cancel
    }

    /// Reports progress without waiting. A new report replaces one that has not been read yet.
    pub fn progress(&self, progress: Progress) {
        lock(&self.progress.latest).insert(self.index, progress);
        self.progress.waker.wake();
    }

    /// The caller's value of this type, if it gave one for this run.
    pub fn value<T: Any + Send + Sync>(&self) -> Option<&T> {
        self.run.value()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("call_id", &self.tool_call_id()).finish_non_exhaustive()
    }
}

/// The latest unread progress report of each call of a step.
#[derive(Default)]
pub(crate) struct ProgressReports {
    latest: Mutex<BTreeMap<usize, Progress>>,
    waker: AtomicWaker,
}

impl ProgressReports {
    pub(crate) fn poll_next(&self, cx: &task::Context<'_>) -> Poll<(usize, Progress)> {
        self.waker.register(cx.waker());
        lock(&self.latest).pop_first().map_or(Poll::Pending, Poll::Ready)
    }
}

/// How far a call has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// The work done, in any unit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub done: Option<f64>,
    /// The work in all, in the same unit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<f64>,
    /// What is happening.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl Progress {
    /// `done` out of `total`, if that is known.
    pub fn new(done: f64, total: Option<f64>) -> Self {
        Self { done: Some(done), total, message: None }
    }

    /// Says what is happening.
    #[must_use]
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.message = Some(message.into());
        self
    }
}
