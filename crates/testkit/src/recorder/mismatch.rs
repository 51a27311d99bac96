//! Shows how a request differs from the recorded one that is most like it.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::Value;
use similar::TextDiff;

use super::layout;

const MAX_LINE_BYTES: usize = 240;
const MAX_DIFF_LINES: usize = 80;
/// After this long, `similar` settles for a diff that is right but not the shortest.
const DIFF_TIME: Duration = Duration::from_millis(500);

/// A unified diff from the nearest of `recorded`, or `None` if there are none.
pub(super) fn diff_from_nearest<'a>(
    request: &Value,
    recorded: impl Iterator<Item = &'a Value>,
) -> Option<String> {
    let actual = comparable_text(request);
    let actual_words = words(&actual);
    let nearest = recorded
        .map(comparable_text)
        .min_by_key(|text| words(text).symmetric_difference(&actual_words).count())?;
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&nearest, &actual);
    let diff = diff.unified_diff().header("recorded", "this call").to_string();
    let mut lines: Vec<_> = diff.lines().collect();
    if lines.len() > MAX_DIFF_LINES {
        lines.truncate(MAX_DIFF_LINES);
        lines.push("(the diff goes on)");
    }
    Some(lines.join("\n"))
}

fn words(text: &str) -> HashSet<&str> {
    text.split(|c: char| !c.is_alphanumeric()).collect()
}

/// The request with its long strings broken into lines, so that a diff points inside a prompt.
fn comparable_text(request: &Value) -> String {
    let mut text = String::new();
    for mut line in layout::render(request).lines().flat_map(|line| line.split_inclusive("\\n")) {
        while !line.is_empty() {
            let (head, rest) = line.split_at(line.floor_char_boundary(MAX_LINE_BYTES));
            text.extend([head, "\n"]);
            line = rest;
        }
    }
    text
}
