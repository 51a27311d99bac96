//! Who may ask, what they ask, and the routes that answer.

pub(crate) mod access;
mod approvals;
mod message;
mod paging;
pub(crate) mod request;
pub(crate) mod routes;
