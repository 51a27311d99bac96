//! Groups lines into events. For SSE it also does what the parser does not: it limits the size of
//! an event, and catches errors that servers send outside the SSE format.

use std::borrow::Cow;

use lariat_provider_core::text_file::without_bom;
use lariat_provider_core::{Error, ErrorKind};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::Service;
use crate::body::event_too_large;
use crate::failure::protocol_error;
use crate::sse::SseParser;

/// How a response is divided into events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Framing {
    /// One event on each line that is not blank.
    Ndjson,
    /// Server-sent events. The decoder gets each one's name and data.
    Sse,
}

pub(crate) struct Event<'a> {
    pub(crate) name: Cow<'a, str>,
    pub(crate) data: Cow<'a, str>,
}

pub(crate) struct Framer {
    /// `None` for NDJSON.
    sse: Option<SseParser>,
    limit: usize,
    block: Block,
    /// Lines of JSON that came without a `data:` prefix. Gemini reports a mid-stream error this
    /// way.
    bare_json: String,
    seen: Seen,
}

/// What the body has held so far. It decides the error for a body that ends without an event.
enum Seen {
    /// Only blank lines.
    Nothing,
    /// Only lines that cannot be part of a stream. This is the start of the first of them.
    OtherText(String),
    /// The beginning of a stream, but no whole event.
    StreamStart,
    /// At least one whole event.
    Event,
}

/// What is known of the SSE lines since the last blank one.
#[derive(Default)]
struct Block {
    /// Whether any of the lines is not a comment.
    has_fields: bool,
    /// The size of all the lines, comments included.
    size: usize,
}

impl Framer {
    pub(crate) fn new(framing: Framing, limit: usize) -> Self {
        Self {
            sse: (framing == Framing::Sse).then(SseParser::new),
            limit,
            block: Block::default(),
            bare_json: String::new(),
            seen: Seen::Nothing,
        }
    }

