//! The user's messages of a run, as JSON text.

use std::borrow::Cow;

use lariat_agent_loop::provider_core::Content;
use lariat_agent_loop::{Message, RunRecord};
use serde_json::json;

use super::item::{self, with};
use crate::notes::{self, Extras};

/// The message that began `run`, then those that steered it, with the `undelivered` ones last.
///
/// They all come before the answer, which is one message however often it was steered. A client
/// looks for approvals only in its last message.
pub(super) fn all(run: &RunRecord, undelivered: &[Message]) -> Vec<String> {
    let first = run.input().iter().filter(|message| notes::steering_id(message).is_none());
    let mut messages = vec![render(notes::message_id(run), first, &Extras::of_run(run))];
    for (position, message) in notes::steering(run).chain(undelivered).enumerate() {
        // An application can steer a journal itself, with a message that has no id.
        let generated_id = || Cow::Owned(format!("{}-{position}", run.id()));
        let id = notes::steering_id(message).map_or_else(generated_id, Cow::Borrowed);
        messages.push(render(&id, [message].into_iter(), &Extras::of_steering(message)));
    }
    messages
}

fn render<'a>(
    id: &str,
    messages: impl Iterator<Item = &'a Message>,
    extras: &Extras<'_>,
) -> String {
    let parts = messages.flat_map(Message::content).filter_map(|content| match content {
        Content::Text(piece) => Some(json!({"type": "text", "text": piece.text})),
        Content::File(file) => Some(with(item::file(file), "filename", file.filename.as_deref())),
        _ => None,
    });
    let mut parts: Vec<Cow<'_, str>> = parts.map(|part| part.to_string().into()).collect();
    parts.extend(extras.data_parts().map(Cow::Borrowed));
    let mut json = format!(r#"{{"id":{},"role":"user","parts":[{}]"#, json!(id), parts.join(","));
    if let Some(metadata) = &extras.metadata {
        json.extend([r#","metadata":"#, metadata]);
    }
    json + "}"
}
