use std::collections::{BTreeMap, HashMap, HashSet};

use lariat_provider_core::{
    CallHandle, CallOptions, Error, ErrorKind, Finish, Metadata, PartWriter, ProviderToolResult,
    RawToolCall, ResponseMetadata, Usage,
};
use lariat_provider_http::adapter::ToolNames;
use lariat_provider_http::{Decode, Framing, parse_event};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::ending::Ending;
use crate::keys::Keys;
use crate::sources::{cite_document, cite_url};
use crate::tools::NAMES;
use crate::usage::Counts;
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
    ending: Ending,
    usage: Counts,
}

enum Prose {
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
    /// The input of the start event: a placeholder, unless no delta follows.
    given: Value,
    /// Input with stand-in keys is kept back until they can be restored.
    withheld: Option<String>,
}

impl Decode for Decoder {
    const FRAMING: Framing = Framing::Sse;

    fn event(&mut self, data: &str, out: &mut PartWriter) -> Result<(), Error> {
        self.named_event("message", data, out)
    }

    fn named_event(&mut self, name: &str, data: &str, out: &mut PartWriter) -> Result<(), Error> {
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
        // An event's name repeats its `type`, and stands in where a gateway leaves that out.
        let kind = if event.kind.is_empty() { name } else { &*event.kind };
        match kind {
            kind if kind == "error" || event.error.is_some() => {
                return Err(SERVICE.error_in_stream(data));
            }
            "message" if !self.started => {
                let message = "the answer is a stream but not Anthropic's; check that the base URL points at a Messages API";
                return Err(Error::new(ErrorKind::Protocol, message));
            }
            "message_start" => self.begin(*event.message.unwrap_or_default(), out),
            "content_block_start" => {
                self.start(event.index, event.content_block.unwrap_or_default(), out)
            }
            "content_block_delta" => self.delta(event.index, event.delta.unwrap_or_default(), out),
            "content_block_stop" => self.stop(event.index, event.incomplete == Some(true), out),
            "message_delta" => {
                self.usage.update(event.usage);
                let wire::Delta { stop_reason, stop_sequence, stop_details, container, .. } =
                    event.delta.unwrap_or_default();
                self.ending.note(stop_reason, stop_sequence, stop_details, container);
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
        if self.has_acted { error.with_possible_effects() } else { error }
    }
}

impl Decoder {
    pub(crate) fn new(call: &CallOptions, keys: Keys, prefix: String, only_compacts: bool) -> Self {
        let bare = call.tools.iter().filter(|tool| is_bare(tool.input_schema()));
        let bare_tools = bare.map(|tool| tool.name().to_owned()).collect();
        let (names, ending) = (ToolNames::new(call, NAMES), Ending::new(only_compacts));
        Self { names, keys, bare_tools, prefix, ending, ..Self::default() }
    }

    fn begin(&mut self, start: wire::Start, out: &mut PartWriter) {
        self.usage.update(start.usage);
        out.response_metadata(ResponseMetadata::new(start.id, start.model));
        for (index, block) in (0..).zip(start.content.into_iter().flatten()) {
            self.start(index, block, out);
            self.stop(index, false, out);
        }
        self.ending.note(
            start.stop_reason,
            start.stop_sequence,
            start.stop_details,
            start.container,
        );
    }

    fn start(&mut self, index: u64, block: Value, out: &mut PartWriter) {
        self.release(out);
        self.close_prose(out);
        match text(&block, "type") {
            "text" => {
                self.prose = Some((index, Prose::Text { citations: Vec::new() }));
                out.text(text(&block, "text"));
                for citation in block["citations"].as_array().into_iter().flatten() {
                    self.cite(citation.clone(), out);
                }
            }
            "thinking" => {
                let signature = text(&block, "signature").to_owned();
                self.prose = Some((index, Prose::Thinking { signature }));
                out.reasoning(text(&block, "thinking"));
            }
            "redacted_thinking" => {
                out.end_reasoning(self.bound("redactedData", text(&block, "data")))
            }
            "compaction" => {
                out.reasoning(text(&block, "content"));
                self.prose = Some((index, Prose::Compaction { block }));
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
        self.ending.has_client_calls |= !call.provider_executed;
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
            ("citations_delta", _) => self.cite(delta.citation, out),
            ("compaction_delta", Some((_, Prose::Compaction { block }))) => {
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
                (Some(Call { withheld: Some(input), .. }), Some(more)) => input.push_str(&more),
                (Some(call), Some(more)) => out.tool_input(call.handle, &more),
                _ => {}
            },
            _ => {}
        }
    }

    fn cite(&mut self, mut citation: Value, out: &mut PartWriter) {
        let Some((_, Prose::Text { citations })) = &mut self.prose else { return };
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

    fn stop(&mut self, index: u64, incomplete: bool, out: &mut PartWriter) {
        if let Some(call) = self.calls.remove(&index) {
            if let Some(open) = out.open_tool_call(call.handle) {
                open.incomplete = incomplete;
            }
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
            Some(Prose::Compaction { block }) => {
                out.end_reasoning(Metadata::new().with(PROVIDER, "compaction", block).with(
                    "lariat",
                    "compaction",
                    true,
                ))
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

    fn finish(&mut self, out: &mut PartWriter) -> Result<(), Error> {
        self.close_prose(out);
        while let Some((_, call)) = self.calls.pop_first() {
            self.close_call(call, out);
        }
        let reason = self.ending.reason();
        // An unusable answer is asked for again, which would repeat what the MCP server did.
        if self.has_acted && reason.unified == Finish::Error {
            let raw = reason.raw.as_deref().unwrap_or("no reason given");
            let message = format!(
                "the model's answer was not usable ({raw}) after it had called an MCP server; check what it did before you ask again"
            );
            return Err(Error::new(ErrorKind::Server, message));
        }
        // The writer marks the held call as incomplete if the reason is a cut.
        out.finish_with(reason, self.usage(), std::mem::take(&mut self.ending.metadata));
        Ok(())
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
        ("toolsetName", block.get("toolset_name").filter(|name| name.is_string())),
        ("caller", block.get("caller").filter(|by| by.is_object() && by["type"] != "direct")),
    ];
    let present = fields.into_iter().filter_map(|(name, value)| Some((name, value?.clone())));
    present.fold(Metadata::new(), |all, (name, value)| all.with(PROVIDER, name, value))
}
