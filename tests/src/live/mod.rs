//! Real servers and a real model.

mod mcp;
mod mcp_sdk;
mod providers;
mod soak;
mod use_chat;
