//! Separates a `<think>` block at the start of an answer from the text after it. A server with
//! no reasoning parser sends both as content, and a tag can be split across deltas.

pub(super) const OPEN: &str = "<think>";
pub(super) const CLOSE: &str = "</think>";

pub(super) enum Think {
    /// Only white space and perhaps the start of the opening tag have come.
    Undecided { space: String, tag: String },
    /// Inside the block. `held` may be the start of the closing tag.
    Inside { held: String },
    /// After the block, where white space is dropped until the answer begins.
    Closed,
    /// Everything from here on is the answer.
    Answer,
}

/// What a delta turned out to hold. The reasoning comes before the text.
#[derive(Default)]
pub(super) struct Split {
    pub(super) reasoning: String,
    pub(super) text: String,
}

impl Think {
    pub(super) fn new(is_enabled: bool) -> Self {
        match is_enabled {
            true => Self::Undecided { space: String::new(), tag: String::new() },
            false => Self::Answer,
        }
    }

    pub(super) fn read(&mut self, delta: String) -> Split {
        match self {
            Self::Answer => Split { text: delta, ..Split::default() },
            Self::Closed if delta.trim_start().is_empty() => Split::default(),
            Self::Closed => {
                *self = Self::Answer;
                self.read(delta.trim_start().to_owned())
            }
            Self::Undecided { space, tag } => {
                let rest = if tag.is_empty() { delta.trim_start() } else { &delta };
                space.push_str(&delta[..delta.len() - rest.len()]);
                tag.push_str(rest);
                if let Some(inside) = tag.strip_prefix(OPEN).map(str::to_owned) {
                    *self = Self::Inside { held: String::new() };
                    return self.read(inside);
                }
                if OPEN.starts_with(tag.as_str()) { Split::default() } else { self.flush() }
            }
            Self::Inside { held } => {
                let mut reasoning = std::mem::take(held) + &delta;
                if let Some((reasoning, after)) = reasoning.split_once(CLOSE) {
                    *self = Self::Closed;
                    return Split {
                        reasoning: reasoning.to_owned(),
                        ..self.read(after.to_owned())
                    };
                }
                if let Some(at) = reasoning.rfind('<')
                    && CLOSE.starts_with(&reasoning[at..])
                {
                    *held = reasoning.split_off(at);
                }
                Split { reasoning, ..Split::default() }
            }
        }
    }

    /// Returns the buffered text, once it is clear that it is not the start of a tag.
    pub(super) fn flush(&mut self) -> Split {
        match std::mem::replace(self, Self::Answer) {
            Self::Undecided { space, tag } => Split { text: space + &tag, ..Split::default() },
            Self::Inside { held } => Split { reasoning: held, ..Split::default() },
            Self::Closed | Self::Answer => Split::default(),
        }
    }
}
