//! Finds where unfinished JSON can be cut, and which brackets then close it.
//!
//! This looks at each character once and checks no grammar. `serde_json` parses the result, so a
//! snapshot reads numbers and escapes exactly as the finished answer is read.

use lariat_provider_core::nesting::MAX_DEPTH;

#[derive(Debug, Default)]
pub(super) struct Scanner {
    /// The answer from its first `{`.
    text: String,
    state: State,
    /// The bracket that closes each open object and list, outermost first.
    closers: Vec<char>,
    /// The length of the part of `text` that can be shown.
    shown: usize,
    /// Whether that part has gained something since it was last taken.
    changed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum State {
    /// The object has not begun.
    #[default]
    Prose,
    /// Between tokens. After `{` or an object's comma, a string is a key.
    Between {
        expects_key: bool,
    },
    Key {
        escaped: bool,
    },
    /// In a string value. `escape` is where an escape that is not yet whole starts.
    Text {
        escape: Option<usize>,
    },
    /// In a number or a literal that starts here.
    Scalar {
        start: usize,
    },
    /// The object has closed, or cannot be read any further.
    Ended,
}

impl Scanner {
    pub(super) fn push(&mut self, delta: &str) {
        for character in delta.chars() {
            match self.state {
                State::Ended => return,
                State::Prose if character != '{' => {}
                _ => {
                    self.text.push(character);
                    self.state = self.step(character);
                }
            }
        }
    }

    pub(super) fn shown_len(&self) -> usize {
        self.shown
    }

    pub(super) fn has_ended(&self) -> bool {
        self.state == State::Ended
    }

    pub(super) fn stop(&mut self) {
        self.state = State::Ended;
    }

    /// What can be shown, as whole JSON, if it has changed since the last call.
    pub(super) fn take_change(&mut self) -> Option<String> {
        if !std::mem::take(&mut self.changed) {
            return None;
        }
        let mut json = self.text[..self.shown].to_owned();
        if let State::Text { .. } = self.state {
            json.push('"');
        }
        json.extend(self.closers.iter().rev());
        Some(json)
    }

    /// The state after `character`, which is already the last of the text.
    fn step(&mut self, character: char) -> State {
        let (start, end) = (self.text.len() - character.len_utf8(), self.text.len());
        match (self.state, character) {
            (State::Key { escaped: false }, '"') => State::Between { expects_key: false },
            (State::Key { escaped }, _) => State::Key { escaped: !escaped && character == '\\' },
            (State::Text { escape: None }, '"') => {
                self.shown = end;
                State::Between { expects_key: false }
            }
            (State::Text { escape: None }, '\\') => State::Text { escape: Some(start) },
            (State::Text { escape: Some(from) }, _) if !is_whole_escape(&self.text[from..]) => {
                self.state
            }
            (State::Text { .. }, _) => self.show(end, State::Text { escape: None }),
            (State::Scalar { .. }, ',' | '}' | ']' | ' ' | '\t' | '\r' | '\n') => {
                self.state = self.show(start, State::Between { expects_key: false });
                self.step(character)
            }
            (State::Scalar { start }, _) => match &self.text[start..] {
                "true" | "false" | "null" => self.show(end, State::Between { expects_key: false }),
                _ => self.state,
            },
            (_, '{' | '[') if self.closers.len() == MAX_DEPTH => State::Ended,
            (_, '{' | '[') => {
                self.closers.push(if character == '{' { '}' } else { ']' });
                self.show(end, State::Between { expects_key: character == '{' })
            }
            (_, '}' | ']') => {
                self.closers.pop();
                self.shown = end;
                match self.closers.is_empty() {
                    true => State::Ended,
                    false => State::Between { expects_key: false },
                }
            }
            (_, ',') => State::Between { expects_key: self.closers.last() == Some(&'}') },
            (State::Between { expects_key: true }, '"') => State::Key { escaped: false },
            (_, '"') => self.show(end, State::Text { escape: None }),
            (_, ':' | ' ' | '\t' | '\r' | '\n') => self.state,
            _ => State::Scalar { start },
        }
    }

    /// Notes that the text up to `end` holds something new, and returns `next`.
    fn show(&mut self, end: usize, next: State) -> State {
        (self.shown, self.changed) = (end, true);
        next
    }
}

/// Whether an escape stands for a whole character. The first half of a surrogate pair does not.
fn is_whole_escape(escape: &str) -> bool {
    let needed = match escape.as_bytes() {
        [_, b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..] => 12,
        [_, b'u', ..] => 6,
        _ => 2,
    };
    escape.len() >= needed
}
