//! The conversation as the model sees it. The history itself is never shortened.
//!
//! Messages are named by their position in the whole history, from 0.

use std::sync::Arc;

use lariat_provider_core::{Content, Metadata, Role};
use serde::{Deserialize, Serialize};

use crate::{Message, ToolOutput};

const OWN: &str = "lariat";
/// A result this short is no longer than its marker, and is often an id that is still needed.
const SHORT_RESULT: usize = 200;

#[derive(Clone, Debug, Default)]
pub(crate) struct View {
    pub(crate) compaction: Arc<Compaction>,
    /// The messages that a provider refused.
    pub(crate) left_out: Vec<Span>,
    /// The messages whose approvals of a provider's calls are sent as denials.
    pub(crate) expired_approvals: Vec<usize>,
}

/// Each compaction replaces the one before it, and needs none of the messages before `from`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Compaction {
    /// The first message that is still sent.
    pub(crate) from: usize,
    /// The summary of the messages before `from`. If it is `None`, they were dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) summary: Option<String>,
    /// The summary failed, so it does not cover all of those messages.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) drops_messages: bool,
    /// Copies of the messages before `from` that must stay.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) pinned: Vec<Pinned>,
    /// Tool results and attachments before this message are sent as short markers.
    pub(crate) cleared: usize,
    /// The messages before `cleared` that keep their attachments.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) spared: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) learned: Option<LearnedContext>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pinned {
    pub(crate) position: usize,
    pub(crate) message: Message,
}

/// The size of a model's context, inferred from an overflow error.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LearnedContext {
    pub(crate) model: String,
    /// The size that a setting or the provider stated at the time. If that changes, `tokens` is
    /// ignored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) stated: Option<u64>,
    pub(crate) tokens: u64,
}

/// The messages from `from` up to, but not including, `to`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) from: usize,
    pub(crate) to: usize,
}

impl View {
    /// The prompt, given the history from `compaction.from` on.
    pub(crate) fn prompt<'a>(
        &self,
        messages: impl Iterator<Item = (usize, &'a Message)>,
    ) -> Vec<Message> {
        let mut prompt = self.compaction.opening();
        prompt.extend(messages.filter_map(|(position, message)| self.shown(position, message)));
        prompt
    }

    /// The form in which a message is sent to the model, or `None` if it is left out.
    pub(crate) fn shown(&self, position: usize, message: &Message) -> Option<Message> {
        let Compaction { cleared, spared, .. } = &*self.compaction;
        let denied = self.expired_approvals.contains(&position).then(|| with_denials(message));
        let message = denied.as_ref().unwrap_or(message);
        match message.role() {
            Role::System if is_instruction(message) => {
                Some(Message::user(message.text().into_owned()))
            }
            Role::User if self.is_left_out(position) => None,
            Role::Tool if self.is_left_out(position) => Some(with_results(message, |_| {
                Some("[This result is left out, because the provider refused it.]".into())
            })),
            _ if position < *cleared && !spared.contains(&position) => Some(with_markers(message)),
            _ => Some(message.clone()),
        }
    }

    pub(crate) fn is_left_out(&self, position: usize) -> bool {
        self.left_out.iter().any(|span| (span.from..span.to).contains(&position))
    }
}

impl Compaction {
    /// What is sent in place of the messages before `from`. Claude and OpenAI ignore everything
    /// before a compaction block of their own, so the summary comes after any such block.
    pub(crate) fn opening(&self) -> Vec<Message> {
        if self.from == 0 {
            return Vec::new();
        }
        let note = match &self.summary {
            Some(summary) => format!(
                "[The earlier part of this conversation was replaced by this summary.]\n\n{summary}"
            ),
            None => "[The earlier part of this conversation was removed to save space.]".to_owned(),
        };
        let pinned = self.pinned.iter().map(|pinned| pinned.message.clone());
        let (requests, mut opening): (Vec<_>, Vec<_>) =
            pinned.partition(|message| message.role() == Role::User);
        opening.push(Message::user(note));
        opening.extend(requests);
        opening
    }
}

/// A notice from the loop to the model. It has the system role in the history, so that no
/// application shows it as the user's. It is sent as a user message, which every model accepts in
/// mid-conversation.
pub(crate) fn instruction(text: impl Into<String>) -> Message {
    Message::system(text).with_provider_options(Metadata::new().with(OWN, "instruction", true))
}

pub(crate) fn is_instruction(message: &Message) -> bool {
    message.provider_options().get(OWN, "instruction").is_some()
}

/// Whether a backend has marked this content as the provider's own compaction block.
pub(crate) fn is_provider_compaction(content: &Content) -> bool {
    matches!(content, Content::Reasoning(block) if block.provider_options.get(OWN, "compaction").is_some())
}

/// The message with short markers for its tool results and attachments. The model's own messages
/// stay as they are, since providers sign them.
pub(crate) fn with_markers(message: &Message) -> Message {
    match message.role() {
        Role::Tool => with_results(message, |output| {
            let is_long = output.to_text().len() > SHORT_RESULT || output.media().next().is_some();
            is_long.then(|| "[This old result was removed to save space.]".into())
        }),
        Role::User => rewritten(message, |content| match content {
            Content::File(file) => {
                let name = file.filename.as_deref().unwrap_or(&file.media_type);
                Some(format!("[The attachment {name} was removed to save space.]").into())
            }
            _ => None,
        }),
        _ => message.clone(),
    }
}

pub(crate) fn holds_approval(message: &Message) -> bool {
    message
        .content()
        .iter()
        .any(|content| matches!(content, Content::ToolApprovalResponse { approved: true, .. }))
}

fn with_denials(message: &Message) -> Message {
    const REASON: &str = "The approval has expired. Whether the call ran is unknown.";
    rewritten(message, |content| match content {
        Content::ToolApprovalResponse { approval_id, approved: true, .. } => {
            Some(Content::approval_response(approval_id, false, Some(REASON.to_owned())))
        }
        _ => None,
    })
}

fn with_results(message: &Message, marker: impl Fn(&ToolOutput) -> Option<String>) -> Message {
    rewritten(message, |content| {
        let Content::ToolResult(result) = content else {
            return None;
        };
        let wrap = if result.output.is_error() { ToolOutput::error_text } else { ToolOutput::text };
        let output = wrap(marker(&result.output)?);
        Some(
            lariat_provider_core::ToolResult::new(&result.tool_call_id, &result.tool_name, output)
                .into(),
        )
    })
}

fn rewritten(message: &Message, replace: impl Fn(&Content) -> Option<Content>) -> Message {
    let content =
        message.content().iter().map(|content| replace(content).unwrap_or_else(|| content.clone()));
    Message::new(message.role(), content).with_provider_options(message.provider_options().clone())
}
