//! What the server keeps with each run of a journal. The names are part of the stored format.

use lariat_agent_loop::RunRecord;
use serde::Deserialize;
use serde_json::Value;

use crate::agents::Choice;

/// The client's id for the message that began the run.
pub(crate) const MESSAGE_ID: &str = "lariat.messageId";
/// That message's metadata.
pub(crate) const METADATA: &str = "lariat.metadata";
/// That message's `data-*` parts.
pub(crate) const DATA_PARTS: &str = "lariat.dataParts";
/// The agent and model that were asked for.
pub(crate) const CHOICE: &str = "lariat.choice";
/// The ticket of the last driver.
pub(crate) const DRIVER: &str = "lariat.driver";
/// How often the run was taken up after its driver had gone.
pub(crate) const TAKEOVERS: &str = "lariat.takeovers";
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
    run.note(TAKEOVERS).and_then(Value::as_u64).unwrap_or(0)
}

pub(crate) fn failure(run: &RunRecord) -> Option<&str> {
    run.note(FAILURE)?.as_str()
}

pub(crate) fn warning(run: &RunRecord) -> Option<&str> {
    run.note(WARNING)?.as_str()
}
