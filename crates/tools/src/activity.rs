//! What a scheduler is doing now, and what it has done.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::sync::lock;
use crate::{CallEvent, CallState, CancelToken};

/// A call that is queued, waiting for the approver, or running.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ActiveCall {
    /// The call's id.
    pub tool_call_id: String,
    /// The tool's full name.
    pub tool_name: String,
    /// The call's state when the list was made.
    pub state: CallState,
    pub(crate) cancel: CancelToken,
}

impl ActiveCall {
    /// Cancels this call and leaves the rest.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }
}

/// Counts and times of one tool's calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolStats {
    /// Calls that have ended, in any way.
    pub calls: u64,
    /// Those that failed, bad arguments included.
    pub errors: u64,
    /// Those that were denied or cancelled.
    pub cancelled: u64,
    /// The total time that the calls ran, not counting time in a queue or waiting for approval.
    pub total_time: Duration,
    /// The longest that one ran.
    pub max_time: Duration,
}

#[derive(Debug, Default)]
pub(crate) struct Activity {
    next_key: AtomicU64,
    pub(crate) active: Mutex<BTreeMap<u64, ActiveCall>>,
    pub(crate) stats: Mutex<BTreeMap<String, ToolStats>>,
}

impl Activity {
    /// Lists a call as active, and returns its key.
    pub(crate) fn list(&self, call_id: &str, tool_name: &str, cancel: CancelToken) -> u64 {
        let key = self.next_key.fetch_add(1, Ordering::Relaxed);
        let (tool_call_id, tool_name) = (call_id.to_owned(), tool_name.to_owned());
        let call = ActiveCall { tool_call_id, tool_name, state: CallState::Validating, cancel };
        lock(&self.active).insert(key, call);
        key
    }

    pub(crate) fn update(&self, key: u64, event: &CallEvent) {
        if event.state.is_final() {
            self.unlist(key);
        } else if let Some(call) = lock(&self.active).get_mut(&key) {
            call.state = event.state.clone();
        }
    }

    pub(crate) fn unlist(&self, key: u64) {
        lock(&self.active).remove(&key);
    }

    pub(crate) fn count(&self, tool: &str, ending: &CallState, ran_for: Duration) {
        let mut all = lock(&self.stats);
        let stats = all.entry(tool.to_owned()).or_default();
        stats.calls += 1;
        stats.errors += u64::from(matches!(ending, CallState::Error { .. }));
        stats.cancelled +=
            u64::from(matches!(ending, CallState::Denied { .. } | CallState::Cancelled { .. }));
        stats.total_time += ran_for;
        stats.max_time = stats.max_time.max(ran_for);
    }
}
