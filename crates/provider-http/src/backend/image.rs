//! Finds the type of an image. Providers refuse one whose label does not match its bytes.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lariat_provider_core::{File, FileData};

/// What [`image_type`] returns for an image at a URL whose label names no format.
pub const ANY_IMAGE: &str = "image/*";

/// The media type to send `file` under, without parameters, if it is an image.
///
/// The bytes decide for a file that is labelled as any kind of image, or as unknown data. The
/// label counts where the bytes are not here or are in no known format. Bytes in no known format
/// whose label is only `image` or `image/*` have no type that could be sent. An image at a URL
/// with such a label has the type `image/*`.
pub fn image_type(file: &File) -> Option<&str> {
    let label = match file.media_type.split(';').next()?.trim() {
        "image" => ANY_IMAGE,
        "image/jpg" => "image/jpeg",
        other => other,
    };
    let labelled = label.starts_with("image/").then_some(label);
    let FileData::Base64(data) = &file.data else { return labelled };
    if labelled.is_none() && !matches!(label, "" | "application/octet-stream") {
        return None;
    }
    match sniff(data) {
        // HEIC is a kind of HEIF, so that label is the more exact one.
        Some("image/heif") if label == "image/heic" => labelled,
        None => labelled.filter(|label| *label != ANY_IMAGE),
        found => found,
    }
}

/// Decodes only the start of the data, which is where every format has its signature.
fn sniff(base64: &str) -> Option<&'static str> {
    const HEAD: usize = 128;
    let head = BASE64_STANDARD.decode(base64.get(..HEAD).unwrap_or(base64)).ok()?;
    let found = infer::get(&head)?;
    (found.matcher_type() == infer::MatcherType::Image).then(|| found.mime_type())
}
