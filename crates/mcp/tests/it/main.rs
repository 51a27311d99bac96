//! The client against a fake server, on both transports.
#![cfg(test)]

mod authority;
mod calls;
mod config;
mod corpus;
mod fake;
mod formats;
mod http;
mod listing;
mod oauth;
#[cfg(unix)]
mod processes;
mod results;
mod revisions;
mod rig;
mod tools;
#[cfg(unix)]
mod variables;
