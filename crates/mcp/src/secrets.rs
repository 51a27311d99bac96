//! Keeps keys and tokens out of errors and logs.

use std::cmp::Reverse;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::sync::lock;

/// Shorter values are not redacted, since `1` or `true` would match half of every message.
const MIN_SECRET_BYTES: usize = 6;

/// The secrets of one server. Clones share them, so that a refreshed token is known everywhere.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Arc<Mutex<Vec<String>>>);

impl Secrets {
    pub(crate) fn add(&self, secret: &str) {
        let mut secrets = lock(&self.0);
        if secret.len() >= MIN_SECRET_BYTES && !secrets.iter().any(|known| known == secret) {
            secrets.push(secret.to_owned());
            // One secret may be part of another, so the longest is replaced first.
            secrets.sort_by_key(|secret| Reverse(secret.len()));
        }
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        let secrets = lock(&self.0);
        secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
    }

    pub(crate) fn redact_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.redact_json(field)),
            _ => {}
        }
    }
}
