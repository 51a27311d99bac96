//! Turns the events of a Messages stream into parts.

use std::collections::{BTreeMap, HashMap, HashSet};

use lariat_provider_core::{
    CallHandle, CallOptions, Error, ErrorKind, Finish, Metadata, PartWriter, ProviderToolResult,
    RawToolCall, ResponseMetadata, Usage,
};
use lariat_provider_http::backend::ToolNames;
use lariat_provider_http::{Decode, Framing, parse_event};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::ending::Ending;
use crate::keys::ArgumentAliases;
use crate::sources::{cite_document, cite_url};
use crate::tools::NAMES;
use crate::usage::Counts;
use crate::{PROVIDER, SERVICE, wire};

#[derive(Default)]
pub(crate) struct Decoder {
    names: ToolNames,
    keys: ArgumentAliases,
    /// The tools that have no parameters. For these, empty input does not mean that the call was
    /// cut.
    parameterless_tools: HashSet<String>,
    /// The hash of the request, which is stored with each thinking block of the answer.
    prefix: String,
    /// Anthropic has called an MCP server, whose tools may have side effects.
    has_effects: bool,
    started: bool,
    /// The text, thinking or compaction block that is open, with its index.
    open_block: Option<(u64, OpenBlock)>,
    /// The open tool calls, by block index. There can be several, since llama.cpp opens all its
    /// blocks before it closes any.
    calls: BTreeMap<u64, Call>,
    /// A call whose block closed before its input was valid JSON. It stays open in the writer until
    /// the next event shows whether the response was cut.
    unparsed_call: Option<CallHandle>,
    /// The names of the calls that Anthropic runs, by id.
    server_calls: HashMap<String, String>,
    cited_documents: HashSet<u64>,
    ending: Ending,
    usage: Counts,
}

enum OpenBlock {
    Text {
        citations: Vec<Value>,
    },
    Thinking {
        signature: String,
    },
    /// Anthropic's summary of the history so far, as the block that must go back.
    Compaction {
        block: Value,
    },
}

struct Call {
    handle: CallHandle,
    /// The `input` of the start event. It is a placeholder unless no delta follows.
    initial_input: Value,
    /// The input so far, if it uses aliases. It is not streamed, since the original names can be
    /// restored only once it is complete.
    buffered: Option<String>,
}

impl Decode for Decoder {
    const FRAMING: Framing = Framing::Sse;

    fn event(&mut self, data: &str, out: &mut PartWriter) -> Result<(), Error> {
        self.named_event("message", data, out)
    }

    fn named_event(&mut self, name: &str, data: &str, out: &mut PartWriter) -> Result<(), Error> {
        // Gateways end the stream with `[DONE]`, which is not part of Anthropic's protocol.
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
        // The SSE event name repeats the `type` field, so it is the fallback when a gateway omits
        // that field.
        let kind = if event.kind.is_empty() { name } else { &*event.kind };
        match kind {
            kind if kind == "error" || event.error.is_some() => {
                return Err(SERVICE.error_in_stream(data));
            }
            "message" if !self.started => {
                let message = "the answer is a stream but not Anthropic's; check that the base URL points at a Messages API";
                return Err(Error::new(ErrorKind::Protocol, message));
            }
            "message_start" => self.start_message(*event.message.unwrap_or_default(), out),
            "content_block_start" => {
                self.start_block(event.index, event.content_block.unwrap_or_default(), out)
            }
            "content_block_delta" => self.delta(event.index, event.delta.unwrap_or_default(), out),
            "content_block_stop" => {
                self.stop_block(event.index, event.incomplete == Some(true), out)
            }
            "message_delta" => {
                self.usage.update(event.usage.map(|counts| *counts));
                let wire::Delta { stop_reason, stop_sequence, stop_details, container, .. } =
                    event.delta.unwrap_or_default();
                self.ending.update(stop_reason, stop_sequence, stop_details, container);
            }
            "message_stop" => self.finish(out)?,
            _ => {}
        }
        self.started = true;
        Ok(())
    }

    fn end(&mut self, out: &mut PartWriter) -> Result<(), Error> {
        if self.ending.is_known() { self.finish(out) } else { Ok(()) }
    }

    fn usage(&self) -> Usage {
        self.usage.total()
    }

    fn amend(&self, error: Error) -> Error {
        if self.has_effects { error.with_possible_effects() } else { error }
    }
}

impl Decoder {
    pub(crate) fn new(
        call: &CallOptions,
        keys: ArgumentAliases,
        prefix: String,
        only_compacts: bool,
    ) -> Self {
        let parameterless = call.tools.iter().filter(|tool| has_no_parameters(tool.input_schema()));
        let parameterless_tools = parameterless.map(|tool| tool.name().to_owned()).collect();
        let (names, ending) = (ToolNames::new(call, NAMES), Ending::new(only_compacts));
        Self { names, keys, parameterless_tools, prefix, ending, ..Self::default() }
    }

