//! Rewriting the text of a stream, whichever way it is split into deltas.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, ready};

use futures::{StreamExt, stream};

use crate::{BlockId, Error, ErrorKind, Metadata, StreamPart, StreamResponse};

type Find = dyn Fn(&str, usize) -> Option<(Range<usize>, String)> + Send + Sync;

/// Replaces matches in streamed text and reasoning, also those that are split across deltas.
/// Cheap to clone.
///
/// ```
/// # use lariat_provider_core::*;
/// let rewriter = TextRewriter::new("swordfish".len(), |text, from| {
///     let start = from + text[from..].find("swordfish")?;
///     Some((start..start + "swordfish".len(), "[password]".to_owned()))
/// });
/// # let mut out = PartWriter::new(Vec::new());
/// # out.finish(Finish::Stop, Usage::default());
/// # let response = out.into_response();
/// let response = rewriter.apply(response);
/// ```
///
/// - Each block is rewritten by itself, so a match never spans two blocks.
/// - Text that is still held back when the stream fails is dropped, since it may be the first
///   half of a match.
/// - A block's provider metadata arrives with its end. A block that was changed has none, since a
///   signature would no longer fit its text and the metadata may quote the original. After a
///   change to reasoning, the same holds for the response's later reasoning.
/// - `Raw` parts are dropped, since they hold the original text.
/// - Tool calls, tool results, sources and errors pass unchanged.
#[derive(Clone)]
pub struct TextRewriter {
    longest: usize,
    find: Arc<Find>,
}

impl TextRewriter {
    /// `find(text, from)` gives the byte range of the first match that starts at or after `from`,
    /// and its replacement. Like `Regex::find_at`, it may look at one character on either side of
    /// a match, as `\b` does.
    ///
    /// `longest` is the length of the longest possible match in bytes, and about that much text
    /// is held back. A longer match may be missed, or be replaced only in part.
    pub fn new(
        longest: usize,
        find: impl Fn(&str, usize) -> Option<(Range<usize>, String)> + Send + Sync + 'static,
    ) -> Self {
        Self { longest, find: Arc::new(find) }
    }

    /// The same response, with its text and reasoning rewritten.
    pub fn apply(&self, mut response: StreamResponse) -> StreamResponse {
        let mut parts = response.stream.fuse();
        let mut state = Rewriting {
            rewriter: self.clone(),
            open: Vec::new(),
            ready: VecDeque::new(),
            reasoning_changed: false,
        };
        let mut failed = false;
        let rewritten = stream::poll_fn(move |cx| {
            while !failed {
                if let Some(part) = state.ready.pop_front() {
                    return Poll::Ready(Some(Ok(part)));
                }
                let Some(part) = ready!(parts.poll_next_unpin(cx)) else { break };
                if let Err(error) = part.and_then(|part| state.push(part)) {
                    failed = true;
                    return Poll::Ready(Some(Err(error)));
                }
            }
            Poll::Ready(None)
        });
        response.stream = rewritten.boxed();
        response
    }
}

impl fmt::Debug for TextRewriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TextRewriter").field("longest", &self.longest).finish_non_exhaustive()
    }
}

/// The state of one response.
struct Rewriting {
    rewriter: TextRewriter,
    /// The open blocks, of which there are rarely more than two.
    open: Vec<Block>,
    ready: VecDeque<StreamPart>,
    reasoning_changed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Reasoning,
}

impl Rewriting {
    fn push(&mut self, part: StreamPart) -> Result<(), Error> {
        use StreamPart as P;
        match part {
            P::TextStart { id, provider_metadata } => {
                self.append(Kind::Text, &id, "", &provider_metadata)?;
            }
            P::TextDelta { id, delta, provider_metadata } => {
                self.append(Kind::Text, &id, &delta, &provider_metadata)?;
            }
            P::TextEnd { id, provider_metadata } => {
                let index = self.append(Kind::Text, &id, "", &provider_metadata)?;
                self.close(index)?;
            }
            P::ReasoningStart { id, provider_metadata } => {
                self.append(Kind::Reasoning, &id, "", &provider_metadata)?;
            }
            P::ReasoningDelta { id, delta, provider_metadata } => {
                self.append(Kind::Reasoning, &id, &delta, &provider_metadata)?;
            }
            P::ReasoningEnd { id, provider_metadata } => {
                let index = self.append(Kind::Reasoning, &id, "", &provider_metadata)?;
                self.close(index)?;
            }
            P::Finish { .. } => {
                // A backend should have closed its blocks, but their text must not be lost.
                while !self.open.is_empty() {
                    self.close(0)?;
                }
                self.ready.push_back(part);
            }
            P::Raw { .. } => {}
            other => self.ready.push_back(other),
        }
        Ok(())
    }

