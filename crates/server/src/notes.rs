//! What the server keeps with each run of a journal. The names are part of the stored format.

use lariat_agent_loop::provider_core::Metadata;
use lariat_agent_loop::tools::flatten_if_too_deep;
use lariat_agent_loop::{Message, RunRecord};
use serde::Deserialize;
use serde_json::Value;

use crate::agents::Choice;
use crate::runs::Question;

/// The client's id for the message that began the run.
pub(crate) const MESSAGE_ID: &str = "lariat.messageId";
/// That message's metadata.
pub(crate) const METADATA: &str = "lariat.metadata";
/// That message's `data-*` parts.
pub(crate) const DATA_PARTS: &str = "lariat.dataParts";
/// The agent and model that were asked for.
pub(crate) const CHOICE: &str = "lariat.choice";
/// How often the run was taken over since it last stored a step.
pub(crate) const TAKEOVERS: &str = "lariat.takeovers";
/// How many steps the run had when it was last taken over.
pub(crate) const TAKEOVER_STEP: &str = "lariat.takeoverStep";
/// What the client should be warned of when the run starts.
pub(crate) const WARNING: &str = "lariat.warning";
/// Why the server itself ended the run.
pub(crate) const FAILURE: &str = "lariat.failure";

pub(crate) fn message_id(run: &RunRecord) -> &str {
    run.note(MESSAGE_ID).and_then(Value::as_str).unwrap_or_default()
}

/// The notes that the run's question left, to be copied when it is answered anew.
pub(crate) fn of_question(run: &RunRecord) -> Vec<(&'static str, Value)> {
    let names = [METADATA, DATA_PARTS].into_iter();
    names.filter_map(|name| Some((name, run.note(name)?.clone()))).collect()
}

pub(crate) fn data_parts(run: &RunRecord) -> &[Value] {
    run.note(DATA_PARTS).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

pub(crate) fn choice(run: &RunRecord) -> Choice {
    run.note(CHOICE).and_then(|note| Choice::deserialize(note).ok()).unwrap_or_default()
}

pub(crate) fn takeovers(run: &RunRecord) -> u64 {
    let number = |name| run.note(name).and_then(Value::as_u64);
    let has_progressed = number(TAKEOVER_STEP).is_some_and(|then| run.steps().len() as u64 > then);
    number(TAKEOVERS).filter(|_| !has_progressed).unwrap_or(0)
}

pub(crate) fn failure(run: &RunRecord) -> Option<&str> {
    run.note(FAILURE)?.as_str()
}

pub(crate) fn warning(run: &RunRecord) -> Option<&str> {
    run.note(WARNING)?.as_str()
}

/// A message that steers a run has no run of its own, so its notes are provider options under this
/// name, which no backend reads.
const STEERING: &str = "lariat";

pub(crate) fn steering_message(question: &Question) -> Message {
    let mut options = Metadata::new().with(STEERING, MESSAGE_ID, &*question.id);
    for (name, mut value) in question.notes.iter().cloned() {
        flatten_if_too_deep(&mut value);
        options.insert(STEERING, name, value);
    }
    question.message.clone().with_provider_options(options)
}

/// The note `name` of a message that steered a run.
pub(crate) fn steering_note<'a>(message: &'a Message, name: &str) -> Option<&'a Value> {
    message.provider_options().get(STEERING, name)
}

pub(crate) fn steering_id(message: &Message) -> Option<&str> {
    steering_note(message, MESSAGE_ID)?.as_str()
}
