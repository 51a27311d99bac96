//! What every HTTP backend of Lariat shares: [`Settings`], sending a request, framing the reply
//! and mapping failures to errors. Users meet only [`Settings`], which each backend re-exports.
//!
//! A backend describes its [`Service`], builds a body, and implements [`Decode`]. The module
//! [`backend`] has helpers for tools, schemas and options.
//!
//! ```
//! use lariat_provider_core::*;
//! use lariat_provider_http::*;
//!
//! struct Lines;
//!
//! impl Decode for Lines {
//!     const FRAMING: Framing = Framing::Ndjson;
//!
//!     fn event(&mut self, data: &str, out: &mut PartWriter) -> Result<(), Error> {
//!         match parse_event::<Option<String>>("Acme", data)? {
//!             Some(text) => out.text(text),
//!             None => out.finish(Finish::Stop, Usage::default()),
//!         }
//!         Ok(())
//!     }
//! }
//!
//! async fn chat(call: &CallOptions) -> Result<StreamResponse, Error> {
//!     let acme = Transport::new(Service::new("Acme", "http://127.0.0.1:9000"), Settings::new())?;
//!     let warnings = call.warnings_except(&[Setting::Headers]);
//!     acme.post("chat", &call.prompt)?.stream(call, warnings, Lines).await
//! }
//! ```

// For the backends of this workspace, which pin this crate's exact version.
#[doc(hidden)]
pub mod adapter;
pub mod backend;
mod body;
mod client;
mod failure;
mod frame;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod json;
mod lines;
mod request;
#[doc(hidden)]
pub mod schema;
mod service;
mod settings;
mod signing;
mod sse;
mod stream;
mod transport;
mod watchdog;

pub use body::Body;
pub use failure::{Failure, parse_event};
pub use frame::Framing;
pub use lariat_provider_core as provider_core;
pub use request::Request;
pub use service::{Auth, Service};
pub use settings::Settings;
pub use signing::SignableRequest;
pub use stream::Decode;
pub use transport::Transport;
