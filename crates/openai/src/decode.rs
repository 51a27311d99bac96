use std::collections::HashMap;

use lariat_provider_core::{
    CallOptions, Error, ErrorKind, Finish, FinishReason, Metadata, PartWriter, ResponseMetadata,
    Source, Usage,
};
use lariat_provider_http::adapter::{Str, ToolNames};
use lariat_provider_http::{Decode, Framing, Transport, parse_event};
use serde_json::{Map, Value, json};

use crate::calls::{Calls, Piece};
use crate::request::Target;
use crate::tools::NAMES;
use crate::wire;

pub(crate) struct Decoder {
    transport: Transport,
    provider: &'static str,
    model: String,
    names: ToolNames,
    stage: Stage,
    /// The name that the open block of reasoning came under.
    reasoning_field: Option<&'static str>,
    details: Details,
    calls: Calls,
    finish_reason: Option<String>,
    usage: Usage,
}

#[derive(PartialEq)]
enum Stage {
    Waiting,
    /// Azure's first chunk has an empty id and model.
    Anonymous,
    Identified,
}

impl Decode for Decoder {
    const FRAMING: Framing = Framing::Sse;

    fn event(&mut self, data: &str, out: &mut PartWriter) -> Result<(), Error> {
        if data.trim_end() == "[DONE]" {
            self.finish(out);
            return Ok(());
        }
        let service = self.transport.service();
        let chunk: wire::Chunk<'_> = parse_event(service.name(), data)?;
        let (groq_usage, groq_error) = chunk.x_groq.map_or((None, None), |x| (x.usage, x.error));
        // Reports are totals, and Groq repeats them.
        self.usage = chunk.usage.or(groq_usage).map_or(self.usage, Usage::from);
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
            self.identify(chunk.id, chunk.model, out);
        }
        for choice in chunk.choices.into_iter().flatten() {
            if let Some(delta) = choice.delta {
                self.delta(delta, out)?;
            }
            // Usage comes after the reason, so the stream goes on.
            if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
                self.finish_reason = Some(reason);
            }
        }
        Ok(())
    }

    fn end(&mut self, out: &mut PartWriter) -> Result<(), Error> {
        if self.finish_reason.is_some() {
            self.finish(out);
        }
        Ok(())
    }

    fn usage(&self) -> Usage {
        self.usage
    }
}

impl Decoder {
    pub(crate) fn new(transport: Transport, target: &Target, call: &CallOptions) -> Self {
        Self {
            transport,
            provider: target.provider,
            model: target.model.clone(),
            names: ToolNames::new(call, NAMES),
            stage: Stage::Waiting,
            reasoning_field: None,
            details: Details::default(),
            calls: Calls::default(),
            finish_reason: None,
            usage: Usage::default(),
        }
    }

    fn identify(&mut self, id: Option<Str<'_>>, model: Option<Str<'_>>, out: &mut PartWriter) {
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
            Some(text) => self.reason("reasoning_content", text, out),
            None => self.reason("reasoning", delta.reasoning.unwrap_or_default(), out),
        }
        delta.reasoning_details.into_iter().flatten().for_each(|piece| self.details.add(piece));
        match delta.content {
            Some(wire::Content::Text(text)) => self.say(text, out),
            Some(wire::Content::Parts(parts)) => parts.iter().for_each(|part| self.part(part, out)),
            None => {}
        }
        self.say(delta.refusal.unwrap_or_default(), out);
        for cited in delta.annotations.iter().flatten().map(|one| &one["url_citation"]) {
            if let Some(url) = cited["url"].as_str() {
                let title = cited["title"].as_str().filter(|title| !title.is_empty());
                out.source(Source::url(url, title.map(str::to_owned)));
            }
        }
        delta.tool_calls.into_iter().flatten().try_for_each(|call| self.call(call, out))
    }

    fn part(&mut self, part: &Value, out: &mut PartWriter) {
        let text = |part: &Value| part["text"].as_str().unwrap_or_default().to_owned();
        for thought in part["thinking"].as_array().into_iter().flatten() {
            self.reason("content", text(thought), out);
        }
        self.say(text(part), out);
    }

    fn say(&mut self, text: String, out: &mut PartWriter) {
        if !text.is_empty() {
            self.close_reasoning(out);
            out.text(text);
        }
    }

    fn reason(&mut self, field: &'static str, text: String, out: &mut PartWriter) {
        if !text.is_empty() {
            self.reasoning_field = Some(field);
            out.reasoning(text);
        }
    }

    fn close_reasoning(&mut self, out: &mut PartWriter) {
        if let Some(field) = self.reasoning_field.take() {
            out.end_reasoning(self.own("field", field));
        }
    }

    fn own(&self, name: &str, value: impl Into<Value>) -> Metadata {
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
        self.close_reasoning(out);
        let name = self.names.original(&name);
        let piece = Piece { index: call.index, id: &id, name, arguments: &arguments };
        let handle = self.calls.add(&piece, out);
        if let (Some(extra), Some(open)) = (call.extra_content, out.open_tool_call(handle)) {
            open.provider_metadata.insert(self.provider, "extraContent", extra);
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut PartWriter) {
        self.close_reasoning(out);
        // A signature can come after the answer has begun, so these get a block of their own.
        let details = std::mem::take(&mut self.details.entries);
        if !details.is_empty() {
            out.end_reasoning(self.own("details", details));
        }
        let raw = self.finish_reason.take();
        let unified = match raw.as_deref().unwrap_or_default() {
            "stop" => Finish::Stop,
            "length" | "model_length" => Finish::Length,
            "tool_calls" | "function_call" => Finish::ToolCalls,
            "content_filter" => Finish::ContentFilter,
            "error" | "insufficient_system_resource" => Finish::Error,
            _ => Finish::Other,
        };
        if unified.is_cut() {
            self.calls.prepare_for_cut(out);
        }
        out.finish(FinishReason::new(unified, raw), self.usage);
    }
}

/// OpenRouter's `reasoning_details`, which carry the signatures of the service behind it.
#[derive(Default)]
struct Details {
    entries: Vec<Map<String, Value>>,
    /// Where the entry of each index and type is.
    places: HashMap<(Option<u64>, Option<Value>), usize>,
}

impl Details {
    fn add(&mut self, piece: Map<String, Value>) {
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
