//! Drives a backend's decoder over a response body.

use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, stream};
use lariat_provider_core::nesting::{MAX_DEPTH, text_is_too_deep};
use lariat_provider_core::{Error, ErrorKind, PartWriter, StreamPart, Usage};
use serde_json::Value;

use crate::body::too_large;
use crate::frame::{Event, Framer, truncated};
use crate::lines::Lines;
use crate::transport::Shared;
use crate::watch::Watch;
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

    /// The tokens reported so far, which go with an error.
    fn usage(&self) -> Usage {
        Usage::default()
    }

    /// Whether an event holds a secret, and so must not become a `raw` part.
    fn is_secret(&self, _data: &str) -> bool {
        false
    }

    /// Adds what only the decoder knows to an error that ends the stream, whatever its source.
    fn amend(&self, error: Error) -> Error {
        error
    }
}

struct Reader<D> {
    /// `None` once the stream's ending is known.
    source: Option<(Body, Watch)>,
    parser: Parser<D>,
    failure: Option<Error>,
}

/// The half that does no I/O: bytes to lines, to events, to parts.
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
    let watch = Watch::new(&body.transport.0);
    let framer = Framer::new(D::FRAMING, body.transport.0.max_event_size);
    let parser = Parser { lines: Lines::default(), framer, decoder, out, include_raw };
    let mut reader = Reader { source: Some((body, watch)), parser, failure: None };
    stream::poll_fn(move |cx| reader.poll_next(cx))
}

impl<D: Decode> Reader<D> {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<StreamPart, Error>>> {
        let Self { source, parser, failure } = self;
        loop {
            if let Some(part) = parser.out.pop() {
                if let Some((_, watch)) = source
                    && !matches!(part, StreamPart::Raw { .. })
                {
                    watch.saw_part();
                }
                return Poll::Ready(Some(Ok(part)));
            }
            let Some((body, watch)) = source else {
                return Poll::Ready(failure.take().map(Err));
            };
            let progress = match parser.line(&body.transport.0) {
                Ok(true) => {
                    watch.saw_line();
                    Ok(())
                }
                Ok(false) => {
                    let chunk = ready!(watch.poll_chunk(body, cx));
                    parser.chunk(&body.transport.0.service, chunk)
                }
                Err(error) => Err(error),
            };
            if let Some((body, _)) = source.take_if(|_| parser.out.is_finished()) {
                release(body);
            } else if let Err(error) = progress
                && let Some((body, _)) = source.take()
            {
                let error = parser.decoder.amend(error.with_usage(parser.decoder.usage()));
                *failure = Some(body.redact(body.transport.sent(error)));
            }
        }
    }
}

impl<D: Decode> Parser<D> {
    /// Handles one line. `false` if there is no whole one.
    fn line(&mut self, shared: &Shared) -> Result<bool, Error> {
        let (service, limit) = (&shared.service, shared.max_event_size);
        let Some(line) = self.lines.next(limit).map_err(|_| too_large(service.name, limit))? else {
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
            Err(error) => Err(self.framer.broken(service, &self.lines.rest()).unwrap_or(error)),
        }
    }

    fn decode(&mut self, event: &Event<'_>) -> Result<(), Error> {
        let data = &*event.data;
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

/// Reads the end of a finished response, briefly, so that its connection can be used again.
fn release(mut body: Body) {
    const PATIENCE: Duration = Duration::from_millis(100);
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(async move { body.chunk_within(PATIENCE).await.ok() });
    }
}
