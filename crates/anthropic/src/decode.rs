use std::collections::{BTreeMap, HashMap, HashSet};

use lariat_provider_core::{
    CallHandle, CallOptions, Error, ErrorKind, Finish, FinishReason, Metadata, PartWriter,
    ProviderToolResult, RawToolCall, ResponseMetadata, Source, Usage,
};
use lariat_provider_http::adapter::ToolNames;
use lariat_provider_http::{Decode, Framing, parse_event};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::keys::Keys;
use crate::tools::NAMES;
use crate::{PROVIDER, SERVICE, wire};

#[derive(Default)]
pub(crate) struct Decoder {
    names: ToolNames,
    keys: Keys,
    /// Tools with no parameters, for which no input is a whole input.
    bare_tools: HashSet<String>,
    prefix: String,
    /// Anthropic has called an MCP server, whose tools may act on the world.
    has_acted: bool,
    started: bool,
    prose: Option<(u64, Prose)>,
    /// By block index. llama.cpp opens all its blocks before it closes any.
    calls: BTreeMap<u64, Call>,
    /// A call that closed without whole input. What comes next tells whether it was cut.
    held: Option<CallHandle>,
    /// The names of the calls that Anthropic runs, by id.
    server_calls: HashMap<String, String>,
    cited_documents: HashSet<u64>,
    stop_reason: Option<String>,
    metadata: Metadata,
    usage: wire::Usage,
}

enum Prose {
    Text { citations: Vec<Value> },
    Thinking { signature: String },
}

struct Call {
    handle: CallHandle,
    /// The input of the start event: a placeholder, unless no delta follows.
    given: Value,
    /// Input with stand-in keys is kept back until they can be restored.
    withheld: Option<String>,
}

impl Decode for Decoder {
    const FRAMING: Framing = Framing::Sse;

    fn event(&mut self, data: &str, out: &mut PartWriter) -> Result<(), Error> {
        // Gateways add this.
        if data.trim_end() == "[DONE]" {
            return self.end(out);
        }
        let event: wire::Event<'_> = parse_event(SERVICE.name(), data).map_err(|error| {
            // llama.cpp's errors have a `message` that is text.
            match serde_json::from_str::<Value>(data) {
                Ok(json) if json["message"].is_string() => SERVICE.error_in_stream(data),
                _ => error,
            }
        })?;
        match &*event.kind {
            kind if kind == "error" || event.error.is_some() => {
                return Err(SERVICE.error_in_stream(data));
            }
            "" if !self.started => {
                let message = "the answer is a stream but not Anthropic's; check that the base URL points at a Messages API";
                return Err(Error::new(ErrorKind::Protocol, message));
            }
            "message_start" => {
                if let Some(start) = event.message {
                    self.usage.update(start.usage);
                    out.response_metadata(ResponseMetadata::new(start.id, start.model));
                }
            }
            "content_block_start" => {
                self.start(event.index, event.content_block.unwrap_or_default(), out)
            }
            "content_block_delta" => self.delta(event.index, event.delta.unwrap_or_default(), out),
            "content_block_stop" => self.stop(event.index, out),
            "message_delta" => {
                self.usage.update(event.usage);
                self.note_ending(event.delta.unwrap_or_default());
            }
            "message_stop" => self.finish(out),
            _ => {}
        }
        self.started = true;
        Ok(())
    }

    fn end(&mut self, out: &mut PartWriter) -> Result<(), Error> {
        if self.stop_reason.is_some() {
            self.finish(out);
        }
        Ok(())
    }

    fn usage(&self) -> Usage {
        self.usage.into()
    }

    fn amend(&self, error: Error) -> Error {
        if self.has_acted { error.with_possible_effects() } else { error }
    }
}

impl Decoder {
    pub(crate) fn new(call: &CallOptions, keys: Keys, prefix: String) -> Self {
        let bare = call.tools.iter().filter(|tool| is_bare(tool.input_schema()));
        let bare_tools = bare.map(|tool| tool.name().to_owned()).collect();
        Self { names: ToolNames::new(call, NAMES), keys, bare_tools, prefix, ..Self::default() }
    }

