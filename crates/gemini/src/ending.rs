//! What a response says about how it ended.

use lariat_provider_core::{Finish, FinishReason, Metadata};
use lariat_provider_http::adapter::finish_for_unknown_reason;

use crate::{GOOGLE, key};

#[derive(Default)]
pub(crate) struct Ending {
    /// The latest finish reason. A `STOP` can arrive before more content, so it is final only when
    /// the body ends.
    reason: Option<FinishReason>,
    /// The latest continuation token. It can arrive in an earlier event than the finish reason.
    pub(crate) continuation_token: Option<String>,
    pub(crate) has_client_calls: bool,
}

impl Ending {
    /// Takes a candidate's `finishReason`. A later one does not undo a filter's verdict.
    pub(crate) fn set_finish_reason(&mut self, raw: String) {
        let unified = match &*raw.to_ascii_uppercase() {
            // This is the protocol's zero value, which some endpoints write into every event.
            "" | "FINISH_REASON_UNSPECIFIED" => return,
            "STOP" | CONTINUATION => Finish::Stop,
            "MAX_TOKENS" => Finish::Length,
            "SAFETY"
            | "RECITATION"
            | "LANGUAGE"
            | "BLOCKLIST"
            | "PROHIBITED_CONTENT"
            | "SPII"
            | "IMAGE_SAFETY"
            | "IMAGE_PROHIBITED_CONTENT"
            | "IMAGE_RECITATION"
            | "MODEL_ARMOR"
            | "ESCALATION"
            | "PUP_LIMITED_DISABLED" => Finish::ContentFilter,
            "MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL" | "MALFORMED_RESPONSE" => {
                Finish::Error
            }
            // `OTHER`, `IMAGE_OTHER`, `NO_IMAGE`, `TOO_MANY_TOOL_CALLS`,
            // `MISSING_THOUGHT_SIGNATURE`, or a reason that is newer than this code.
            _ => Finish::Other,
        };
        if self.reason.as_ref().is_none_or(|known| known.unified != Finish::ContentFilter) {
            self.reason = Some(FinishReason::new(unified, Some(raw)));
        }
    }

    /// Takes the `blockReason` of a prompt's feedback. Vertex AI and the Gemini API each have
    /// their own name for the zero value, which means that nothing was blocked.
    pub(crate) fn set_block_reason(&mut self, raw: &str) {
        if !(raw.is_empty() || raw.ends_with("_UNSPECIFIED")) {
            self.reason = Some(FinishReason::new(Finish::ContentFilter, Some(raw.to_owned())));
        }
    }

    /// Forgets a `STOP` that was followed by more content. Unless another finish reason arrives,
    /// the response then counts as truncated.
    pub(crate) fn discard_early_stop(&mut self) {
        self.reason.take_if(|reason| reason.unified == Finish::Stop);
    }

    /// The final reason, if one came. For a paused answer, the continuation token is put in
    /// `metadata`.
    pub(crate) fn into_reason(self, metadata: &mut Metadata) -> Option<FinishReason> {
        let mut reason = self.reason?;
        if reason.unified == Finish::Other {
            reason.unified = finish_for_unknown_reason(self.has_client_calls);
        }
        if reason.raw.as_deref().is_some_and(|raw| raw.eq_ignore_ascii_case(CONTINUATION)) {
            match self.continuation_token {
                Some(token) => {
                    metadata.insert(GOOGLE, key::CONTINUATION, token);
                    reason.paused = true;
                }
                None => reason.unified = Finish::Length,
            }
        }
        Some(reason)
    }
}

/// The finish reason of an answer that reached the limit of one request. Another request can
/// continue it.
const CONTINUATION: &str = "CONTINUATION";
