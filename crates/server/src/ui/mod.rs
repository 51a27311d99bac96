//! The AI SDK's UI messages and their stream. Nothing here does I/O.
//!
//! The [`Translator`](translator::Translator) alone decides what a run looks like. It is fed from a
//! journal by `replay` and from a run's events by `live`. Its chunks go to a reader through a
//! [`View`](view::View), or are folded into a stored message by `message`, as a client folds them.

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

pub(crate) use presenter::Presenter;
pub use redaction::Redaction;