    /// Adds to a block, opening it if it is new, and returns its index.
    fn append(
        &mut self,
        kind: Kind,
        id: &BlockId,
        delta: &str,
        metadata: &Metadata,
    ) -> Result<usize, Error> {
        let known = self.open.iter().position(|block| block.kind == kind && block.id == *id);
        let index = known.unwrap_or_else(|| {
            self.ready.push_back(match kind {
                Kind::Text => StreamPart::text_start(id.clone()),
                Kind::Reasoning => StreamPart::reasoning_start(id.clone()),
            });
            self.open.push(Block::new(kind, id.clone()));
            self.open.len() - 1
        });
        let block = &mut self.open[index];
        block.metadata.merge(metadata);
        block.text.push_str(delta);
        // More text cannot change whether a match starts at a position once the longest match, and
        // one more character, fit after it. Text before that position is safe to emit.
        let settled = block.text.len().saturating_sub(self.rewriter.longest);
        self.emit(index, settled)?;
        Ok(index)
    }

    fn close(&mut self, index: usize) -> Result<(), Error> {
        self.emit(index, usize::MAX)?;
        let Block { kind, id, metadata, changed, .. } = self.open.remove(index);
        let (end, is_stale) = match kind {
            Kind::Text => (StreamPart::text_end(id), changed),
            // OpenRouter repeats the whole reasoning in the metadata of a later, empty block.
            Kind::Reasoning => (StreamPart::reasoning_end(id), self.reasoning_changed),
        };
        self.ready.push_back(if is_stale { end } else { end.with_provider_metadata(metadata) });
        Ok(())
    }

    /// Rewrites and emits a block's text up to the byte offset `settled`.
    fn emit(&mut self, index: usize, settled: usize) -> Result<(), Error> {
        let block = &mut self.open[index];
        let text = block.rewrite(&*self.rewriter.find, settled)?;
        self.reasoning_changed |= block.kind == Kind::Reasoning && block.changed;
        if !text.is_empty() {
            self.ready.push_back(match block.kind {
                Kind::Text => StreamPart::text_delta(block.id.clone(), text),
                Kind::Reasoning => StreamPart::reasoning_delta(block.id.clone(), text),
            });
        }
        Ok(())
    }
}

struct Block {
    kind: Kind,
    id: BlockId,
    /// The last character that was passed on, followed by the text that is held back.
    text: String,
    /// Where in `text` the part that is held back starts.
    held: usize,
    metadata: Metadata,
    changed: bool,
}

impl Block {
    fn new(kind: Kind, id: BlockId) -> Self {
        Self { kind, id, text: String::new(), held: 0, metadata: Metadata::new(), changed: false }
    }

    /// Takes out the text before `settled`, with each match that starts there replaced.
    fn rewrite(&mut self, find: &Find, settled: usize) -> Result<String, Error> {
        let settled = self.text.floor_char_boundary(settled);
        let (mut rewritten, mut from) = (String::new(), self.held);
        while from < settled
            && let Some((range, replacement)) = find(&self.text, from)
        {
            let found = self.text.get(range.clone()).filter(|_| range.start >= from);
            let found = found.ok_or_else(|| bad_range(&range, from))?;
            if range.start >= settled {
                break;
            }
            if found.is_empty() {
                from = self.text.ceil_char_boundary(range.end + 1);
                continue;
            }
            self.changed |= found != replacement;
            rewritten.push_str(&self.text[self.held..range.start]);
            rewritten.push_str(&replacement);
            (self.held, from) = (range.end, range.end);
        }
        let end = settled.max(self.held);
        rewritten.push_str(&self.text[self.held..end]);
        let last_character = self.text.floor_char_boundary(end.saturating_sub(1));
        self.text.drain(..last_character);
        self.held = end - last_character;
        Ok(rewritten)
    }
}

fn bad_range(range: &Range<usize>, from: usize) -> Error {
    let message = format!(
        "a text rewriter that searched from byte {from} gave the range {range:?}; it must give whole characters of the text, at or after that byte"
    );
    Error::new(ErrorKind::InvalidRequest, message)
}