    /// Takes one line, and gives the event that it completes.
    pub(crate) fn line<'a>(
        &mut self,
        service: &Service,
        line: &'a [u8],
    ) -> Result<Option<Event<'a>>, Error> {
        let event = self.read_line(service, line)?;
        if event.is_some() {
            self.seen = Seen::Event;
        }
        Ok(event)
    }

    fn read_line<'a>(
        &mut self,
        service: &Service,
        line: &'a [u8],
    ) -> Result<Option<Event<'a>>, Error> {
        let line = std::str::from_utf8(line)
            .map_err(|_| protocol_error(service.name, "bytes that are not UTF-8", ""))?;
        // This is done for every line, since the SSE parser panics on a leading byte-order mark.
        let line = without_bom(line);
        let content = line.trim_start();
        match self.seen {
            Seen::StreamStart | Seen::Event => {}
            _ if content.is_empty() => {}
            _ if self.can_start_event(content) => self.seen = Seen::StreamStart,
            Seen::Nothing if content.starts_with('<') => {
                return Err(protocol_error(service.name, "an HTML page", content));
            }
            Seen::Nothing => self.seen = Seen::OtherText(content.chars().take(400).collect()),
            Seen::OtherText(_) => {}
        }
        match self.sse {
            Some(_) => self.sse_line(service, line),
            None if content.is_empty() => Ok(None),
            None => Ok(Some(Event { name: "message".into(), data: content.into() })),
        }
    }

    /// Whether `line`, which may have been cut anywhere, can be the first line of an event.
    fn can_start_event(&self, line: &str) -> bool {
        match self.sse {
            Some(_) => ["data:", "event:", "id:", "retry:", "error:", ":"]
                .iter()
                .any(|field| line.starts_with(field) || field.starts_with(line)),
            None => line.starts_with(['{', '[', '"']),
        }
    }

    fn sse_line(&mut self, service: &Service, line: &str) -> Result<Option<Event<'static>>, Error> {
        if self.block.size + self.bare_json.len() + line.len() > self.limit {
            return Err(event_too_large(service.name, self.limit));
        }
        if line.is_empty() {
            return match self.bare_json_error(service) {
                Some(error) => Err(error),
                None => self.close_event(service),
            };
        }
        if !self.bare_json.is_empty() || line.starts_with(['{', '[']) {
            self.bare_json.extend([line, "\n"]);
            return Ok(None);
        }
        if let Some(error) = error_line(service, line) {
            return Err(error);
        }
        self.block.size += line.len() + 1;
        self.block.has_fields |= !line.starts_with(':');
        self.parse(service, line)
    }

    /// Ends the open SSE event, as a blank line does.
    fn close_event(&mut self, service: &Service) -> Result<Option<Event<'static>>, Error> {
        self.block = Block::default();
        self.parse(service, "")
    }

    fn parse(&mut self, service: &Service, line: &str) -> Result<Option<Event<'static>>, Error> {
        let Some(parser) = &mut self.sse else { return Ok(None) };
        let event = parser
            .line(line)
            .map_err(|_| protocol_error(service.name, "text that is not an event", line))?;
        let event = event.filter(|event| !event.data.trim_start().is_empty());
        Ok(event.map(|event| Event { name: event.event.into(), data: event.data.into() }))
    }

    /// Returns the provider's error if one was the last thing received before the connection broke
    /// or stalled, since it explains more than the network error. `rest` is what followed the last
    /// line ending.
    pub(crate) fn trailing_error(&mut self, service: &Service, rest: &[u8]) -> Option<Error> {
        if let Some(error) = error_line(service, str::from_utf8(rest).ok()?) {
            return Some(error);
        }
        let ended = if rest.is_empty() { None } else { self.line(service, rest).ok()? };
        let last = ended.or_else(|| self.close_event(service).ok()?);
        let last =
            last.map_or_else(|| std::mem::take(&mut self.bare_json).into(), |event| event.data);
        let payload: Value = serde_json::from_str(&last).ok()?;
        let failed = !(payload["error"].is_null() && payload[0]["error"].is_null());
        failed.then(|| service.error_in_stream(&last))
    }

    /// The error to report if JSON has arrived outside any SSE event.
    fn bare_json_error(&self, service: &Service) -> Option<Error> {
        if self.bare_json.is_empty() {
            return None;
        }
        Some(match is_json(&self.bare_json) {
            true if self.bare_json.contains("\"error\"") => {
                service.error_in_stream(&self.bare_json)
            }
            true => {
                protocol_error(service.name, "plain JSON in place of a stream", &self.bare_json)
            }
            false => truncated(service.name),
        })
    }

    /// Handles the clean end of the body. `rest` is what followed the last line ending. A last
    /// event is returned if it lacks only its closing line endings, and is otherwise a truncation
    /// error.
    pub(crate) fn end<'a>(
        &mut self,
        service: &Service,
        rest: &'a [u8],
    ) -> Result<Option<Event<'a>>, Error> {
        let name = service.name;
        let cut_character =
            std::str::from_utf8(rest).is_err_and(|cause| cause.error_len().is_none());
        if cut_character {
            return Err(truncated(name));
        }
        let last = self.read_line(service, rest)?;
        if let Some(error) = self.bare_json_error(service) {
            return Err(error);
        }
        let cut_inside = self.block.has_fields;
        let last = if last.is_some() { last } else { self.close_event(service)? };
        match (last, &self.seen) {
            (Some(last), _) if is_json(&last.data) || last.data.trim() == "[DONE]" => {
                Ok(Some(last))
            }
            (None, Seen::Event) if !cut_inside => Ok(None),
            (_, Seen::StreamStart | Seen::Event) => Err(truncated(name)),
            (_, Seen::OtherText(text)) => {
                Err(protocol_error(name, "text that is not an event", text))
            }
            (_, Seen::Nothing) => Err(Error::new(
                ErrorKind::Truncated,
                format!("{name} answered with an empty body; try again, or check the base URL"),
            )),
        }
    }
}

/// The error in a line such as `error: {"message":"…"}`, which older llama.cpp sends. SSE has no
/// such field, so the parser would skip it. Backends get it in the usual `{"error":…}` wrapping.
fn error_line(service: &Service, line: &str) -> Option<Error> {
    let payload = line.strip_prefix("error:")?.trim();
    let wrapped = match serde_json::from_str::<Value>(payload) {
        Ok(Value::Null) => return None,
        Ok(json) if json.get("error").is_some() => json,
        Ok(json) => json!({ "error": json }),
        Err(_) if payload.is_empty() => return None,
        Err(cause) if cause.is_eof() => return Some(truncated(service.name)),
        Err(_) => json!({ "error": payload }),
    };
    Some(service.error_in_stream(&wrapped.to_string()))
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

pub(crate) fn truncated(name: &str) -> Error {
    Error::new(
        ErrorKind::Truncated,
        format!("the answer from {name} was cut off before it finished; try again"),
    )
}
