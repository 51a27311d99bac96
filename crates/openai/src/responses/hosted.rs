//! Decodes the work of the tools that OpenAI runs, and the citations that come from it.

use std::collections::{HashMap, HashSet};

use lariat_provider_core::{
    CallOptions, Content, Message, Metadata, PartWriter, ProviderToolResult, RawToolCall, Source,
};
use serde_json::{Map, Value, json};

use super::stored::Origin;
use super::wire::{arguments, text};
use crate::provider_tools;
use crate::repeats::is_json;

pub(super) const APPROVAL_REQUEST: &str = "mcp_approval_request";

/// A tool that OpenAI runs. One output item holds both its input and its result.
struct HostedTool {
    kind: &'static str,
    input_fields: &'static [&'static str],
    result_fields: &'static [&'static str],
}

const TOOLS: &[HostedTool] = &[
    HostedTool {
        kind: "web_search",
        input_fields: &["action"],
        result_fields: &["status", "results"],
    },
    HostedTool {
        kind: "file_search",
        input_fields: &["queries"],
        result_fields: &["status", "results"],
    },
    HostedTool {
        kind: "code_interpreter",
        input_fields: &["code", "container_id"],
        result_fields: &["status", "outputs"],
    },
    HostedTool {
        kind: "image_generation",
        input_fields: &["revised_prompt"],
        result_fields: &["status"],
    },
];

pub(super) struct Hosted {
    provider: &'static str,
    origin: Origin,
    /// The type and the name of each tool in the request.
    declared: Vec<(String, String)>,
    /// The id of each call in the conversation that asked for approval, by the id of its request.
    approvals: HashMap<String, String>,
    cited_files: HashSet<String>,
}

impl Hosted {
    pub(super) fn new(provider: &'static str, origin: Origin, call: &CallOptions) -> Self {
        let declared = call
            .provider_tools
            .iter()
            .filter_map(|tool| Some((provider_tools::kind(tool)?.to_owned(), tool.name.clone())));
        let approvals = call.prompt.iter().flat_map(Message::content).filter_map(|content| {
            let Content::ToolCall(call) = content else { return None };
            let stored = call.provider_executed.then(|| origin.read(&call.provider_options))??;
            let id = stored.text("id").filter(|_| stored.item["type"] == APPROVAL_REQUEST)?;
            Some((id.to_owned(), call.tool_call_id.clone()))
        });
        let (declared, approvals) = (declared.collect(), approvals.collect());
        Self { provider, origin, declared, approvals, cited_files: HashSet::new() }
    }

    pub(super) fn approval_request(&self, item: &Value, out: &mut PartWriter) {
        let call_id = self.call(item, &mcp_name(item), arguments(item), out);
        out.tool_approval_request(text(item, "id"), call_id);
    }

    /// Writes a finished item as a call and its result. An item of an unknown type is skipped.
    pub(super) fn done(&mut self, item: &Value, out: &mut PartWriter) {
        let kind = text(item, "type");
        if kind.starts_with("mcp_") {
            return self.mcp(item, out);
        }
        let known = TOOLS.iter().find(|tool| kind.strip_suffix("_call") == Some(tool.kind));
        let Some(tool) = known else { return };
        let declared = self.declared.iter().find(|(kind, _)| kind.starts_with(tool.kind));
        let name = declared.map_or(tool.kind, |(_, name)| name);
        let id = self.call(item, name, pick(item, tool.input_fields).to_string(), out);
        let mut result = ProviderToolResult::new(id, name, pick(item, tool.result_fields));
        result.is_error = item["status"] == "failed";
        out.tool_result(result);
        if let ("image_generation", Some(image)) = (tool.kind, item["result"].as_str()) {
            let format = item["output_format"].as_str().unwrap_or("png");
            out.file(format!("image/{format}"), image, Metadata::new());
        }
    }

    /// A call to an MCP server, or a failure to list its tools.
    fn mcp(&mut self, item: &Value, out: &mut PartWriter) {
        let name = mcp_name(item);
        // A call that was approved is in the conversation already, and only its result is new.
        let approved = self.approvals.remove(text(item, "approval_request_id"));
        let id = approved.unwrap_or_else(|| self.call(item, &name, arguments(item), out));
        let is_error = !item["error"].is_null() || item["status"] == "failed";
        let output = item[if is_error { "error" } else { "output" }].clone();
        let mut result = ProviderToolResult::new(id, name, output);
        (result.is_error, result.dynamic) = (is_error, true);
        out.tool_result(result);
    }

    fn call(&self, item: &Value, name: &str, input: String, out: &mut PartWriter) -> String {
        let mut call = RawToolCall::new(text(item, "id"), name, input);
        call.provider_executed = true;
        call.incomplete = !call.input.trim().is_empty() && !is_json(&call.input);
        call.dynamic = text(item, "type").starts_with("mcp_");
        call.provider_metadata = self.origin.metadata(item);
        out.tool_call(call)
    }

    /// Writes the source that an annotation names, unless it has been written before.
    pub(super) fn cite(&mut self, annotation: &Value, out: &mut PartWriter) {
        let present = |field| Some(text(annotation, field)).filter(|text| !text.is_empty());
        if let Some(url) = present("url") {
            return out.source(Source::url(url, present("title").map(str::to_owned)));
        }
        let Some(id) = present("file_id").filter(|id| self.cited_files.insert((*id).to_owned()))
        else {
            return;
        };
        let mut metadata = Metadata::new().with(self.provider, "fileId", id);
        if let Some(container) = present("container_id") {
            metadata.insert(self.provider, "containerId", container);
        }
        let name = present("filename");
        // The API does not say what type of file it is.
        let source = Source::document(
            "application/octet-stream",
            name.unwrap_or(id),
            name.map(str::to_owned),
        );
        out.source(source.with_metadata(metadata));
    }
}

fn mcp_name(item: &Value) -> String {
    format!("{}.{}", text(item, "server_label"), item["name"].as_str().unwrap_or("list_tools"))
}

fn pick(item: &Value, fields: &[&str]) -> Value {
    let present = fields.iter().filter(|field| !item[**field].is_null());
    json!(present.map(|field| ((*field).to_owned(), item[*field].clone())).collect::<Map<_, _>>())
}
