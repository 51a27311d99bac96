//! Where a conversation is kept in a store. The keys are part of the stored format.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;

const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'%');

/// The prefix of every conversation's key.
pub(crate) const CHATS: &str = "chat/";

/// Names one caller's conversation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub(crate) struct Chat {
    pub(crate) caller: String,
    pub(crate) id: String,
}

impl Chat {
    /// The key of its journal.
    pub(crate) fn key(&self) -> String {
        folder(&self.caller) + &escape(&self.id)
    }

    pub(crate) fn of_key(key: &str) -> Option<Self> {
        let (caller, id) = key.strip_prefix(CHATS)?.split_once('/')?;
        Some(Self { caller: unescape(caller)?, id: unescape(id)? })
    }

    /// Parses the key of an orphaned run. Format 1 stored a `Chat` as JSON in a run's marker, and
    /// later formats store the journal's key.
    pub(crate) fn of_marker(marker: &str) -> Option<Self> {
        Self::of_key(marker).or_else(|| serde_json::from_str(marker).ok())
    }

    /// The prefix of the logs in which format 1 recorded that this conversation waits for answers.
    pub(crate) fn format_1_waiting_prefix(&self) -> String {
        format!("waiting/{}/{}/", escape(&self.caller), escape(&self.id))
    }
}

/// The prefix of the keys of one caller's conversations.
pub(crate) fn folder(caller: &str) -> String {
    format!("{CHATS}{}/", escape(caller))
}

fn escape(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED).to_string()
}

fn unescape(name: &str) -> Option<String> {
    Some(percent_decode_str(name).decode_utf8().ok()?.into_owned())
}