    fn start(&mut self, index: u64, block: Value, out: &mut PartWriter) {
        self.release(out);
        self.close_prose(out);
        match text(&block, "type") {
            "text" => {
                self.prose = Some((index, Prose::Text { citations: Vec::new() }));
                out.text(text(&block, "text"));
            }
            "thinking" => {
                let signature = text(&block, "signature").to_owned();
                self.prose = Some((index, Prose::Thinking { signature }));
                out.reasoning(text(&block, "thinking"));
            }
            "redacted_thinking" => {
                out.end_reasoning(self.bound("redactedData", text(&block, "data")))
            }
            "tool_use" | "server_tool_use" | "mcp_tool_use" => self.start_call(index, &block, out),
            kind if kind.ends_with("_tool_result") => self.server_result(block, out),
            _ => {}
        }
    }

    fn start_call(&mut self, index: u64, block: &Value, out: &mut PartWriter) {
        let (id, name) = (text(block, "id"), self.names.original(text(block, "name")));
        let mut call = RawToolCall::new(id, name, "");
        call.provider_executed = block["type"] != "tool_use";
        call.dynamic = block["type"] == "mcp_tool_use";
        self.has_acted |= call.dynamic;
        call.provider_metadata = origin(block);
        if call.provider_executed {
            self.server_calls.insert(id.to_owned(), name.to_owned());
        }
        let withheld = self.keys.covers(name).then(String::new);
        let handle = out.start_tool_call(call);
        self.calls.insert(index, Call { handle, given: block["input"].clone(), withheld });
    }

    fn server_result(&mut self, mut block: Value, out: &mut PartWriter) {
        let content = block.get_mut("content").map(Value::take).unwrap_or_default();
        content.as_array().into_iter().flatten().for_each(|found| cite_url(found, out));
        cite_url(&content, out);
        let id = text(&block, "tool_use_id");
        // After a pause, the call is in the response before this one.
        let by_type = text(&block, "type").trim_end_matches("_tool_result");
        let name = self.server_calls.get(id).map_or(by_type, String::as_str);
        let is_error = block["is_error"] == true || text(&content, "type").ends_with("_error");
        let mut result = ProviderToolResult::new(id, name, content);
        result.is_error = is_error;
        result.dynamic = by_type == "mcp";
        result.provider_metadata = origin(&block);
        out.tool_result(result);
    }

    fn delta(&mut self, index: u64, delta: wire::Delta<'_>, out: &mut PartWriter) {
        match (&*delta.kind, &mut self.prose) {
            ("text_delta", _) => out.text(delta.text.unwrap_or_default().0),
            ("thinking_delta", _) => out.reasoning(delta.thinking.unwrap_or_default().0),
            ("signature_delta", Some((_, Prose::Thinking { signature }))) => {
                signature.push_str(&delta.signature.unwrap_or_default())
            }
            ("citations_delta", Some((_, Prose::Text { citations }))) => {
                let mut citation = delta.citation;
                cite_url(&citation, out);
                let document = citation["document_index"].as_u64();
                if document.is_some_and(|index| self.cited_documents.insert(index)) {
                    cite_document(&citation, out);
                }
                // Responses have this field, and requests refuse it.
                if let Value::Object(fields) = &mut citation {
                    fields.remove("file_id");
                    citations.push(citation);
                }
            }
            ("input_json_delta", _) => match (self.calls.get_mut(&index), delta.partial_json) {
                (Some(Call { withheld: Some(input), .. }), Some(more)) => input.push_str(&more),
                (Some(call), Some(more)) => out.tool_input(call.handle, &more),
                _ => {}
            },
            _ => {}
        }
    }

    fn stop(&mut self, index: u64, out: &mut PartWriter) {
        if let Some(call) = self.calls.remove(&index) {
            self.close_call(call, out);
        } else if self.prose.as_ref().is_some_and(|(open, _)| *open == index) {
            self.close_prose(out);
        }
    }

    fn close_prose(&mut self, out: &mut PartWriter) {
        match self.prose.take().map(|(_, prose)| prose) {
            Some(Prose::Text { citations }) if citations.is_empty() => {
                out.end_text(Metadata::new())
            }
            Some(Prose::Text { citations }) => {
                out.end_text(Metadata::new().with(PROVIDER, "citations", citations))
            }
            Some(Prose::Thinking { signature }) => {
                out.end_reasoning(self.bound("signature", &signature))
            }
            None => {}
        }
    }

