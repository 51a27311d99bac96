//! Drives a backend's decoder over a response body.

use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, stream};
use lariat_provider_core::nesting::{MAX_DEPTH, text_is_too_deep};
use lariat_provider_core::{Error, ErrorKind, PartWriter, StreamPart, Usage};
use serde_json::Value;

use crate::body::event_too_large;
use crate::frame::{Event, Framer, truncated};
use crate::lines::Lines;
use crate::transport::Shared;
use crate::watchdog::Watchdog;
use crate::{Body, Framing, Service};

/// Turns one provider's events into parts: a synchronous state machine.
pub trait Decode: Send + 'static {
    /// How the response is divided into events.
    const FRAMING: Framing;

    /// Takes one event. Finishing `out` or failing ends the stream.
    fn event(&mut self, data: &str, out: &mut PartWriter) -> Result<(), Error>;

    /// Takes one event with its name, for a protocol in which the name matters. Unless it is
    /// overridden, this calls [`event`](Self::event).
    ///
    /// The name is that of the SSE field `event`. An event without one is named `message`, and so
    /// is every line of NDJSON.
    fn named_event(&mut self, _name: &str, data: &str, out: &mut PartWriter) -> Result<(), Error> {
        self.event(data, out)
    }

    /// The body ended cleanly and `out` is not finished. Unless this finishes it, the stream
    /// ends in a truncation error.
    fn end(&mut self, _out: &mut PartWriter) -> Result<(), Error> {
        Ok(())
    }

    /// The token usage reported so far. It is attached to an error that ends the stream.
    fn usage(&self) -> Usage {
        Usage::default()
    }

    /// Whether an event holds a secret, and so must not become a `raw` part.
    fn is_secret(&self, _data: &str) -> bool {
        false
    }

    /// Adjusts any error that ends the stream, including a network error. A decoder can use it to
    /// mark that the request had side effects.
    fn amend(&self, error: Error) -> Error {
        error
    }
}

/// Reads a response body and feeds it to the parser, whenever the consumer asks for a part.
struct Reader<D> {
    /// It is `None` once the stream has finished or failed, which releases the connection.
    source: Option<(Body, Watchdog)>,
    parser: Parser<D>,
    failure: Option<Error>,
}

/// Turns bytes into lines, lines into events and events into parts. It does no I/O.
struct Parser<D> {
    lines: Lines,
    framer: Framer,
    decoder: D,
    out: PartWriter,
    include_raw: bool,
}

pub(crate) fn parts<D: Decode>(
    body: Body,
    decoder: D,
    out: PartWriter,
    include_raw: bool,
) -> impl Stream<Item = Result<StreamPart, Error>> {
    let watchdog = Watchdog::new(&body.transport.0);
    let framer = Framer::new(D::FRAMING, body.transport.0.max_event_size);
    let parser = Parser { lines: Lines::default(), framer, decoder, out, include_raw };
    let mut reader = Reader { source: Some((body, watchdog)), parser, failure: None };
    stream::poll_fn(move |cx| reader.poll_next(cx))
}

impl<D: Decode> Reader<D> {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<StreamPart, Error>>> {
        let Self { source, parser, failure } = self;
        loop {
            if let Some(part) = parser.out.pop() {
                if let Some((_, watchdog)) = source
                    && !matches!(part, StreamPart::Raw { .. })
                {
                    watchdog.reset_output_timeout();
                }
                return Poll::Ready(Some(Ok(part)));
            }
            let Some((body, watchdog)) = source else {
                return Poll::Ready(failure.take().map(Err));
            };
            let progress = match parser.line(&body.transport.0) {
                Ok(true) => {
                    watchdog.reset_idle_timeout();
                    Ok(())
                }
                Ok(false) => {
                    let chunk = ready!(watchdog.poll_chunk(body, cx));
                    parser.chunk(&body.transport.0.service, chunk)
                }
                Err(error) => Err(error),
            };
            if let Some((body, _)) = source.take_if(|_| parser.out.is_finished()) {
                drain(body);
            } else if let Err(error) = progress
                && let Some((body, _)) = source.take()
            {
                let error = parser.decoder.amend(error.with_usage(parser.decoder.usage()));
                *failure = Some(body.redact(body.transport.mark_sent(error)));
            }
        }
    }
}

impl<D: Decode> Parser<D> {
    /// Handles the next buffered line. Returns `false` if no complete line is buffered.
    fn line(&mut self, shared: &Shared) -> Result<bool, Error> {
        let (service, limit) = (&shared.service, shared.max_event_size);
        let Some(line) =
            self.lines.next(limit).map_err(|_| event_too_large(service.name, limit))?
        else {
            return Ok(false);
        };
        if let Some(event) = self.framer.line(service, &line)? {
            self.decode(&event)?;
        }
        Ok(true)
    }

    /// Takes what the body gave: more bytes, its end, or a failure.
    fn chunk(
        &mut self,
        service: &Service,
        chunk: Result<Option<Bytes>, Error>,
    ) -> Result<(), Error> {
        match chunk {
            Ok(Some(chunk)) => {
                self.lines.feed(chunk);
                Ok(())
            }
            Ok(None) => {
                if let Some(event) = self.framer.end(service, &self.lines.rest())? {
                    self.decode(&event)?;
                }
                if !self.out.is_finished() {
                    self.decoder.end(&mut self.out)?;
                }
                Err(truncated(service.name))
            }
            Err(error) => {
                Err(self.framer.trailing_error(service, &self.lines.rest()).unwrap_or(error))
            }
        }
    }

    fn decode(&mut self, event: &Event<'_>) -> Result<(), Error> {
        let data = &*event.data;
        // Checking each event here spares every decoder a check of its own.
        if text_is_too_deep(data) {
            let message = format!(
                "an event of the answer nests deeper than {MAX_DEPTH}; ask for flatter data"
            );
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        if self.include_raw && !self.decoder.is_secret(data) {
            self.out.raw(serde_json::from_str(data).unwrap_or_else(|_| Value::from(data)));
        }
        self.decoder.named_event(&event.name, data, &mut self.out)
    }
}

/// Reads the end of a finished response in the background, so that its connection returns to the
/// pool.
fn drain(mut body: Body) {
    const TIME_LIMIT: Duration = Duration::from_millis(100);
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(async move { body.chunk_within(TIME_LIMIT).await.ok() });
    }
}
