//! Tools that Google runs. They go in [`CallOptions::provider_tools`](crate::CallOptions).
//!
//! ```
//! use lariat_gemini::{CallOptions, provider_tools};
//!
//! let mut call = CallOptions::new("Who won yesterday?");
//! call.provider_tools = vec![provider_tools::google_search(), provider_tools::url_context()];
//! ```
//!
//! [`ProviderTool::with_arg`] adds a setting under its name in Google's API. Only Gemini 3 and
//! later take these tools beside functions.

use lariat_provider_core::ProviderTool;

pub(crate) const CODE_EXECUTION: &str = "code_execution";
pub(crate) const GOOGLE_SEARCH: &str = "google_search";

/// Searches the web. The pages come back as sources.
pub fn google_search() -> ProviderTool {
    ProviderTool::new("google.googleSearch", GOOGLE_SEARCH)
}

/// Reads the pages whose addresses are in the prompt.
pub fn url_context() -> ProviderTool {
    ProviderTool::new("google.urlContext", "url_context")
}

/// Writes and runs Python.
pub fn code_execution() -> ProviderTool {
    ProviderTool::new("google.codeExecution", CODE_EXECUTION)
}

/// Looks up places. The provider option `retrievalConfig` says where the user is.
pub fn google_maps() -> ProviderTool {
    ProviderTool::new("google.googleMaps", "google_maps")
}

/// Searches these stores, each named as `fileSearchStores/ID`.
pub fn file_search(stores: impl IntoIterator<Item = impl Into<String>>) -> ProviderTool {
    let stores: Vec<String> = stores.into_iter().map(Into::into).collect();
    ProviderTool::new("google.fileSearch", "file_search").with_arg("fileSearchStoreNames", stores)
}
