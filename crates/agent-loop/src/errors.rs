use std::fmt::Display;

use crate::{Error, ErrorKind};

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidRequest, message)
}

pub(crate) fn damaged(cause: impl Display) -> Error {
    let message = format!("the journal is damaged, or from a newer release: {cause}");
    Error::new(ErrorKind::Storage, message)
}
