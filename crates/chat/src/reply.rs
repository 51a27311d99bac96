use serde::Serialize;

use crate::{Artifact, Error, Outcome, Source, Usage};

/// One item of a [`ChatStream`](crate::ChatStream). Applied in order, the deltas and resets give
/// the text of `Done`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Chunk {
    /// More text.
    #[non_exhaustive]
    Delta {
        /// The same in every chunk of a reply.
        message_id: String,
        /// What to append.
        delta: String,
    },
    /// A step failed and is being tried again, so what it wrote is taken back.
    #[non_exhaustive]
    Reset {
        /// The same in every chunk of a reply.
        message_id: String,
        /// What to show in place of everything so far: the text of the steps before.
        text: String,
    },
    /// The last chunk, sent exactly once.
    Done(Box<ChatReply>),
}

impl Chunk {
    /// The id of the reply that it belongs to.
    pub fn message_id(&self) -> &str {
        match self {
            Self::Delta { message_id, .. } | Self::Reset { message_id, .. } => message_id,
            Self::Done(reply) => &reply.message_id,
        }
    }
}

/// A reply that has ended, in any way.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ChatReply {
    /// The session id of the request.
    pub session_id: String,
    /// The same in every chunk of a reply.
    pub message_id: String,
    /// The whole text. After a failure it ends with `\n[Error: …]`.
    pub text: String,
    /// What the provider cited, then the entries of the tools' bibliographies, each once.
    pub sources: Vec<Source>,
    /// The tokens in detail.
    pub usage: Usage,
    /// What the tools made for people, merged, then the files that the model made.
    pub artifacts: Vec<Artifact>,
    /// What the backend left out of a request, and which artifacts could not be merged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Completed, stopped by a limit, cancelled or failed.
    #[serde(flatten)]
    pub outcome: Outcome,
}

impl ChatReply {
    /// The error, if it failed.
    pub fn error(&self) -> Option<&Error> {
        match &self.outcome {
            Outcome::Failed { error, .. } => Some(error),
            _ => None,
        }
    }
}
