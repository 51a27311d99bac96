//! Serves agents over HTTP to the AI SDK's `useChat`, versions 6 and 7.
//!
//! The server holds the history, and a run outlives its connection and its process: any replica on
//! the same [`Store`] can stream it, stop it, approve its calls or resume it after a crash.
//!
//! ```no_run
//! use lariat_server::{Agent, MemoryStore, Server};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let model = lariat_testkit::ScriptedModel::new([]);
//! let agent = Agent::builder(model).build()?;
//! let server = Server::builder(agent, MemoryStore::new()).build()?;
//!
//! let app = axum::Router::new().merge(server.router());
//! axum::serve(server.bind("127.0.0.1:3000".parse()?)?, app).await?;
//! # Ok(()) }
//! ```
//!
//! `lariat-store` has the stores for SQLite and Postgres. With the feature `chat`, you can pass a
//! `ChatService` instead of an agent.

mod agents;
mod approvals;
mod builder;
mod caller;
mod choice;
mod conversation;
mod engine;
mod http;
mod notes;
mod problem;
mod runs;
mod server;
mod ui;

pub use agents::Agents;
pub use approvals::Approval;
pub use axum;
pub use builder::ServerBuilder;
pub use caller::Caller;
#[doc(hidden)]
pub use engine::Engine;
pub use lariat_agent_loop::{
    Agent, Answer, Error, ErrorKind, MemoryStore, Message, Pending, Store, ToolOutput,
};
pub use lariat_artifacts::Collector;
#[cfg(feature = "chat")]
pub use lariat_chat::{self as chat, ChatService};
pub use runs::OnMessage;
pub use server::Server;
pub use ui::Redaction;

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidRequest, message)
}
