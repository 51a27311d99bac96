//! Text as a model sees it (LF, no byte-order mark) and as a file holds it.

pub(crate) const BOM: &str = "\u{feff}";

/// Whether `bytes` are binary by git's rule: there is a NUL near the start.
pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    bytes.iter().take(8000).any(|&byte| byte == 0)
}

/// `text` as a model sees it. Only one byte-order mark is removed, since [`replace`] maps offsets
/// in the result back to the file.
pub(crate) fn normalize(text: &str) -> String {
    text.strip_prefix(BOM).unwrap_or(text).replace("\r\n", "\n")
}

/// `text` with the line end that most of `file`'s lines have.
pub(crate) fn with_line_ends_of(file: &str, text: &str) -> String {
    match (file.matches("\r\n").count(), file.matches('\n').count()) {
        (_, 0) => text.to_owned(),
        (crlf, all) if crlf * 2 > all => text.replace("\r\n", "\n").replace('\n', "\r\n"),
        _ => text.replace("\r\n", "\n"),
    }
}

/// `text` with the byte-order mark and line ends of `file`.
pub(crate) fn with_format_of(file: &str, text: &str) -> String {
    let mark = if file.starts_with(BOM) && !text.starts_with(BOM) { BOM } else { "" };
    format!("{mark}{}", with_line_ends_of(file, text))
}

/// Replaces every `old` in the normalized form of `file`, and leaves all other bytes as they are.
pub(crate) fn replace(file: &str, old: &str, new: &str) -> String {
    let body = file.strip_prefix(BOM).unwrap_or(file);
    // The offsets, in the normalized text, of each LF that was a CRLF in the file.
    let shortened: Vec<_> =
        body.match_indices("\r\n").zip(0..).map(|((at, _), n)| at - n).collect();
    let in_file = |at| file.len() - body.len() + at + shortened.partition_point(|&lf| lf < at);
    let new = with_line_ends_of(file, new);
    let (mut result, mut done) = (String::new(), 0);
    for (at, _) in normalize(file).match_indices(old) {
        result.extend([file.get(done..in_file(at)).unwrap_or_default(), &new]);
        done = in_file(at + old.len());
    }
    result + file.get(done..).unwrap_or_default()
}
