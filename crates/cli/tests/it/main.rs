//! The `lariat` command, run as a user runs it.
#![cfg(test)]

mod calls;
mod checkpoints;
mod clouds;
mod commands;
mod config;
mod context;
mod conversations;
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
mod settings;
mod slow;
mod stdin;