    fn start_message(&mut self, start: wire::Start, out: &mut PartWriter) {
        self.usage.update(start.usage);
        out.response_metadata(ResponseMetadata::new(start.id, start.model));
        for (index, block) in (0..).zip(start.content.into_iter().flatten()) {
            self.start_block(index, block, out);
            self.stop_block(index, false, out);
        }
        self.ending.update(
            start.stop_reason,
            start.stop_sequence,
            start.stop_details,
            start.container,
        );
    }

    fn start_block(&mut self, index: u64, block: Value, out: &mut PartWriter) {
        let kind = text(&block, "type");
        let is_call = matches!(kind, "tool_use" | "server_tool_use" | "mcp_tool_use");
        // Unless a call follows, the unparsed call may be the last of a response that is cut later.
        // It must be written now to keep its place, so broken input counts as cut. Empty input is
        // how a call with no arguments comes.
        if let Some(call) = self.unparsed_call.and_then(|handle| out.open_tool_call(handle)) {
            call.incomplete |= !is_call && !call.input.trim().is_empty();
        }
        self.end_unparsed_call(out);
        self.close_block(out);
        match kind {
            "text" => {
                self.open_block = Some((index, OpenBlock::Text { citations: Vec::new() }));
                out.text(text(&block, "text"));
                for citation in block["citations"].as_array().into_iter().flatten() {
                    self.cite(citation.clone(), out);
                }
            }
            "thinking" => {
                let signature = text(&block, "signature").to_owned();
                self.open_block = Some((index, OpenBlock::Thinking { signature }));
                out.reasoning(text(&block, "thinking"));
            }
            "redacted_thinking" => {
                out.end_reasoning(self.thinking_metadata("redactedData", text(&block, "data")))
            }
            "compaction" => {
                out.reasoning(text(&block, "content"));
                self.open_block = Some((index, OpenBlock::Compaction { block }));
            }
            _ if is_call => self.start_call(index, &block, out),
            kind if kind.ends_with("_tool_result") => self.server_result(block, out),
            _ => {}
        }
    }

    fn start_call(&mut self, index: u64, block: &Value, out: &mut PartWriter) {
        let (id, name) = (text(block, "id"), self.names.original(text(block, "name")));
        let mut call = RawToolCall::new(id, name, "");
        call.provider_executed = block["type"] != "tool_use";
        call.dynamic = block["type"] == "mcp_tool_use";
        self.has_effects |= call.dynamic;
        self.ending.has_client_calls |= !call.provider_executed;
        call.provider_metadata = replay_metadata(block);
        if call.provider_executed {
            self.server_calls.insert(id.to_owned(), name.to_owned());
        }
        let buffered = self.keys.has_aliases(name).then(String::new);
        let handle = out.start_tool_call(call);
        self.calls.insert(index, Call { handle, initial_input: block["input"].clone(), buffered });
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
        result.provider_metadata = replay_metadata(&block);
        out.tool_result(result);
    }

    fn delta(&mut self, index: u64, delta: wire::Delta<'_>, out: &mut PartWriter) {
        match (&*delta.kind, &mut self.open_block) {
            ("text_delta", _) => out.text(delta.text.unwrap_or_default().0),
            ("thinking_delta", _) => out.reasoning(delta.thinking.unwrap_or_default().0),
            ("signature_delta", Some((_, OpenBlock::Thinking { signature }))) => {
                signature.push_str(&delta.signature.unwrap_or_default())
            }
            ("citations_delta", _) => self.cite(delta.citation, out),
            ("compaction_delta", Some((_, OpenBlock::Compaction { block }))) => {
                if let Value::String(more) = delta.content {
                    out.reasoning(&more);
                    match &mut block["content"] {
                        Value::String(summary) => summary.push_str(&more),
                        none => *none = more.into(),
                    }
                }
                if !delta.encrypted_content.is_null() {
                    block["encrypted_content"] = delta.encrypted_content;
                }
            }
            ("input_json_delta", _) => match (self.calls.get_mut(&index), delta.partial_json) {
                (Some(Call { buffered: Some(input), .. }), Some(more)) => input.push_str(&more),
                (Some(call), Some(more)) => out.tool_input(call.handle, &more),
                _ => {}
            },
            _ => {}
        }
    }

