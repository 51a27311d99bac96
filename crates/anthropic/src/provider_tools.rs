//! Tools that Anthropic runs. They go in [`CallOptions::provider_tools`](crate::CallOptions).
//!
//! ```
//! use lariat_anthropic::{CallOptions, provider_tools};
//!
//! let search = provider_tools::dated("web_search_20250305", "web_search");
//! let mut call = CallOptions::new("What is new in Rust?");
//! call.provider_tools.push(search.with_arg("max_uses", 3));
//! ```

use lariat_provider_core::ProviderTool;

use crate::PROVIDER;

/// The tool of this dated type, under the name that Anthropic gives it.
pub fn dated(dated_type: &str, name: &str) -> ProviderTool {
    ProviderTool::new(format!("{PROVIDER}.{dated_type}"), name)
}
