//! Turns the chunks of a `streamGenerateContent` stream into parts.

use lariat_provider_core::{Error, Metadata, PartWriter, RawToolCall, ResponseMetadata, Usage};
use lariat_provider_http::backend::{ToolNames, not_this_api};
use lariat_provider_http::{Decode, Framing, parse_event};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::ending::Ending;
use crate::server::{ServerCalls, ServerPart};
use crate::sources::{self, Sources};
use crate::{GOOGLE, SERVICE, key, wire};

#[derive(Default)]
pub(crate) struct Decoder {
    names: ToolNames,
    started: bool,
    /// The signature of the open block, held back so that it does not split the text in two.
    pending_signature: Option<PendingSignature>,
    server: ServerCalls,
    sources: Sources,
    /// The last `usageMetadata`, as JSON. Every event has one, so only the last is parsed.
    usage_report: String,
    ending: Ending,
    metadata: Metadata,
}

struct PendingSignature {
    thought: bool,
    signature: String,
}

impl Decode for Decoder {
    const FRAMING: Framing = Framing::Sse;

    fn event(&mut self, data: &str, out: &mut PartWriter) -> Result<(), Error> {
        // Gateways end the stream with `[DONE]`, and Vertex-style endpoints wrap an error in an
        // array.
        if data.starts_with('[') {
            return match data.trim_end() {
                "[DONE]" => Ok(()),
                _ if data.contains("\"error\"") => Err(SERVICE.error_in_stream(data)),
                _ => Err(not_this_api(&SERVICE)),
            };
        }
        let chunk: wire::Chunk<'_> = parse_event(SERVICE.name(), data)?;
        // Each usage report is a running total that replaces the one before, even if it is lower.
        // Vertex AI also sends reports with no counts, which are skipped.
        if let Some(report) = chunk.usage_metadata.filter(|raw| raw.get().contains("TokenCount")) {
            self.usage_report.clear();
            self.usage_report.push_str(report.get());
        }
        if chunk.error.is_some() {
            return Err(SERVICE.error_in_stream(data));
        }
        if !self.started {
            self.start(&chunk, out);
        }
        if let Some(candidate) = chunk.candidates.into_iter().flatten().next() {
            self.candidate(candidate, out);
        }
        if let Some(feedback) = chunk.prompt_feedback {
            self.ending.set_block_reason(feedback["blockReason"].as_str().unwrap_or_default());
            self.metadata.insert(GOOGLE, "promptFeedback", feedback);
        }
        Ok(())
    }

    fn end(&mut self, out: &mut PartWriter) -> Result<(), Error> {
        if let Some(reason) = std::mem::take(&mut self.ending).into_reason(&mut self.metadata) {
            self.close_signed_block(out);
            std::mem::take(&mut self.sources).finish(&mut self.metadata, out);
            out.finish_with(reason, self.usage(), std::mem::take(&mut self.metadata));
        }
        if self.started { Ok(()) } else { Err(not_this_api(&SERVICE)) }
    }

    fn usage(&self) -> Usage {
        let sum = |a, b| Usage::new(a, b).total();
        let wire::Counts { prompt, cached, tool_use, candidates, thoughts } =
            serde_json::from_str(&self.usage_report).unwrap_or_default();
        Usage::new(sum(prompt, tool_use), sum(candidates, thoughts))
            .with_cache(cached, None)
            .with_reasoning(thoughts)
    }
}

impl Decoder {
    pub(crate) fn new(names: ToolNames) -> Self {
        Self { names, ..Self::default() }
    }

    fn start(&mut self, chunk: &wire::Chunk<'_>, out: &mut PartWriter) {
        self.started = chunk.candidates.is_some()
            || chunk.prompt_feedback.is_some()
            || chunk.usage_metadata.is_some();
        let text = |raw: Option<&RawValue>| serde_json::from_str(raw?.get()).ok();
        let (id, model) = (text(chunk.response_id), text(chunk.model_version));
        if id.is_some() || model.is_some() {
            out.response_metadata(ResponseMetadata::new(id, model));
        }
    }

