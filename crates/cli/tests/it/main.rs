//! The `lariat` command, run as a user runs it.
#![cfg(test)]

mod calls;
mod commands;
mod config;
mod context;
mod formats;
mod giselle;
mod kills;
mod live;
mod mcp;
mod openai;
mod outages;
mod runs;
mod sandbox;
mod serve;
mod served;
mod slow;
