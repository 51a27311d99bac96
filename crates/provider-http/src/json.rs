//! Writes requests, and parts of them, as JSON.

use lariat_provider_core::Error;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::client::invalid;

/// A part of a request as JSON, to be copied into this request and later ones.
pub fn to_json(item: &impl Serialize) -> Result<Box<RawValue>, Error> {
    to_raw_value(item).map_err(not_json)
}

pub(crate) fn not_json(cause: serde_json::Error) -> Error {
    invalid(format!("the request cannot be written as JSON: {cause}"))
}
