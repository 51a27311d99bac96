//! The AI SDK's UI messages and their stream. Nothing here does I/O.

pub(crate) mod item;
mod live;
mod message;
mod presenter;
mod record;
pub(crate) mod translator;
pub(crate) mod view;

pub(crate) use presenter::Presenter;
