//! MCP servers as tools, over stdio and streamable HTTP, from the usual `mcpServers` JSON.
//!
//! ```no_run
//! use lariat_mcp::{Config, Registry, Servers};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let registry = Registry::new();
//! let servers = Servers::start(&Config::load("mcp.json")?, &registry).await;
//! for failure in servers.failures() {
//!     eprintln!("{failure}");
//! }
//! for tool in registry.tools().iter() {
//!     println!("{}", tool.name()); // such as files__read_text_file
//! }
//! servers.shutdown().await;
//! # Ok(()) }
//! ```
//!
//! A server that dies is started again by the next call. A call that may have reached it is never
//! sent twice: it fails with [`ToolError::OUTCOME_UNKNOWN`]. For servers that need a login, see
//! [`OAuth`].

mod client;
mod config;
mod connection;
mod extras;
mod http;
mod link;
mod listing;
mod message;
mod negotiate;
mod oauth;
mod parse;
mod process;
mod result;
mod rounds;
mod secrets;
mod server;
mod servers;
mod source;
mod status;
mod stdio;
mod sync;
mod tracker;
mod variables;

pub use config::{Config, ServerConfig};
pub use lariat_tools::{
    self as tools, Error, ErrorKind, Registry, Skipped, ToolError, async_trait,
};
pub use oauth::{OAuth, TokenFile, TokenStore};
pub use servers::Servers;
pub use status::{Failure, ServerState, ServerStatus};
