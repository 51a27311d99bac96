//! The notes that the server stores with each run of a journal. Their names are part of the stored
//! format.

use std::borrow::Cow;

use lariat_agent_loop::provider_core::{Metadata, Role};
use lariat_agent_loop::{Message, RunRecord};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::choice::Choice;

/// The client's id for the message that began the run.
pub(crate) const MESSAGE_ID: &str = "lariat.messageId";
/// The first message's metadata. It is kept as JSON text, because JSON made of many small values
/// takes a hundred times the memory once it is parsed.
pub(crate) const METADATA: &str = "lariat.metadataJson";
/// The first message's `data-*` parts, as the JSON text of an array.
pub(crate) const DATA_PARTS: &str = "lariat.dataPartsJson";
/// The metadata as a value, which is how the first release stored it.
const PARSED_METADATA: &str = "lariat.metadata";
/// The `data-*` parts as a value, which is how the first release stored them.
const PARSED_DATA_PARTS: &str = "lariat.dataParts";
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

/// The notes that belong to the run's first message. They are copied when its answer is
/// regenerated.
pub(crate) fn of_question(run: &RunRecord) -> Vec<(&'static str, Value)> {
    let names = [METADATA, DATA_PARTS, PARSED_METADATA, PARSED_DATA_PARTS].into_iter();
    names.filter_map(|name| Some((name, run.note(name)?.clone()))).collect()
}

pub(crate) fn choice(run: &RunRecord) -> Choice {
    run.note(CHOICE).and_then(|note| Choice::deserialize(note).ok()).unwrap_or_default()
}

/// How many times in a row the run has failed over without storing a step.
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

/// A steering message has no run of its own to carry notes. They go in its provider options under
/// this provider name, which no backend reads.
const STEERING: &str = "lariat";

/// A copy of `message` that carries the client's `id` and the `notes`.
pub(crate) fn steering_message(id: &str, message: &Message, notes: &[(&str, Value)]) -> Message {
    let mut options = Metadata::new().with(STEERING, MESSAGE_ID, id);
    for (name, value) in notes.iter().cloned() {
        options.insert(STEERING, name, value);
    }
    message.clone().with_provider_options(options)
}

/// The note `name` of a message that steered a run.
fn steering_note<'a>(message: &'a Message, name: &str) -> Option<&'a Value> {
    message.provider_options().get(STEERING, name)
}

pub(crate) fn steering_id(message: &Message) -> Option<&str> {
    steering_note(message, MESSAGE_ID)?.as_str()
}

/// The messages that steered the run, in order. A regenerated run has them in its input.
pub(crate) fn steering(run: &RunRecord) -> impl Iterator<Item = &Message> {
    let earlier = run.input().iter().filter(|message| steering_id(message).is_some());
    earlier.chain(run.messages().iter().filter(|message| message.role() == Role::User))
}

/// What a user's message holds besides its content, as JSON text.
pub(crate) struct Extras<'a> {
    pub(crate) metadata: Option<Cow<'a, str>>,
    data_parts: Option<Cow<'a, str>>,
}

impl<'a> Extras<'a> {
    pub(crate) fn of_run(run: &'a RunRecord) -> Self {
        Self::read(|name| run.note(name))
    }

    pub(crate) fn of_steering(message: &'a Message) -> Self {
        Self::read(|name| steering_note(message, name))
    }

    fn read(note: impl Fn(&str) -> Option<&'a Value>) -> Self {
        let json = |name, parsed_name| match note(name).and_then(Value::as_str) {
            // Validate the text, because it is copied into a response unparsed and the store may be
            // damaged.
            Some(text) => serde_json::from_str::<&RawValue>(text).ok().map(|it| it.get().into()),
            None => note(parsed_name).map(|value| value.to_string().into()),
        };
        Self {
            metadata: json(METADATA, PARSED_METADATA),
            data_parts: json(DATA_PARTS, PARSED_DATA_PARTS),
        }
    }

    /// The `data-*` parts with commas between them, unless there are none.
    pub(crate) fn data_parts(&self) -> Option<&str> {
        let parts = self.data_parts.as_deref()?.strip_prefix('[')?.strip_suffix(']')?;
        Some(parts).filter(|parts| !parts.trim().is_empty())
    }
}
