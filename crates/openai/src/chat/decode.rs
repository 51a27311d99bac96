//! Turns the chunks of a Chat Completions stream into parts.

use lariat_provider_core::{
    CallOptions, Error, ErrorKind, FinishReason, Metadata, PartWriter, ResponseMetadata, Source,
    Usage,
};
use lariat_provider_http::adapter::Str;
use lariat_provider_http::{Decode, Framing, Transport, parse_event};
use serde_json::{Map, Value, json};

use super::audio::Audio;
use super::calls::{Calls, Piece};
use super::details::Details;
use super::request::Body;
use super::think::{Split, Think};
use super::{finish, wire};
use crate::target::Target;

pub(super) struct Decoder {
    transport: Transport,
    provider: &'static str,
    model: String,
    stage: Stage,
    /// The field that the open block of reasoning came in. It must be sent back in the same one.
    reasoning_field: Option<&'static str>,
    details: Details,
    think: Think,
    audio: Audio,
    calls: Calls,
    finish_reason: Option<String>,
    usage: Usage,
}

#[derive(PartialEq)]
enum Stage {
    Waiting,
    /// Chunks have come, but with an empty id and model, as Azure's first chunk has.
    Anonymous,
    Identified,
}

impl Decode for Decoder {
    const FRAMING: Framing = Framing::Sse;

    fn event(&mut self, data: &str, out: &mut PartWriter) -> Result<(), Error> {
        if data.trim_end() == "[DONE]" {
            return self.finish(out);
        }
        let service = self.transport.service();
        let chunk: wire::Chunk<'_> = parse_event(service.name(), data)?;
        let (groq_usage, groq_error) = chunk.x_groq.map_or((None, None), |x| (x.usage, x.error));
        // Each usage report is a total that replaces the one before. Groq also sends it under
        // `x_groq`.
        self.usage =
            chunk.usage.or(groq_usage).map_or(self.usage, |report| report.usage(self.provider));
        let mut choices = chunk.choices.iter().flatten();
        if chunk.error.is_some()
            || chunk.object.as_deref() == Some("error")
            || choices.any(|choice| choice.error.is_some())
        {
            return Err(service.error_in_stream(data));
        }
        if let Some(error) = groq_error {
            return Err(service.error_in_stream(&json!({ "error": error }).to_string()));
        }
        if self.stage == Stage::Waiting && chunk.choices.is_none() && chunk.id.is_none() {
            let message = "the answer is a stream but not Chat Completions; check the base URL";
            return Err(Error::new(ErrorKind::Protocol, message));
        }
        if self.stage != Stage::Identified {
            self.write_response_metadata(chunk.id, chunk.model, out);
        }
        for choice in chunk.choices.into_iter().flatten() {
            if let Some(delta) = choice.delta {
                self.delta(delta, out)?;
            }
            // The stream is not finished here, because usage arrives after the finish reason.
            if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
                self.finish_reason = Some(reason);
            }
        }
        Ok(())
    }

    fn end(&mut self, out: &mut PartWriter) -> Result<(), Error> {
        if self.finish_reason.is_some() {
            self.finish(out)?;
        }
        Ok(())
    }

    fn usage(&self) -> Usage {
        self.usage
    }
}

impl Decoder {
    pub(super) fn new(target: &Target, call: &CallOptions, body: &Body<'_>) -> Self {
        Self {
            transport: target.transport.clone(),
            provider: target.provider,
            model: target.model.clone(),
            stage: Stage::Waiting,
            reasoning_field: None,
            details: Details::default(),
            think: Think::new(body.has_think_tags),
            audio: Audio::new(body.audio_format()),
            calls: Calls::new(call),
            finish_reason: None,
            usage: Usage::default(),
        }
    }

    fn write_response_metadata(
        &mut self,
        id: Option<Str<'_>>,
        model: Option<Str<'_>>,
        out: &mut PartWriter,
    ) {
        let present = |text: Option<Str<'_>>| Some(text?.0.into_owned()).filter(|t| !t.is_empty());
        self.stage = match (present(id), present(model)) {
            (None, None) => Stage::Anonymous,
            (id, model) => {
                out.response_metadata(ResponseMetadata::new(id, model));
                Stage::Identified
            }
        };
    }

