//! The settings that decide how runs, approvals and errors appear to a client.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use lariat_agent_loop::{Agent, Pending};
use lariat_artifacts::Collector;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Redaction, item};
use crate::Error;

/// How a server renders things for its clients.
#[derive(Clone, Debug)]
pub(crate) struct Presenter {
    pub(crate) collector: Collector,
    pub(crate) redaction: Redaction,
    /// The agent that is served, if there is only one. A typed agent is needed to extract the
    /// object from an answer.
    pub(crate) agent: Option<Agent>,
}

impl Presenter {
    pub(crate) fn new(collector: Collector) -> Self {
        Self { collector, redaction: Redaction::new(), agent: None }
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
