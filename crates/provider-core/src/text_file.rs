//! Reading text files as editors save them.

/// `text` without the byte-order mark that Windows editors put at the start of a UTF-8 file.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}
