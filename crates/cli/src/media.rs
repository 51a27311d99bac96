//! Media types and the file endings that go with them.

const KNOWN: [(&str, &str); 18] = [
    ("png", "image/png"),
    ("jpg", "image/jpeg"),
    ("jpeg", "image/jpeg"),
    ("gif", "image/gif"),
    ("webp", "image/webp"),
    ("heic", "image/heic"),
    ("svg", "image/svg+xml"),
    ("pdf", "application/pdf"),
    ("wav", "audio/wav"),
    ("mp3", "audio/mpeg"),
    ("ogg", "audio/ogg"),
    ("flac", "audio/flac"),
    ("mp4", "video/mp4"),
    ("webm", "video/webm"),
    ("json", "application/json"),
    ("md", "text/markdown"),
    ("csv", "text/csv"),
    ("html", "text/html"),
];

pub(crate) fn type_of(extension: &str) -> Option<&'static str> {
    KNOWN
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(extension))
        .map(|(_, media_type)| *media_type)
}

/// The extension for a media type. It comes only from the list above, so that a tool cannot make a
/// file that runs when it is opened.
pub(crate) fn extension_of(media_type: &str) -> Option<&'static str> {
    let essence = media_type.split(';').next()?.trim();
    KNOWN
        .iter()
        .find(|(_, known)| known.eq_ignore_ascii_case(essence))
        .map(|(extension, _)| *extension)
}

pub(crate) fn endings() -> String {
    KNOWN.map(|(extension, _)| extension).join(", ")
}
