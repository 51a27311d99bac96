//! The HTTP layer: access control, request parsing and the routes.

pub(crate) mod access;
pub(crate) mod app;
mod approvals;
mod json;
mod message;
mod paging;
pub(crate) mod request;
pub(crate) mod routes;
