//! Real servers and a real model.

mod embeddings;
mod mcp;
mod mcp_sdk;
mod providers;
mod soak;
mod use_chat;

use lariat_server::{Agents, MemoryStore, Server, ServerBuilder};

const AI_CLIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/ai-client");

/// The server that the npm client is tested against, and what must live as long as it does.
async fn chat_server(agents: impl Into<Agents>) -> (ServerBuilder, ()) {
    (Server::builder(agents, MemoryStore::new()), ())
}
