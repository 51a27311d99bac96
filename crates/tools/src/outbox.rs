//! The events of a batch, on their way to whoever drives it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use futures::task::AtomicWaker;
use tokio::sync::oneshot;

use crate::activity::Activity;
use crate::{ActiveCall, CallEvent, CallState, CancelToken, lock};

/// Bounded by the number of calls: each has a few states, waits for its requests and its start
/// to be taken, and has at most one progress report here.
#[derive(Default)]
pub(crate) struct Outbox {
    /// An event's sender, if it has one, is to be dropped once the event has been dealt with.
    pub(crate) events: Mutex<VecDeque<(CallEvent, Option<oneshot::Sender<()>>)>>,
    pub(crate) waker: AtomicWaker,
}

/// One call's way to say where it is.
pub(crate) struct Reporter {
    pub(crate) call_id: String,
    pub(crate) tool_name: String,
    outbox: Arc<Outbox>,
    activity: Arc<Activity>,
    key: u64,
}

impl Reporter {
    pub(crate) fn new(
        call_id: String,
        tool_name: String,
        cancel: CancelToken,
        outbox: Arc<Outbox>,
        activity: Arc<Activity>,
    ) -> Self {
        let key = activity.begin(ActiveCall {
            tool_call_id: call_id.clone(),
            tool_name: tool_name.clone(),
            state: CallState::Validating,
            cancel,
        });
        Self { call_id, tool_name, outbox, activity, key }
    }

    pub(crate) fn report(&self, state: CallState) {
        self.send(state, None);
    }

    /// Reports, and waits until the driver has dealt with the event and asked for the next.
    pub(crate) async fn report_and_wait(&self, state: CallState) {
        let (dealt_with, wait) = oneshot::channel();
        self.send(state, Some(dealt_with));
        wait.await.ok();
    }

    /// Takes the call off the active list. Later reports, from a tool's stray task, are dropped.
    pub(crate) fn close(&self) {
        lock(&self.activity.active).remove(&self.key);
    }

    fn send(&self, state: CallState, dealt_with: Option<oneshot::Sender<()>>) {
        let mut active = lock(&self.activity.active);
        match active.get_mut(&self.key) {
            None => return,
            Some(_) if state.is_final() => drop(active.remove(&self.key)),
            Some(call) => call.state = state.clone(),
        }
        let mut events = lock(&self.outbox.events);
        if matches!(state, CallState::Progress { .. }) {
            events.retain(|(old, _)| {
                !matches!(old.state, CallState::Progress { .. }) || old.tool_call_id != self.call_id
            });
        }
        let event = CallEvent {
            tool_call_id: self.call_id.clone(),
            tool_name: self.tool_name.clone(),
            state,
        };
        events.push_back((event, dealt_with));
        drop((events, active));
        self.outbox.waker.wake();
    }
}