    fn delta(&mut self, delta: wire::Delta<'_>, out: &mut PartWriter) -> Result<(), Error> {
        // Some servers send the same text under both names.
        match delta.reasoning_content.filter(|text| !text.is_empty()) {
            Some(text) => self.write_reasoning("reasoning_content", text, out),
            None => self.write_reasoning("reasoning", delta.reasoning.unwrap_or_default(), out),
        }
        delta.reasoning_details.into_iter().flatten().for_each(|piece| self.details.add(piece));
        match delta.content {
            Some(wire::Content::Text(text)) => {
                let split = self.think.read(text);
                self.write(split, out);
            }
            Some(wire::Content::Parts(parts)) => parts.iter().for_each(|part| self.part(part, out)),
            None => {}
        }
        self.write_text(delta.refusal.unwrap_or_default(), out);
        if let Some(audio) = delta.audio {
            self.write_text(audio.transcript.unwrap_or_default(), out);
            self.audio.add(audio.data.unwrap_or_default())?;
        }
        for cited in delta.annotations.iter().flatten().map(|one| &one["url_citation"]) {
            if let Some(url) = cited["url"].as_str() {
                let title = cited["title"].as_str().filter(|title| !title.is_empty());
                out.source(Source::url(url, title.map(str::to_owned)));
            }
        }
        for call in delta.tool_calls.into_iter().flatten() {
            self.call(call, out)?;
        }
        Ok(())
    }

    fn part(&mut self, part: &Value, out: &mut PartWriter) {
        let text = |part: &Value| part["text"].as_str().unwrap_or_default().to_owned();
        for thought in part["thinking"].as_array().into_iter().flatten() {
            self.write_reasoning("content", text(thought), out);
        }
        self.write_text(text(part), out);
    }

    fn write(&mut self, split: Split, out: &mut PartWriter) {
        self.write_reasoning("think", split.reasoning, out);
        self.write_text(split.text, out);
    }

    /// Ends the content, before a call or the end of the response.
    fn close_content(&mut self, out: &mut PartWriter) {
        let held = self.think.flush();
        self.write(held, out);
        self.close_reasoning(out);
    }

    fn write_text(&mut self, text: String, out: &mut PartWriter) {
        if !text.is_empty() {
            self.close_reasoning(out);
            out.text(text);
        }
    }

    fn write_reasoning(&mut self, field: &'static str, text: String, out: &mut PartWriter) {
        if !text.is_empty() {
            self.reasoning_field = Some(field);
            out.reasoning(text);
        }
    }

    fn close_reasoning(&mut self, out: &mut PartWriter) {
        if let Some(field) = self.reasoning_field.take() {
            out.end_reasoning(self.metadata("field", field));
        }
    }

    fn metadata(&self, name: &str, value: impl Into<Value>) -> Metadata {
        Metadata::new().with(self.provider, "model", &*self.model).with(self.provider, name, value)
    }

    fn call(&mut self, call: wire::Call<'_>, out: &mut PartWriter) -> Result<(), Error> {
        let function = call.function.unwrap_or_default();
        let arguments = function.arguments().map_err(|cause| {
            let message =
                format!("a tool call's arguments are not valid text ({cause}); try again");
            Error::new(ErrorKind::Protocol, message)
        })?;
        let (id, name) = (call.id.unwrap_or_default(), function.name.unwrap_or_default());
        if id.is_empty() && name.is_empty() && arguments.is_empty() && call.extra_content.is_none()
        {
            return Ok(());
        }
        self.close_content(out);
        let mut metadata = Metadata::new();
        if let Some(extra) = call.extra_content {
            metadata.insert(self.provider, "extraContent", extra);
        }
        let piece =
            Piece { index: call.index, id: &id, name: &name, arguments: &arguments, metadata };
        self.calls.add(piece, out)
    }

    fn finish(&mut self, out: &mut PartWriter) -> Result<(), Error> {
        self.close_content(out);
        self.audio.write(out);
        // `reasoning_details` can gain a signature after the answer has begun, so they are written
        // last, in an empty block of their own.
        let details = std::mem::take(&mut self.details.entries);
        if !details.is_empty() {
            out.end_reasoning(self.metadata("details", details));
        }
        let raw = self.finish_reason.take();
        let unified = finish::unified(raw.as_deref().unwrap_or_default());
        self.calls.finish(unified.is_cut(), out)?;
        out.finish_with(FinishReason::new(unified, raw), self.usage, self.late_extra_content());
        Ok(())
    }

    /// A signature that came after its call was written is kept with the message, by the call's id.
    fn late_extra_content(&self) -> Metadata {
        let late = self.calls.late_metadata.iter().filter_map(|(id, metadata)| {
            Some((id.clone(), metadata.get(self.provider, "extraContent")?.clone()))
        });
        match late.collect::<Map<_, _>>() {
            none if none.is_empty() => Metadata::new(),
            by_id => Metadata::new().with(self.provider, "extraContent", by_id),
        }
    }
}
