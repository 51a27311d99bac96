//! OpenRouter's `reasoning_details`, which carry the signatures of the service behind it.

use std::collections::HashMap;

use serde_json::{Map, Value};

#[derive(Default)]
pub(super) struct Details {
    pub(super) entries: Vec<Map<String, Value>>,
    /// Where the entry of each index and type is.
    places: HashMap<(Option<u64>, Option<Value>), usize>,
}

impl Details {
    pub(super) fn add(&mut self, piece: Map<String, Value>) {
        let key = (piece.get("index").and_then(Value::as_u64), piece.get("type").cloned());
        // Encrypted data is whole in one piece, and several can share an index.
        let place = self.places.get(&key).filter(|_| !piece.contains_key("data"));
        let Some(entry) = place.and_then(|at| self.entries.get_mut(*at)) else {
            self.places.insert(key, self.entries.len());
            return self.entries.push(piece);
        };
        for (name, value) in piece {
            match (&*name, entry.get_mut(&name), value) {
                ("text" | "summary", Some(Value::String(text)), Value::String(more)) => {
                    text.push_str(&more)
                }
                (_, _, value) if value.is_null() || value == "" => {}
                (_, _, value) => drop(entry.insert(name, value)),
            }
        }
    }
}
