//! Parses server-sent events with `eventsource-stream`.
//!
//! That parser reads its whole buffer again for each piece of a line, and copies the rest of the
//! buffer after each line. To keep it linear, it is given whole lines only: a small event at once,
//! and a large one in small batches of lines, with each long line alone.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};

use eventsource_stream::{Event, EventStream, EventStreamError};
use futures::{FutureExt, Stream, StreamExt};

/// The most bytes that several lines may have to be parsed together. A usual event fits.
const BATCH_SIZE: usize = 512;

/// The parser of one response.
pub(crate) struct SseParser {
    /// Whole lines of the open event that the parser has not been given yet.
    batch: Vec<u8>,
    input: InputSlot,
    events: EventStream<InputSlot>,
}

impl SseParser {
    pub(crate) fn new() -> Self {
        let input = InputSlot::default();
        Self { batch: Vec::new(), events: EventStream::new(input.clone()), input }
    }

    /// Takes one line, without its ending, and returns the event that it completes. The line must
    /// not start with a byte-order mark, on which the parser panics.
    pub(crate) fn line(
        &mut self,
        line: &str,
    ) -> Result<Option<Event>, EventStreamError<Infallible>> {
        if line.is_empty() {
            self.batch.push(b'\n');
            return self.parse_batch();
        }
        // The parser copies the last id into every later event, so one long id would make each of
        // them expensive. Ids serve only to reconnect, which a model call never does.
        if line.starts_with("id:") {
            return Ok(None);
        }
        if !self.batch.is_empty() && self.batch.len() + line.len() > BATCH_SIZE {
            // This gives no event, since the batch holds no blank line.
            self.parse_batch()?;
        }
        if self.batch.is_empty() {
            // The two more bytes are for the line's ending and the blank line after it.
            self.batch.reserve_exact(line.len().max(BATCH_SIZE) + 2);
        }
        self.batch.extend_from_slice(line.as_bytes());
        self.batch.push(b'\n');
        Ok(None)
    }

    fn parse_batch(&mut self) -> Result<Option<Event>, EventStreamError<Infallible>> {
        self.input.replace(Some(std::mem::take(&mut self.batch)));
        self.events.next().now_or_never().flatten().transpose()
    }
}

/// The parser's input. It is shared because the parser gives no access to the stream that it owns.
/// It needs no waker, since the parser is polled after each batch.
#[derive(Clone, Default)]
struct InputSlot(Arc<Mutex<Option<Vec<u8>>>>);

impl InputSlot {
    fn replace(&self, batch: Option<Vec<u8>>) -> Option<Vec<u8>> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), batch)
    }
}

impl Stream for InputSlot {
    type Item = Result<Vec<u8>, Infallible>;

    fn poll_next(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.replace(None).map_or(Poll::Pending, |batch| Poll::Ready(Some(Ok(batch))))
    }
}
