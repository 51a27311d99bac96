//! Test Lariat agents and backends with no network, key or model.
//!
//! - [`ScriptedModel`] answers from a script and shows the calls that it got.
//! - [`Recorder`] records a real model's answers into a file once, and replays them.
//! - [`ReplayServer`] is a loopback HTTP server that can pace, split, cut and stall a body.
//! - [`Conformance`] checks a backend against the promises that every model keeps.
//!
//! ```
//! use lariat_provider_core::LanguageModelExt;
//! use lariat_testkit::{Script, ScriptedModel};
//!
//! # #[tokio::main] async fn main() -> Result<(), lariat_provider_core::Error> {
//! let model = ScriptedModel::new([Script::new().text("Hello")]);
//! assert_eq!(model.generate("Hi").await?.text(), "Hello");
//! assert_eq!(model.calls()[0].prompt[0].text(), "Hi");
//! # Ok(()) }
//! ```

mod conformance;
mod recorder;
mod response;
mod scripted;
mod server;

use std::sync::{Mutex, MutexGuard, PoisonError};

#[cfg(fuzzing)]
#[doc(hidden)]
pub use conformance::fuzzing;
pub use conformance::{Conformance, Finding, Promise, Report, Target};
pub use lariat_provider_core as provider_core;
pub use recorder::Recorder;
pub use response::Response;
pub use scripted::{Script, ScriptedModel};
pub use server::{ReplayServer, Request};

/// Locks a mutex even if it is poisoned, so that one panicking test does not fail the others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