    fn candidate(&mut self, candidate: wire::Candidate<'_>, out: &mut PartWriter) {
        for part in candidate.content.and_then(|content| content.parts).into_iter().flatten() {
            self.part(part, out);
        }
        for (name, report) in [
            ("groundingMetadata", candidate.grounding_metadata),
            ("citationMetadata", candidate.citation_metadata),
            ("urlContextMetadata", candidate.url_context_metadata),
        ] {
            if let Some(report) = report {
                self.sources.add(name, report, out);
            }
        }
        if let Some(token) = candidate.continuation_token.filter(|token| !token.is_empty()) {
            self.ending.continuation_token = Some(token);
        }
        if let Some(raw) = candidate.finish_reason {
            self.ending.set_finish_reason(raw);
            let ratings = candidate.safety_ratings.and_then(|raw| raw.get().parse().ok());
            let message = candidate.finish_message.map(Value::from);
            for (name, value) in [("safetyRatings", ratings), ("finishMessage", message)] {
                if let Some(value) = value {
                    self.metadata.insert(GOOGLE, name, value);
                }
            }
        }
    }

    fn part(&mut self, mut part: wire::Part<'_>, out: &mut PartWriter) {
        let is_text = part.is_text();
        let signature = part.thought_signature.take_if(|_| is_text);
        self.text(part.text.take().unwrap_or_default(), part.thought == Some(true), signature, out);
        if !is_text {
            self.close_signed_block(out);
            self.ending.discard_early_stop();
            self.non_text_part(part, out);
        }
    }

    /// Writes text or reasoning. A block can carry only one signature, so a second signature or a
    /// change of kind closes the open block first.
    fn text(
        &mut self,
        text: String,
        thought: bool,
        signature: Option<String>,
        out: &mut PartWriter,
    ) {
        if text.is_empty() && signature.is_none() {
            return;
        }
        if self
            .pending_signature
            .as_ref()
            .is_some_and(|open| open.thought != thought || signature.is_some())
        {
            self.close_signed_block(out);
        }
        if let Some(signature) = signature {
            self.pending_signature = Some(PendingSignature { thought, signature });
        }
        if !text.is_empty() {
            self.ending.discard_early_stop();
            if thought { out.reasoning(text) } else { out.text(text) }
        }
    }

    /// Closes the open block, if it has a signature to carry.
    fn close_signed_block(&mut self, out: &mut PartWriter) {
        if let Some(PendingSignature { thought, signature }) = self.pending_signature.take() {
            let metadata = Metadata::new().with(GOOGLE, key::SIGNATURE, signature);
            if thought { out.end_reasoning(metadata) } else { out.end_text(metadata) }
        }
    }

    fn non_text_part(&mut self, part: wire::Part<'_>, out: &mut PartWriter) {
        let mut metadata = Metadata::new();
        if let Some(signature) = part.thought_signature {
            metadata.insert(GOOGLE, key::SIGNATURE, signature);
        }
        if part.thought == Some(true) {
            metadata.insert(GOOGLE, key::THOUGHT, true);
        }
        if let Some(call) = part.function_call {
            let id = call.id.unwrap_or_default();
            if !id.is_empty() {
                metadata.insert(GOOGLE, key::ID, id.as_str());
            }
            let input = call.args.map_or("", RawValue::get);
            let mut call = RawToolCall::new(id, self.names.original(&call.name), input);
            call.provider_metadata = metadata;
            self.ending.has_client_calls = true;
            out.tool_call(call);
        } else if let Some(blob) = part.inline_data {
            let media_type = blob.mime_type.unwrap_or_else(|| "application/octet-stream".into());
            out.file(media_type, blob.data.unwrap_or_default(), metadata);
        } else if let Some(file) = part.file_data {
            // A `file` part holds bytes, so a link to one is a source.
            sources::link(&file, "fileUri", out);
        } else if let Some(code) = part.executable_code {
            self.server.call(ServerPart::new("executableCode", *code, None, metadata), out);
        } else if let Some(call) = part.tool_call {
            self.server.call(ServerPart::new("toolCall", *call, Some("args"), metadata), out);
        } else if let Some(ran) = part.code_execution_result {
            let failed = ran["outcome"].as_str().is_some_and(|outcome| outcome != "OUTCOME_OK");
            let part = ServerPart::new("codeExecutionResult", *ran, None, metadata);
            self.server.result(part, failed, out);
        } else if let Some(answer) = part.tool_response {
            let part = ServerPart::new("toolResponse", *answer, Some("response"), metadata);
            self.server.result(part, false, out);
        }
    }
}
