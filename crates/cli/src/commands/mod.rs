//! One module for each command.

pub(crate) mod call;
pub(crate) mod chat;
pub(crate) mod checkpoints;
pub(crate) mod conversations;
pub(crate) mod mcp;
pub(crate) mod provider;
pub(crate) mod run;
pub(crate) mod trust;
