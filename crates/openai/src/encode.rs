//! Small pieces of a request that both APIs write in the same way.

use std::fmt::Display;

use lariat_provider_core::{Error, ErrorKind, File, FileData};
use lariat_provider_http::backend::image_type;
use serde::{Serialize, Serializer};

/// Writes a file's own URL, or its bytes as a `data:` URL.
pub(crate) fn url<S: Serializer>(file: &File, serializer: S) -> Result<S::Ok, S::Error> {
    match &file.data {
        FileData::Base64(data) => {
            serializer.collect_str(&format_args!("data:{};base64,{data}", media_type(file)))
        }
        other => other.serialize(serializer),
    }
}

/// Writes JSON inside a string, as a call's arguments are sent.
pub(crate) fn quoted<S: Serializer>(json: &impl Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(json)
}

/// A file's media type without its parameters. An image's comes from its bytes.
pub(crate) fn media_type(file: &File) -> &str {
    image_type(file).unwrap_or_else(|| file.media_type.split(';').next().unwrap_or_default().trim())
}

/// The name of a PDF. OpenAI refuses one that has none.
pub(crate) fn pdf_name(file: &File) -> &str {
    file.filename.as_deref().unwrap_or("document.pdf")
}

pub(crate) fn empty_prompt() -> Error {
    let message = "the prompt is empty; give at least one message with content";
    Error::new(ErrorKind::InvalidRequest, message)
}
