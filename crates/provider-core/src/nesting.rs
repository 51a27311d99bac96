//! The limit on nested JSON.
//!
//! Parsers stop at 128 levels. A value near that could be read, but not read back from a message
//! or a journal that holds it, so Lariat refuses it where it comes in.

use serde_json::Value;

pub const MAX_DEPTH: usize = 100;

/// Whether a value nests deeper than [`MAX_DEPTH`].
pub fn is_too_deep(value: &Value) -> bool {
    fn deeper_than(value: &Value, levels: usize) -> bool {
        let inner = |item| deeper_than(item, levels - 1);
        match value {
            Value::Array(items) => levels == 0 || items.iter().any(inner),
            Value::Object(fields) => levels == 0 || fields.values().any(inner),
            _ => false,
        }
    }
    deeper_than(value, MAX_DEPTH)
}

/// Whether JSON text nests deeper than [`MAX_DEPTH`]. The text is not parsed.
pub fn text_is_too_deep(json: &str) -> bool {
    // Text with few opening brackets cannot be too deep, and counting them is much faster than
    // tracking strings. Each chunk's count fits in a `u8`, which lets the compiler vectorise it.
    let count = |piece: &[u8]| piece.iter().map(|b| u8::from(matches!(b, b'{' | b'['))).sum::<u8>();
    let brackets = json.as_bytes().chunks(128).map(|piece| usize::from(count(piece)));
    if json.len() <= 2 * MAX_DEPTH || brackets.sum::<usize>() <= MAX_DEPTH {
        return false;
    }
    let (mut depth, mut in_string, mut bytes) = (0_usize, false, json.bytes());
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'{' | b'[', false) if depth == MAX_DEPTH => return true,
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}
