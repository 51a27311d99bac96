use std::borrow::Cow;

/// `text` in at most `limit` bytes. A longer one keeps its start and its end, since an error or a
/// total often comes last, and says how much is missing between them.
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
