//! What the gateway has said of a battle, in its own JSON, for clients that want it unchanged.

use std::collections::VecDeque;

use serde_json::Value;

use crate::Link;

const MAX_LINES: usize = 200;

#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    pub(crate) room: Value,
    pub(crate) view: Value,
    /// The lines of the log since this side's last action.
    pub(crate) log: VecDeque<Value>,
    /// The last error, until the battle moves on.
    pub(crate) error: Option<String>,
    pub(crate) winner: Option<i64>,
}

impl Record {
    pub(crate) fn note(&mut self, frame: &Value, link: &Link) {
        let redacted = |text: &Value| link.redact(text.as_str().unwrap_or_default());
        match frame["type"].as_str() {
            Some("room") => (self.room, self.error) = (frame["room"].clone(), None),
            Some("turn") => self.error = None,
            Some("end") => self.winner = frame["winner"].as_i64(),
            Some("error") => self.error = Some(redacted(&frame["message"])),
            Some("state") => {}
            _ => return,
        }
        if frame["view"].is_object() {
            self.view = frame["view"].clone();
        }
        for line in frame["log"].as_array().into_iter().flatten().filter(|line| line.is_object()) {
            if self.log.len() == MAX_LINES {
                self.log.pop_front();
            }
            let mut line = line.clone();
            line["text"] = redacted(&line["text"]).into();
            self.log.push_back(line);
        }
    }
}
