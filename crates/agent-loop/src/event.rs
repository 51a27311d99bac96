use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use lariat_provider_core::{BlockId, FinishReason, RawToolCall, Warning};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CallEvent, Error, RunResult, StreamPart, Usage};

/// Something that happened in a run. The last one is always `RunEnd`, which is the only one
/// that cannot be deserialized.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Event {
    /// A request goes to a model. `StepEnd` or `StepRetracted` follows, unless the run is cancelled.
    #[non_exhaustive]
    StepStart {
        /// The step's number, from 1. A retry repeats it.
        step: usize,
        /// The model, as `provider:model`.
        model: String,
    },
    /// Something was left out or changed, or an answer looks wrong, such as an empty one.
    #[non_exhaustive]
    Warning {
        /// The warning.
        warning: Box<Warning>,
    },
    /// More of the answer.
    #[non_exhaustive]
    TextDelta {
        /// The block.
        id: BlockId,
        /// What to append.
        delta: String,
    },
    /// More of the model's reasoning.
    #[non_exhaustive]
    ReasoningDelta {
        /// The block.
        id: BlockId,
        /// What to append.
        delta: String,
    },
    /// The model has called a tool, of the agent's or of the provider's.
    ToolCall(Box<RawToolCall>),
    /// A call to one of the agent's tools has moved to a new state.
    ToolState(Box<CallEvent>),
    /// The model has finished the step. Its calls may still be running.
    #[non_exhaustive]
    StepEnd {
        /// Why it stopped.
        finish_reason: FinishReason,
        /// The tokens spent.
        usage: Box<Usage>,
    },
    /// The step failed: drop everything since its `StepStart`, text and calls alike.
    #[non_exhaustive]
    StepRetracted {
        /// Why.
        error: Error,
        /// The wait before it is tried again, on this model or the next. `None` if the run fails.
        #[serde(skip_serializing_if = "Option::is_none")]
        retry_in_ms: Option<u64>,
    },
    /// The run has ended.
    #[serde(skip_deserializing)]
    RunEnd(RunResult),
    /// The conversation was shortened for the model. The history stays whole.
    #[non_exhaustive]
    Compacted {
        /// About how many tokens the prompt had.
        tokens_before: u64,
        /// About how many it has now.
        tokens_after: u64,
        /// How many more messages the summary stands for. It is 0 if only old results were cleared.
        messages_removed: usize,
    },
    /// The value of a typed run so far. It replaces the one before it, and has not been checked
    /// against the type.
    ///
    /// A string appears as far as it has been written, and a number only once it is complete. Past
    /// 4 KiB, an event is sent only when the value has grown by a thirty-second, which keeps the
    /// total parsing time linear.
    #[non_exhaustive]
    PartialObject {
        /// The value. It is null when the one before is taken back, because its step was retracted
        /// or the run takes another step.
        value: Value,
    },
    /// An event of a sub-agent. Its ending is the [state](Self::ToolState) of the call to it.
    #[non_exhaustive]
    Child {
        /// The id of the call that started the sub-agent.
        tool_call_id: String,
        /// The sub-agent's name as a tool.
        tool_name: String,
        /// The event, which is `Child` again for a sub-agent further down.
        event: Box<Event>,
    },
    /// Any other part of the model's stream, such as the start of a block, a source or a file.
    /// A kind of part that comes this way always will.
    #[serde(untagged)]
    Part(Box<StreamPart>),
}

impl Event {
    pub(crate) fn warning(warning: Warning) -> Self {
        Self::Warning { warning: Box::new(warning) }
    }
}

/// Hands events from the driver to the `Run` that polls it, one at a time and with no queue.
#[derive(Clone, Default)]
pub(crate) struct Events(Arc<Mutex<Option<Event>>>);

impl Events {
    /// Pauses the driver until the consumer asks for the next event. It needs no waker: the
    /// `Run` answers this `Pending` with `Ready`, so it will be polled again.
    pub(crate) fn emit(&self, event: Event) -> impl Future<Output = ()> {
        let mut event = Some(event);
        std::future::poll_fn(move |_| {
            let mut slot = self.slot();
            if event.is_some() {
                *slot = event.take();
            }
            if slot.is_some() { Poll::Pending } else { Poll::Ready(()) }
        })
    }

    pub(crate) fn slot(&self) -> MutexGuard<'_, Option<Event>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
