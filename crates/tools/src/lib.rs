//! Define, register, validate, approve and schedule tools. None of it needs a model.
//!
//! ```
//! use lariat_tools::{Registry, Scheduler, Tool};
//! use schemars::JsonSchema;
//! use serde::Deserialize;
//! use serde_json::json;
//!
//! #[derive(Deserialize, JsonSchema)]
//! struct Pair {
//!     a: i32,
//!     b: i32,
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let registry = Registry::new();
//! registry.add(Tool::new("max", "The larger number", |p: Pair| async move { Ok(p.a.max(p.b)) }))?;
//!
//! let reply = Scheduler::new().registry(registry).call("max", json!({"a": 2, "b": 3})).await?;
//! assert_eq!(reply.output.to_text(), "3");
//! # Ok(()) }
//! ```

mod activity;
mod approval;
mod artifact;
mod batch;
mod call;
mod cancel;
mod config;
#[doc(hidden)]
pub mod config_keys;
mod context;
mod error;
mod event;
mod hook;
mod panic;
#[cfg(feature = "__process-tree")]
#[doc(hidden)]
pub mod process_tree;
mod registry;
mod repair;
mod reply;
mod run_info;
mod scheduler;
mod schema;
mod sync;
// Hidden items are for the crates of this workspace, which pin this one's exact version.
#[doc(hidden)]
pub mod table;
mod tool;
mod tool_set;
mod trust;
#[doc(hidden)]
pub mod worker;

pub use activity::{ActiveCall, ToolStats};
pub use approval::{Answer, ApprovalDetails, Approver, Pending, Ruling};
pub use artifact::Artifact;
pub use batch::Batch;
pub use call::Call;
pub use cancel::CancelToken;
pub use config::{Checkpointer, Recovery};
pub use context::{Context, Progress};
pub use error::ToolError;
pub use event::{CallEvent, CallState};
pub use hook::{HookedCall, ToolHook};
pub use lariat_provider_core::{
    self as provider_core, Error, ErrorKind, File, ToolContent, ToolOutput, ToolSpec, async_trait,
};
pub use registry::{Discovery, Registry, Skipped, ToolSource};
pub use reply::{IntoToolReply, ToolReply};
pub use run_info::RunInfo;
pub use scheduler::Scheduler;
pub use tool::{Effect, Tool};
pub use tool_set::ToolSet;
pub use trust::{Trust, Trusted};
#[doc(hidden)]
pub use {
    lariat_provider_core::Values, panic::panic_message, reply::flatten_if_too_deep, schema::Schema,
};
