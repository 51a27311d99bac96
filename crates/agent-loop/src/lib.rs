//! Drives model steps and tool calls until a run ends.
//!
//! ```
//! use lariat_agent_loop::{Agent, Tool};
//! # use lariat_testkit::{Script, ScriptedModel};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Lookup {
//!     /// The city's name
//!     city: String,
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let model = ScriptedModel::new([
//! #     Script::new().call("weather", serde_json::json!({"city": "Lisbon"})),
//! #     Script::new().text("Yes."),
//! # ]);
//! let weather = Tool::new("weather", "Current weather in a city", |q: Lookup| async move {
//!     Ok(format!("24 °C in {}", q.city))
//! });
//! let agent = Agent::builder(model).tool(weather.read_only()).build()?;
//!
//! let result = agent.run("Is it warm in Lisbon?").await?;
//! assert_eq!(result.text(), "Yes.");
//! # Ok(()) }
//! ```
//!
//! A run stores each fact in an append-only [`Journal`] before it acts on it, so it can be
//! suspended, or survive a crash, and go on in another process.

mod agent;
mod clip;
mod config;
mod cost;
mod driver;
mod errors;
mod event;
#[doc(hidden)]
pub mod extension;
mod input;
mod journal;
mod machine;
mod outcome;
mod output;
mod output_limit;
mod partial;
mod result;
mod retry;
mod run;
mod steering;
mod step;
mod store;
mod store_retry;
mod subagent;
mod typed;
#[doc(hidden)]
pub mod wording;

pub use agent::{Agent, AgentBuilder};
pub use cost::{AttemptKind, AttemptRecord, Cost};
pub use event::Event;
pub use input::RunInput;
pub use journal::{ApprovalRecord, Journal, RunRecord, StepRecord};
pub use lariat_provider_core::{
    self as provider_core, CallOptions, Error, ErrorKind, File, Finish, LanguageModel, Message,
    StreamPart, ToolOutput, Usage, Usd, Warning, async_trait,
};
pub use lariat_tools::{
    self as tools, Answer, Artifact, CallEvent, CallState, CancelToken, Context, HookedCall,
    Pending, Registry, RunInfo, Scheduler, Tool, ToolError, ToolHook, ToolReply, ToolSet,
};
pub use outcome::{Outcome, StopReason};
pub use result::{RunError, RunResult};
pub use retry::Retry;
pub use run::Run;
pub use steering::Steering;
pub use step::Step;
pub use store::{LogInfo, MemoryStore, Store};
pub use typed::{Typed, TypedAgent};
