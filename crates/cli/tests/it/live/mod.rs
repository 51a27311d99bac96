//! Tests that need a real model, a terminal or a database.

mod mcp;
mod models;
mod serve;
mod terminal;
mod tmux;