    fn bound(&self, name: &str, proof: &str) -> Metadata {
        let metadata = Metadata::new().with(PROVIDER, name, proof);
        match proof {
            "" => metadata,
            _ => metadata.with(PROVIDER, "prefix", &*self.prefix),
        }
    }

    fn close_call(&mut self, Call { handle, given, withheld }: Call, out: &mut PartWriter) {
        self.release(out);
        let Some(call) = out.open_tool_call(handle) else { return };
        let mut rest = withheld.unwrap_or_default();
        if call.input.is_empty() && rest.is_empty() {
            if given.as_object().is_some_and(|input| !input.is_empty()) {
                rest = given.to_string();
            } else if self.bare_tools.contains(&call.tool_name) {
                return out.end_tool_call(handle);
            }
        }
        let rest = self.keys.restore(&call.tool_name, rest);
        out.tool_input(handle, &rest);
        let is_whole =
            |call: &mut RawToolCall| serde_json::from_str::<IgnoredAny>(&call.input).is_ok();
        match out.open_tool_call(handle).is_some_and(is_whole) {
            true => out.end_tool_call(handle),
            false => self.held = Some(handle),
        }
    }

    /// The model went on, so the held call was not cut.
    fn release(&mut self, out: &mut PartWriter) {
        if let Some(handle) = self.held.take() {
            out.end_tool_call(handle);
        }
    }

    fn note_ending(&mut self, delta: wire::Delta<'_>) {
        self.stop_reason = delta.stop_reason.or(self.stop_reason.take());
        for (name, value) in [
            ("stopSequence", delta.stop_sequence),
            ("stopDetails", delta.stop_details),
            ("container", delta.container),
        ] {
            if !value.is_null() {
                self.metadata.insert(PROVIDER, name, value);
            }
        }
    }

    fn finish(&mut self, out: &mut PartWriter) {
        self.close_prose(out);
        while let Some((_, call)) = self.calls.pop_first() {
            self.close_call(call, out);
        }
        let raw = self.stop_reason.take();
        let paused = raw.as_deref() == Some("pause_turn");
        let unified = match raw.as_deref().unwrap_or_default() {
            "end_turn" | "stop_sequence" | "pause_turn" => Finish::Stop,
            "tool_use" => Finish::ToolCalls,
            "max_tokens" | "model_context_window_exceeded" => Finish::Length,
            "refusal" => Finish::ContentFilter,
            _ => Finish::Other,
        };
        let mut reason = FinishReason::new(unified, raw);
        reason.paused = paused;
        // The writer marks the held call as incomplete if the reason is a cut.
        out.finish_with(reason, self.usage(), std::mem::take(&mut self.metadata));
    }
}

fn text<'a>(object: &'a Value, name: &str) -> &'a str {
    object[name].as_str().unwrap_or_default()
}

fn is_bare(schema: &Value) -> bool {
    schema.as_object().into_iter().flatten().all(|(keyword, value)| match &**keyword {
        "properties" => value.as_object().is_some_and(|named| named.is_empty()),
        "additionalProperties" => value == false,
        other => ["type", "title", "description", "required", "$schema"].contains(&other),
    })
}

/// What is needed to write a call or a server tool's result back as it came.
fn origin(block: &Value) -> Metadata {
    let fields = [
        ("type", block.get("type").filter(|kind| *kind != "tool_use")),
        ("serverName", block.get("server_name")),
        ("caller", block.get("caller").filter(|by| by.is_object() && by["type"] != "direct")),
    ];
    let present = fields.into_iter().filter_map(|(name, value)| Some((name, value?.clone())));
    present.fold(Metadata::new(), |all, (name, value)| all.with(PROVIDER, name, value))
}

fn cite_url(found: &Value, out: &mut PartWriter) {
    if let Some(url) = found["url"].as_str() {
        out.source(Source::url(url, found["title"].as_str().map(str::to_owned)));
    }
}

fn cite_document(citation: &Value, out: &mut PartWriter) {
    let is_pdf = citation["type"] == "page_location";
    let title = citation["document_title"].as_str().unwrap_or("Untitled document");
    out.source(Source::document(
        if is_pdf { "application/pdf" } else { "text/plain" },
        title,
        None,
    ));
}
