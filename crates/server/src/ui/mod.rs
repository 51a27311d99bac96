//! The AI SDK's UI messages and their stream. Nothing here does I/O.
//!
//! The [`Translator`](translator::Translator) turns a run into the protocol's chunks. `replay`
//! feeds it from a journal, and `live` from a run's events. Its chunks either go to a client
//! through a [`View`](view::View), or are folded into a stored message by `message`.

pub(crate) mod item;
mod live;
mod message;
mod presenter;
mod question;
mod record;
mod redaction;
mod replay;
pub(crate) mod translator;
pub(crate) mod view;

pub(crate) use message::messages;
pub(crate) use presenter::Presenter;
pub use redaction::Redaction;
