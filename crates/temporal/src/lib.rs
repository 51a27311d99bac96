//! Runs Lariat agents on [Temporal](https://temporal.io) workers.
//!
//! A conversation's journal stays in Lariat's store. Temporal decides only when and where a run
//! advances, so no prompt or result enters its history, and changing an agent cannot break replay.
//!
//! ```no_run
//! use lariat_agent_loop::{Agent, Error, Message, Store};
//! use lariat_temporal::{Client, Worker};
//!
//! async fn work(store: impl Store + 'static, agent: Agent) -> Result<(), Error> {
//!     let client = Client::connect(store, "agents").await?;
//!     Worker::new(client).agent("support", agent).run().await
//! }
//!
//! // This can be another process, on the same store.
//! async fn ask(store: impl Store + 'static) -> Result<String, Error> {
//!     let support = Client::connect(store, "agents").await?.agent("support");
//!     let run = support.send("ticket-42", "message-1", Message::user("Where is my parcel?")).await?;
//!     Ok(run.wait().await?.text())
//! }
//! ```

mod assignment;
mod client;
mod errors;
#[cfg(feature = "server")]
mod server;
mod sleep;
mod temporal;
mod timers;
mod worker;
mod workflow;

pub use client::{
    Approvals, Client, ClientBuilder, Conversation, RemoteAgent, RemoteRun, Update, Updates,
};
pub use sleep::sleep_tool;
pub use worker::Worker;

#[cfg(all(doctest, feature = "server"))]
#[doc = include_str!("../../../docs/temporal.md")]
mod manual {}
