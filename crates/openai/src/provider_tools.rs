//! Tools that OpenAI runs, on the Responses API. They go in
//! [`CallOptions::provider_tools`](crate::CallOptions), and `with_arg` sets any other field that
//! OpenAI documents for the tool.
//!
//! ```
//! use lariat_openai::{CallOptions, provider_tools};
//!
//! let mut call = CallOptions::new("What is new in Rust?");
//! call.provider_tools.push(provider_tools::web_search().with_arg("search_context_size", "low"));
//! ```

use lariat_provider_core::ProviderTool;
use serde_json::{Value, json};

const PREFIX: &str = "openai.";

/// The other tools of the API, such as `computer`, need the caller to act in a protocol of their own.
const RUN_BY_OPENAI: &[&str] =
    &["web_search", "file_search", "code_interpreter", "image_generation", "mcp"];

/// Searches the web. The pages that the answer cites become its sources.
pub fn web_search() -> ProviderTool {
    tool("web_search")
}

/// Searches the files in these vector stores.
pub fn file_search(vector_store_ids: impl IntoIterator<Item = impl Into<String>>) -> ProviderTool {
    let ids: Value = vector_store_ids.into_iter().map(Into::<String>::into).collect();
    tool("file_search").with_arg("vector_store_ids", ids)
}

/// Runs Python in a container that OpenAI creates.
pub fn code_interpreter() -> ProviderTool {
    tool("code_interpreter").with_arg("container", json!({ "type": "auto" }))
}

/// Makes images, which arrive as files of the answer.
pub fn image_generation() -> ProviderTool {
    tool("image_generation")
}

/// The tools of the remote MCP server at `url`. Their calls are named `LABEL.TOOL`.
///
/// OpenAI asks for approval before each call, unless the argument `require_approval` is `never`.
pub fn mcp(label: &str, url: &str) -> ProviderTool {
    ProviderTool::new(format!("{PREFIX}mcp"), label)
        .with_arg("server_label", label)
        .with_arg("server_url", url)
}

fn tool(kind: &str) -> ProviderTool {
    ProviderTool::new(format!("{PREFIX}{kind}"), kind)
}

/// The `type` of `tool` in a request, if OpenAI runs it. It may have a suffix, such as `_preview`.
pub(crate) fn kind(tool: &ProviderTool) -> Option<&str> {
    tool.id
        .strip_prefix(PREFIX)
        .filter(|kind| RUN_BY_OPENAI.iter().any(|own| kind.starts_with(own)))
}
