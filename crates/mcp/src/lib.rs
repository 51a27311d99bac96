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
//! sent twice: it fails with [`ToolError::OUTCOME_UNKNOWN`].

mod client;
mod config;
mod connection;
mod extras;
mod http;
mod link;
mod parse;
mod process;
mod result;
mod secrets;
mod server;
mod servers;
mod source;
mod stdio;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use config::{Config, ServerConfig};
pub use lariat_tools::{self as tools, Error, ErrorKind, Registry, Skipped, ToolError};
pub use servers::{Failure, Servers};

/// Nothing that can panic runs under these locks.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
