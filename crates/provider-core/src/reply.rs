use std::borrow::Cow;
use std::collections::HashMap;

use crate::writer::unfinished;
use crate::{
    BlockId, Content, Error, File, FinishReason, Message, Metadata, RawToolCall, ResponseMetadata,
    Role, Source, StreamPart, Text, Usage, Warning,
};

/// A model's whole answer to one call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// The answer, including the metadata that the provider needs in later requests. Append it to
    /// the conversation unchanged.
    pub message: Message,
    /// The calls for the caller to run, with their input as the model wrote it.
    pub tool_calls: Vec<RawToolCall>,
    /// What the answer draws on.
    pub sources: Vec<Source>,
    /// Why the model stopped.
    pub finish_reason: FinishReason,
    /// The tokens spent.
    pub usage: Usage,
    /// What the backend left out of the request, or changed in it.
    pub warnings: Vec<Warning>,
    /// What the provider said about the response.
    pub response: ResponseMetadata,
}

impl Reply {
    /// The answer's text.
    pub fn text(&self) -> Cow<'_, str> {
        self.message.text()
    }

    /// The answer's reasoning.
    pub fn reasoning(&self) -> String {
        let pieces = self.message.content().iter().filter_map(|content| match content {
            Content::Reasoning(piece) => Some(piece.text.as_str()),
            _ => None,
        });
        pieces.collect()
    }
}

/// Collects stream parts into a [`Reply`], for code that also handles each part as it arrives.
#[derive(Debug, Default)]
pub struct ReplyBuilder {
    content: Vec<Content>,
    /// Where each open block is in `content`, by id and by whether it is reasoning.
    blocks: HashMap<(BlockId, bool), usize>,
    tool_calls: Vec<RawToolCall>,
    sources: Vec<Source>,
    warnings: Vec<Warning>,
    response: ResponseMetadata,
    finish: Option<(FinishReason, Usage, Metadata)>,
}

impl ReplyBuilder {
    /// Takes in the next part.
    pub fn push(&mut self, part: &StreamPart) {
        use StreamPart as P;
        match part {
            P::StreamStart { warnings } => self.warnings.extend_from_slice(warnings),
            P::ResponseMetadata(new) => {
                let old = std::mem::replace(&mut self.response, new.clone());
                self.response.id = self.response.id.take().or(old.id);
                self.response.model_id = self.response.model_id.take().or(old.model_id);
                self.response.timestamp = self.response.timestamp.take().or(old.timestamp);
            }
            P::TextStart { id, provider_metadata } => self.append(id, false, "", provider_metadata),
            P::TextDelta { id, delta, provider_metadata } => {
                self.append(id, false, delta, provider_metadata)
            }
            P::TextEnd { id, provider_metadata } => self.close(id, false, provider_metadata),
            P::ReasoningStart { id, provider_metadata } => {
                self.append(id, true, "", provider_metadata)
            }
            P::ReasoningDelta { id, delta, provider_metadata } => {
                self.append(id, true, delta, provider_metadata)
            }
            P::ReasoningEnd { id, provider_metadata } => self.close(id, true, provider_metadata),
            P::ToolCall(call) => {
                self.content.push(Content::ToolCall(call.into()));
                if !call.provider_executed {
                    self.tool_calls.push(call.clone());
                }
            }
            P::ToolResult(result) if !result.preliminary => {
                self.content.push(Content::ToolResult(result.into()))
            }
            P::File { media_type, data, provider_metadata } => {
                let mut file = File::new(media_type, data);
                file.provider_options = provider_metadata.clone();
                self.content.push(file.into());
            }
            P::Source(source) => self.sources.push(source.clone()),
            P::Finish { finish_reason, usage, provider_metadata } => {
                self.finish = Some((finish_reason.clone(), **usage, provider_metadata.clone()));
            }
            _ => {}
        }
    }

    /// The answer as far as it has come.
    pub fn content(&self) -> &[Content] {
        &self.content
    }

    /// The reply, or a truncation error if no `finish` came.
    pub fn build(self) -> Result<Reply, Error> {
        let (finish_reason, usage, metadata) = self.finish.ok_or_else(unfinished)?;
        Ok(Reply {
            message: Message::new(Role::Assistant, self.content).with_provider_options(metadata),
            tool_calls: self.tool_calls,
            sources: self.sources,
            finish_reason,
            usage,
            warnings: self.warnings,
            response: self.response,
        })
    }

    fn append(&mut self, id: &BlockId, reasoning: bool, delta: &str, metadata: &Metadata) {
        let at = *self.blocks.entry((id.clone(), reasoning)).or_insert_with(|| {
            let wrap = if reasoning { Content::Reasoning } else { Content::Text };
            self.content.push(wrap(Text::default()));
            self.content.len() - 1
        });
        if let Some(Content::Text(block) | Content::Reasoning(block)) = self.content.get_mut(at) {
            block.text.push_str(delta);
            block.provider_options.merge(metadata);
        }
    }

    fn close(&mut self, id: &BlockId, reasoning: bool, metadata: &Metadata) {
        self.append(id, reasoning, "", metadata);
        self.blocks.remove(&(id.clone(), reasoning));
    }
}
