//! Parses server-sent events with `eventsource-stream`.
//!
//! That parser reads its whole buffer again for each piece of a line, and copies the rest of the
//! buffer after each line. It is given one whole line at a time, which keeps it linear.

use std::borrow::Cow;
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};

use eventsource_stream::{Event, EventStream, EventStreamError};
use futures::{FutureExt, Stream, StreamExt};

/// The parser of one response.
pub(crate) struct SseParser {
    input: LineSlot,
    events: EventStream<LineSlot>,
}

impl SseParser {
    pub(crate) fn new() -> Self {
        let input = LineSlot::default();
        Self { events: EventStream::new(input.clone()), input }
    }

    /// Takes one line, without its ending, and returns the event that it completes. The line must
    /// not start with a byte-order mark, on which the parser panics.
    pub(crate) fn line(
        &mut self,
        line: &str,
    ) -> Result<Option<Event>, EventStreamError<Infallible>> {
        // The parser copies the last id into every later event, so one long id would make each of
        // them expensive. Ids serve only to reconnect, which a model call never does.
        if line.starts_with("id:") {
            return Ok(None);
        }
        self.input.replace(Some(match line {
            "" => Cow::Borrowed(b"\n"),
            _ => Cow::Owned([line.as_bytes(), b"\n"].concat()),
        }));
        self.events.next().now_or_never().flatten().transpose()
    }
}

type Line = Cow<'static, [u8]>;

/// The parser's input. It is shared because the parser gives no access to the stream that it owns.
/// It needs no waker, since the parser is polled after each line.
#[derive(Clone, Default)]
struct LineSlot(Arc<Mutex<Option<Line>>>);

impl LineSlot {
    fn replace(&self, line: Option<Line>) -> Option<Line> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), line)
    }
}

impl Stream for LineSlot {
    type Item = Result<Line, Infallible>;

    fn poll_next(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.replace(None).map_or(Poll::Pending, |line| Poll::Ready(Some(Ok(line))))
    }
}
