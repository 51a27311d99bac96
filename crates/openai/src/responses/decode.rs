//! Turns the events of a Responses stream into parts.

use lariat_provider_core::{
    CallOptions, Error, ErrorKind, Finish, FinishReason, Metadata, PartWriter, ResponseMetadata,
    Usage,
};
use lariat_provider_http::adapter::finish_for_unknown_reason;
use lariat_provider_http::{Decode, Framing, Transport, parse_event};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::blocks::{Blocks, Channel};
use super::calls::Calls;
use super::hosted::{APPROVAL_REQUEST, Hosted};
use super::slots::Address;
use super::stored::Origin;
use super::wire::{Event, Response, list, text};
use crate::target::Target;

pub(super) struct Decoder {
    transport: Transport,
    provider: &'static str,
    origin: Origin,
    is_openai: bool,
    /// The request's `max_output_tokens`.
    output_limit: Option<u64>,
    stage: Stage,
    blocks: Blocks,
    calls: Calls,
    hosted: Hosted,
    usage: Usage,
    /// The response has an item that a stateless request cannot send back. The other items must
    /// then be sent without their ids.
    has_unreplayable_item: bool,
    has_refusal: bool,
    /// OpenAI may have called a remote MCP server, which a retry would call again.
    has_effects: bool,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Waiting,
    /// Only events of some other API have come, or keep-alives.
    OtherEvents,
    Started,
    /// Output has come in events, so the copy of it in the last event is not needed.
    Streaming,
}

impl Decode for Decoder {
    const FRAMING: Framing = Framing::Sse;

    fn event(&mut self, data: &str, out: &mut PartWriter) -> Result<(), Error> {
        // Some gateways end the stream with `[DONE]`, which does not show that the response is
        // complete.
        if data.trim_end() == "[DONE]" {
            return Ok(());
        }
        let service = self.transport.service();
        let event: Event<'_> = parse_event(service.name(), data)?;
        let kind = event.r#type.as_deref();
        let name = kind.and_then(|kind| kind.strip_prefix("response."));
        if kind == Some("error") || name == Some("error") || name.is_none() && event.error.is_some()
        {
            return Err(service.error_in_stream(data));
        }
        match name {
            Some(name) => self.handle_event(name, &event, out),
            None if self.stage >= Stage::Started => Ok(()),
            None if kind.is_none() => Err(not_responses()),
            None => {
                self.stage = Stage::OtherEvents;
                Ok(())
            }
        }
    }

    fn end(&mut self, _out: &mut PartWriter) -> Result<(), Error> {
        if self.stage == Stage::OtherEvents { Err(not_responses()) } else { Ok(()) }
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn amend(&self, error: Error) -> Error {
        if self.has_effects { error.with_possible_effects() } else { error }
    }
}

impl Decoder {
    pub(super) fn new(target: &Target, call: &CallOptions, output_limit: Option<u64>) -> Self {
        let origin = Origin::of(target);
        Self {
            transport: target.transport.clone(),
            provider: target.provider,
            is_openai: target.rules.is_openai,
            output_limit,
            stage: Stage::Waiting,
            blocks: Blocks::new(origin.clone()),
            calls: Calls::new(origin.clone(), call),
            hosted: Hosted::new(target.provider, origin.clone(), call),
            origin,
            usage: Usage::default(),
            has_unreplayable_item: false,
            has_refusal: false,
            has_effects: false,
        }
    }

    /// Handles the event `response.NAME`. One of an unknown type is skipped.
    fn handle_event(
        &mut self,
        name: &str,
        event: &Event<'_>,
        out: &mut PartWriter,
    ) -> Result<(), Error> {
        if self.stage < Stage::Started {
            self.stage = Stage::Started;
            let response: Response = self.parse(event.response)?;
            if response.id.is_some() || response.model.is_some() {
                out.response_metadata(ResponseMetadata::new(response.id, response.model));
            }
        }
        let id = event.item_id.as_deref().unwrap_or_default();
        let address = Address { index: event.output_index, id, call_id: "" };
        let summary = Channel::Summary(event.summary_index.unwrap_or_default());
        match name {
            "output_text.delta" | "refusal.delta" => {
                self.blocks.delta(Channel::Text, address, self.parse(event.delta)?, out)
            }
            "reasoning_summary_text.delta" => {
                self.blocks.delta(summary, address, self.parse(event.delta)?, out)
            }
            "reasoning_text.delta" | "reasoning.delta" => {
                self.blocks.delta(Channel::Raw, address, self.parse(event.delta)?, out)
            }
            "function_call_arguments.delta" => {
                self.calls.delta(address, &self.parse::<String>(event.delta)?, out)
            }
            "output_text.annotation.added" => self.hosted.cite(&event.annotation, out),
            "output_item.added" => self.added(event.output_index, &event.item, out),
            "output_item.done" => self.done(event.output_index, &event.item, out),
            "completed" | "incomplete" | "failed" => {
                return self.finish(name, self.parse(event.response)?, out);
            }
            _ => return Ok(()),
        }
        self.stage = Stage::Streaming;
        Ok(())
    }

