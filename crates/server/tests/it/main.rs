//! The server, over a real socket.
#![cfg(test)]

mod access;
mod approvals;
mod chat_service;
mod client;
mod delegation;
mod lists;
mod live;
mod messages;
mod redaction;
mod rendering;
mod replicas;
mod requests;
mod rig;
mod scale;
mod slow;
mod spans;
mod staff;
mod streaming;
