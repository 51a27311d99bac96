//! Collects the parts of one call, even if the backend fails, hangs or panics.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use lariat_provider_core::{CallOptions, Error, Finish, LanguageModel, RawToolCall, StreamPart};
use serde_json::{Value, json};
use tokio::time::timeout;

/// A stream with more parts than this counts as endless.
const MAX_PARTS: usize = 1_000_000;

pub(super) struct Transcript {
    pub(super) items: Vec<Result<StreamPart, Error>>,
    pub(super) end: End,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    /// `do_stream` failed, so the only item is its error.
    Refused,
    Closed,
    Hung,
    Panicked,
}

impl Transcript {
    pub(super) async fn record(
        model: &dyn LanguageModel,
        call: &CallOptions,
        hang_timeout: Duration,
    ) -> Self {
        let mut items = Vec::new();
        let read = async {
            let mut stream = match timeout(hang_timeout, model.do_stream(call)).await {
                Ok(Ok(response)) => response.stream,
                Ok(Err(error)) => {
                    items.push(Err(error));
                    return End::Refused;
                }
                Err(_) => return End::Hung,
            };
            loop {
                match timeout(hang_timeout, stream.next()).await {
                    Ok(Some(item)) if items.len() < MAX_PARTS => items.push(item),
                    Ok(None) => return End::Closed,
                    _ => return End::Hung,
                }
            }
        };
        let end = AssertUnwindSafe(read).catch_unwind().await.unwrap_or(End::Panicked);
        Self { items, end }
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &StreamPart> {
        self.items.iter().flatten()
    }

    pub(super) fn error(&self) -> Option<&Error> {
        self.items.iter().find_map(|item| item.as_ref().err())
    }

    pub(super) fn finish(&self) -> Option<Finish> {
        self.parts().find_map(|part| match part {
            StreamPart::Finish { finish_reason, .. } => Some(finish_reason.unified),
            _ => None,
        })
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &RawToolCall> {
        self.parts().filter_map(|part| match part {
            StreamPart::ToolCall(call) => Some(call),
            _ => None,
        })
    }

    /// The items as JSON, without what may differ between two right answers: ids are numbered
    /// in order of appearance, since a backend may draw them at random, and times are left out.
    pub(super) fn comparable(&self) -> Vec<Value> {
        let mut numbers = HashMap::new();
        let items = self.items.iter().map(|item| {
            let mut json = item.as_ref().map_or_else(|error| json!(error), |part| json!(part));
            for (key, value) in json.as_object_mut().into_iter().flatten() {
                match key.as_str() {
                    "id" | "toolCallId" | "approvalId" => {
                        let next = numbers.len();
                        *value = (*numbers.entry(value.to_string()).or_insert(next)).into();
                    }
                    "timestamp" => *value = Value::Null,
                    _ => {}
                }
            }
            json
        });
        items.collect()
    }

    /// What the model said and asked for, and why it stopped.
    pub(super) fn content_and_finish(&self) -> (Vec<&str>, Option<Finish>) {
        let said = self.parts().filter_map(|part| match part {
            StreamPart::TextDelta { delta, .. } | StreamPart::ReasoningDelta { delta, .. } => {
                Some(delta.as_str())
            }
            StreamPart::ToolCall(call) => Some(call.input.as_str()),
            _ => None,
        });
        (said.collect(), self.finish())
    }
}