    fn parse<T: Default + DeserializeOwned>(&self, field: Option<&RawValue>) -> Result<T, Error> {
        let name = self.transport.service().name();
        field.map_or_else(|| Ok(T::default()), |json| parse_event(name, json.get()))
    }

    fn added(&mut self, index: Option<u64>, item: &Value, out: &mut PartWriter) {
        let address = address(index, item);
        match text(item, "type") {
            "message" => self.blocks.added(Channel::Text, address, item),
            "reasoning" => self.blocks.added(Channel::Raw, address, item),
            "function_call" => {
                self.blocks.close(out);
                self.calls.added(address, item, out);
            }
            "mcp_call" => self.has_effects = true,
            _ => {}
        }
    }

    fn done(&mut self, index: Option<u64>, item: &Value, out: &mut PartWriter) {
        let address = address(index, item);
        match text(item, "type") {
            "message" => {
                for part in list(item, "content") {
                    self.has_refusal |= part["type"] == "refusal";
                    list(part, "annotations").iter().for_each(|one| self.hosted.cite(one, out));
                }
                self.blocks.message_done(address, item, out);
            }
            "reasoning" => self.blocks.reasoning_done(address, item, out),
            "compaction" => self.blocks.write_opaque(item, out),
            "function_call" => {
                self.blocks.close(out);
                self.calls.done(address, item, out);
            }
            // OpenAI lists a server's tools again for a request that does not hold the list.
            "mcp_list_tools" if item["error"].is_null() => {}
            APPROVAL_REQUEST => {
                self.blocks.close(out);
                self.blocks.checksum.add_part();
                self.hosted.approval_request(item, out);
            }
            kind => {
                self.has_unreplayable_item = true;
                self.has_effects |= kind == "mcp_call";
                self.blocks.close(out);
                self.hosted.done(item, out);
            }
        }
    }

    fn finish(
        &mut self,
        event: &str,
        response: Response,
        out: &mut PartWriter,
    ) -> Result<(), Error> {
        self.usage = response.usage.map_or(self.usage, |report| report.usage(self.provider));
        // Some gateways end every response with a `completed` event, and put the real outcome in
        // `status`.
        let status = response.status.as_deref().filter(|_| event == "completed").unwrap_or(event);
        if matches!(status, "failed" | "cancelled") || !response.error.is_null() {
            let unexplained = json!({ "message": format!("the response's status is '{status}'") });
            let error = if response.error.is_null() { &unexplained } else { &response.error };
            let payload = json!({ "error": error }).to_string();
            return Err(self.transport.service().error_in_stream(&payload));
        }
        for (item, index) in response.output.iter().flatten().zip(0..) {
            if self.stage != Stage::Streaming {
                self.done(Some(index), item, out);
            } else if item["type"] == "function_call" && self.calls.is_open(address(None, item)) {
                self.done(None, item, out);
            }
        }
        self.blocks.close(out);
        let reason = self.reason(status, &response);
        self.calls.end_unconfirmed(reason.unified.is_cut(), out);
        let is_whole = reason.unified == Finish::Stop
            && !self.has_unreplayable_item
            && self.blocks.can_be_replayed(self.is_openai);
        let mut checksum = self.blocks.checksum;
        (0..self.calls.count).for_each(|_| checksum.add_part());
        let metadata =
            if is_whole { self.origin.checksum_metadata(checksum) } else { Metadata::new() };
        out.finish_with(reason, self.usage, metadata);
        Ok(())
    }

    fn reason(&self, status: &str, response: &Response) -> FinishReason {
        let written = self.usage.output_tokens.total;
        let is_at_limit = self.output_limit.is_some() && written >= self.output_limit;
        let why = response.incomplete_details["reason"].as_str();
        let (unified, raw) = match (status, why.unwrap_or(status)) {
            ("incomplete", why @ "content_filter") => (Finish::ContentFilter, why),
            ("incomplete", why @ "max_output_tokens") => (Finish::Length, why),
            ("incomplete", why) => (finish_for_unknown_reason(self.calls.count > 0), why),
            // llama.cpp and Ollama report `completed` even when the limit ended the answer.
            _ if is_at_limit && !self.is_openai => (Finish::Length, status),
            _ if self.has_refusal => (Finish::Stop, "refusal"),
            _ => (Finish::Stop, status),
        };
        FinishReason::new(unified, Some(raw.to_owned()))
    }
}

fn address(index: Option<u64>, item: &Value) -> Address<'_> {
    Address { index, id: text(item, "id"), call_id: text(item, "call_id") }
}

fn not_responses() -> Error {
    let message = "the answer is a stream but not the Responses API's; check the base URL";
    Error::new(ErrorKind::Protocol, message)
}
