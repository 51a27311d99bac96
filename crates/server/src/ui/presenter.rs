//! Decides how runs, approvals and errors appear to a client.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use lariat_agent_loop::{Agent, Journal, Pending, RunRecord};
use lariat_artifacts::Collector;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::translator::Translator;
use super::{Redaction, item, message, question};
use crate::Error;

/// Everything that a client is told of a run is rendered here.
#[derive(Clone, Debug)]
pub(crate) struct Presenter {
    pub(crate) collector: Collector,
    pub(crate) redaction: Redaction,
    /// The agent that is served, if there is only one. A typed one finds the object in an answer.
    pub(crate) agent: Option<Agent>,
}

impl Presenter {
    pub(crate) fn new(collector: Collector) -> Self {
        Self { collector, redaction: Redaction::new(), agent: None }
    }

    /// A translator that starts with the first `steps` steps of `run`.
    pub(crate) fn translator(&self, run: &RunRecord, steps: usize) -> Translator {
        Translator::replay(self.clone(), run, steps, &[])
    }

    /// The messages of one of the journal's runs, as JSON text.
    ///
    /// An answer under way is left to the stream, because some clients would add the replay to it.
    pub(crate) fn messages(&self, journal: &Journal, run: &RunRecord) -> Vec<String> {
        let (pending, undelivered) = match run.is_open() {
            true => (journal.pending(), journal.waiting_messages()),
            false => Default::default(),
        };
        let mut messages = question::all(run, undelivered);
        if !run.is_open() || !pending.is_empty() {
            messages.push(message::answer(self, run, &pending).to_string());
        }
        messages
    }

    /// An entry in a list of approvals. Its `digest` covers only what is shown, so that it tells
    /// nothing of a hidden value.
    pub(crate) fn approval(&self, pending: &Pending) -> Value {
        let shown = item::pending_json(&self.redaction.shown_request(pending));
        let digest = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(shown.to_string()));
        item::with(shown, "digest", Some(digest))
    }

    /// The text that a client gets for `error`.
    pub(crate) fn error(&self, error: &Error) -> String {
        self.redaction.shown_error(error)
    }
}
