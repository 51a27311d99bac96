use std::borrow::Cow;

/// Shortens `text` to at most `limit` bytes by replacing its middle with a notice. The end is kept
/// because an error or a total often comes last.
pub(crate) fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    const NOTICE_LEN: usize = 64;
    if text.len() <= limit {
        return text.into();
    }
    let kept = limit.saturating_sub(NOTICE_LEN);
    let head = text.floor_char_boundary(kept - kept / 4);
    let tail = text.ceil_char_boundary(text.len() - kept / 4);
    let (missing, all) = (tail - head, text.len());
    format!("{}\n[… {missing} of {all} bytes are left out …]\n{}", &text[..head], &text[tail..])
        .into()
}