    fn cite(&mut self, mut citation: Value, out: &mut PartWriter) {
        let Some((_, OpenBlock::Text { citations })) = &mut self.open_block else { return };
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

    fn stop_block(&mut self, index: u64, incomplete: bool, out: &mut PartWriter) {
        if let Some(call) = self.calls.remove(&index) {
            if let Some(open) = out.open_tool_call(call.handle) {
                open.incomplete = incomplete;
            }
            self.close_call(call, out);
        } else if self.open_block.as_ref().is_some_and(|(open, _)| *open == index) {
            self.close_block(out);
        }
    }

    fn close_block(&mut self, out: &mut PartWriter) {
        match self.open_block.take().map(|(_, open_block)| open_block) {
            Some(OpenBlock::Text { citations }) if citations.is_empty() => {
                out.end_text(Metadata::new())
            }
            Some(OpenBlock::Text { citations }) => {
                out.end_text(Metadata::new().with(PROVIDER, "citations", citations))
            }
            Some(OpenBlock::Thinking { signature }) => {
                out.end_reasoning(self.thinking_metadata("signature", &signature))
            }
            Some(OpenBlock::Compaction { block }) => {
                out.end_reasoning(Metadata::new().with(PROVIDER, "compaction", block).with(
                    "lariat",
                    "compaction",
                    true,
                ))
            }
            None => {}
        }
    }

    /// The metadata of a thinking block: its signature or redacted data, and the hash of the
    /// request that it is valid for.
    fn thinking_metadata(&self, name: &str, value: &str) -> Metadata {
        let metadata = Metadata::new().with(PROVIDER, name, value);
        match value {
            "" => metadata,
            _ => metadata.with(PROVIDER, "prefix", &*self.prefix),
        }
    }

    fn close_call(&mut self, Call { handle, initial_input, buffered }: Call, out: &mut PartWriter) {
        self.end_unparsed_call(out);
        let Some(call) = out.open_tool_call(handle) else { return };
        let mut rest = buffered.unwrap_or_default();
        if call.input.is_empty() && rest.is_empty() {
            if initial_input.as_object().is_some_and(|input| !input.is_empty()) {
                rest = initial_input.to_string();
            } else if self.parameterless_tools.contains(&call.tool_name) {
                return out.end_tool_call(handle);
            }
        }
        let rest = self.keys.restore(&call.tool_name, rest);
        out.tool_input(handle, &rest);
        let is_whole =
            |call: &mut RawToolCall| serde_json::from_str::<IgnoredAny>(&call.input).is_ok();
        match out.open_tool_call(handle).is_some_and(is_whole) {
            true => out.end_tool_call(handle),
            false => self.unparsed_call = Some(handle),
        }
    }

    /// Completes the call whose input did not parse, now that more output has followed it.
    fn end_unparsed_call(&mut self, out: &mut PartWriter) {
        if let Some(handle) = self.unparsed_call.take() {
            out.end_tool_call(handle);
        }
    }

    fn finish(&mut self, out: &mut PartWriter) -> Result<(), Error> {
        self.close_block(out);
        while let Some((_, call)) = self.calls.pop_first() {
            self.close_call(call, out);
        }
        let reason = self.ending.reason();
        // An unusable answer is asked for again, which would repeat what the MCP server did.
        if self.has_effects && reason.unified == Finish::Error {
            let raw = reason.raw.as_deref().unwrap_or("no reason given");
            let message = format!(
                "the model's answer was not usable ({raw}) after it had called an MCP server; check what it did before you ask again"
            );
            return Err(Error::new(ErrorKind::Server, message));
        }
        // If the response was cut, the writer marks a call that is still open as incomplete.
        out.finish_with(reason, self.usage(), std::mem::take(&mut self.ending.metadata));
        Ok(())
    }
}

fn text<'a>(object: &'a Value, name: &str) -> &'a str {
    object[name].as_str().unwrap_or_default()
}

fn has_no_parameters(schema: &Value) -> bool {
    schema.as_object().into_iter().flatten().all(|(keyword, value)| match &**keyword {
        "properties" => value.as_object().is_some_and(|named| named.is_empty()),
        "additionalProperties" => value == false,
        other => ["type", "title", "description", "required", "$schema"].contains(&other),
    })
}

/// What is needed to write a call or a server tool's result back as it came.
fn replay_metadata(block: &Value) -> Metadata {
    let fields = [
        ("type", block.get("type").filter(|kind| *kind != "tool_use")),
        ("serverName", block.get("server_name")),
        ("toolsetName", block.get("toolset_name").filter(|name| name.is_string())),
        ("caller", block.get("caller").filter(|by| by.is_object() && by["type"] != "direct")),
    ];
    let mut metadata = Metadata::new();
    for (name, value) in fields {
        if let Some(value) = value {
            metadata.insert(PROVIDER, name, value.clone());
        }
    }
    metadata
}
