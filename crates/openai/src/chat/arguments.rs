//! Puts the pieces of one call's arguments together.
//!
//! Pieces are meant to be joined. Some servers instead send all the arguments so far in each
//! piece, start with `{}` as a placeholder, or end with the whole text again. The joined text
//! counts if it is valid JSON, and otherwise the text since the server last started over.

use crate::repeats::is_json;

#[derive(Default)]
pub(super) struct Arguments {
    joined: String,
    /// Where in `joined` the server seems to have last started over.
    restart: usize,
    scan: Scan,
}

/// Follows brackets and strings, so that the text is parsed once and not after every piece.
#[derive(Clone, Copy, Default)]
enum Scan {
    #[default]
    Blank,
    Open {
        depth: usize,
    },
    InString {
        depth: usize,
        is_escaped: bool,
    },
    Closed,
    /// The joined text cannot become a JSON object.
    Broken,
}

impl Scan {
    fn next(self, byte: u8) -> Self {
        match (self, byte) {
            (Self::InString { depth, is_escaped: false }, b'"') => Self::Open { depth },
            (Self::InString { depth, is_escaped }, _) => {
                Self::InString { depth, is_escaped: !is_escaped && byte == b'\\' }
            }
            _ if byte.is_ascii_whitespace() => self,
            (Self::Blank, b'{') => Self::Open { depth: 1 },
            (Self::Open { depth }, b'"') => Self::InString { depth, is_escaped: false },
            (Self::Open { depth }, b'{') => Self::Open { depth: depth + 1 },
            (Self::Open { depth: 1 }, b'}') => Self::Closed,
            (Self::Open { depth }, b'}') => Self::Open { depth: depth - 1 },
            (Self::Open { .. }, _) => self,
            _ => Self::Broken,
        }
    }
}

impl Arguments {
    pub(super) fn push(&mut self, piece: &str) {
        let current = &self.joined[self.restart..];
        let starts_over = piece.starts_with('{') && (current == "{}" || piece.starts_with(current));
        if starts_over {
            self.restart = self.joined.len();
        }
        self.joined.push_str(piece);
        let was_closed = self.is_whole();
        self.scan = piece.bytes().fold(self.scan, Scan::next);
        if self.is_whole() && !was_closed && !is_json(&self.joined) {
            self.scan = Scan::Broken;
        }
    }

    /// Whether the joined text is a JSON object, to which nothing more can be added.
    pub(super) fn is_whole(&self) -> bool {
        matches!(self.scan, Scan::Closed)
    }

    pub(super) fn is_blank(&self) -> bool {
        matches!(self.scan, Scan::Blank)
    }

    /// Whether the text is `{}`, which may mean no arguments or may yet be replaced.
    pub(super) fn may_be_placeholder(&self) -> bool {
        self.joined == "{}"
    }

    /// The text that can be shown while it arrives. That stops once the server starts over.
    pub(super) fn streamable(&self) -> Option<&str> {
        (self.restart == 0).then_some(&self.joined)
    }

    /// The arguments, once no more will come. In a response that `was_cut`, what looks like a new
    /// start may be a nested object, so the text stays as it was joined.
    pub(super) fn take(&mut self, was_cut: bool) -> String {
        let (mut text, restart) = (std::mem::take(&mut self.joined), self.restart);
        self.restart = 0;
        if restart > 0 && !was_cut && !self.is_whole() && is_json(&text[restart..]) {
            text.drain(..restart);
        }
        text
    }
}
