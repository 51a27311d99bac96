//! Groups lines into events, and stands guard in front of the SSE parser: it bounds an event's
//! size, and catches the errors that servers send outside the format.

use std::borrow::Cow;

use lariat_provider_core::{Error, ErrorKind};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::Service;
use crate::body::too_large;
use crate::failure::foreign;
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
    /// JSON that came with no `data:` before it, which is how Gemini fails in mid-stream.
    bare: String,
    /// The first line that is not blank, until an event shows that the body is a stream.
    opening: Option<String>,
    had_event: bool,
}

/// What is known of the SSE lines since the last blank one.
#[derive(Default)]
struct Block {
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
            bare: String::new(),
            opening: None,
            had_event: false,
        }
    }

    /// Takes one line, and gives the event that it completes.
    pub(crate) fn line<'a>(
        &mut self,
        service: &Service,
        line: &'a [u8],
    ) -> Result<Option<Event<'a>>, Error> {
        let line = std::str::from_utf8(line)
            .map_err(|_| foreign(service.name, "bytes that are not UTF-8", ""))?
            .trim_start_matches('\u{feff}');
        let content = line.trim_start();
        if !self.had_event && self.opening.is_none() && !content.is_empty() {
            if content.starts_with('<') {
                return Err(foreign(service.name, "an HTML page", content));
            }
            self.opening = Some(content.chars().take(400).collect());
        }
        let event = match self.sse {
            Some(_) => self.sse_line(service, line)?,
            None if content.is_empty() => None,
            None => Some(Event { name: "message".into(), data: content.into() }),
        };
        if event.is_some() {
            (self.had_event, self.opening) = (true, None);
        }
        Ok(event)
    }

    fn sse_line(&mut self, service: &Service, line: &str) -> Result<Option<Event<'static>>, Error> {
        if self.block.size + self.bare.len() + line.len() > self.limit {
            return Err(too_large(service.name, self.limit));
        }
        if line.is_empty() {
            return self.bare_error(service).map_or_else(|| self.close_event(service), Err);
        }
        if !self.bare.is_empty() || line.starts_with(['{', '[']) {
            self.bare.extend([line, "\n"]);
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
            .map_err(|_| foreign(service.name, "text that is not an event", line))?;
        let event = event.filter(|event| !event.data.trim_start().is_empty());
        Ok(event.map(|event| Event { name: event.event.into(), data: event.data.into() }))
    }

    /// The provider's own error, if that was the last thing in a body that broke or stalled.
    /// `rest` is what followed the last line ending.
    pub(crate) fn broken(&mut self, service: &Service, rest: &[u8]) -> Option<Error> {
        if let Some(error) = error_line(service, str::from_utf8(rest).ok()?) {
            return Some(error);
        }
        let ended = if rest.is_empty() { None } else { self.line(service, rest).ok()? };
        let last = ended.or_else(|| self.close_event(service).ok()?);
        let last = last.map_or_else(|| std::mem::take(&mut self.bare).into(), |event| event.data);
        let payload: Value = serde_json::from_str(&last).ok()?;
        let failed = !(payload["error"].is_null() && payload[0]["error"].is_null());
        failed.then(|| service.error_in_stream(&last))
    }

    /// The error that bare JSON stands for, if there has been any.
    fn bare_error(&self, service: &Service) -> Option<Error> {
        if self.bare.is_empty() {
            return None;
        }
        Some(match is_json(&self.bare) {
            true if self.bare.contains("\"error\"") => service.error_in_stream(&self.bare),
            true => foreign(service.name, "plain JSON in place of a stream", &self.bare),
            false => truncated(service.name),
        })
    }

    /// Takes what followed the last line ending of a body that ended cleanly. An event that
    /// lacks only its closing line ends still counts.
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
        let had_event = self.had_event;
        let last = self.line(service, rest)?;
        if let Some(error) = self.bare_error(service) {
            return Err(error);
        }
        let cut_inside = self.block.has_fields;
        let last = if last.is_some() { last } else { self.close_event(service)? };
        match (last, &self.opening) {
            (Some(last), _) if is_json(&last.data) || last.data.trim() == "[DONE]" => {
                Ok(Some(last))
            }
            (Some(last), _) if !had_event && !last.data.starts_with(['{', '[', '"']) => {
                Err(foreign(name, "text that is not an event", &last.data))
            }
            (Some(_), _) => Err(truncated(name)),
            (None, _) if had_event && cut_inside => Err(truncated(name)),
            (None, _) if had_event => Ok(None),
            (None, Some(opening)) if starts_like_sse(opening) => Err(truncated(name)),
            (None, Some(opening)) => Err(foreign(name, "text that is not an event", opening)),
            (None, None) => Err(Error::new(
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

fn starts_like_sse(line: &str) -> bool {
    ["data:", "event:", "id:", "retry:", "error:", ":"]
        .iter()
        .any(|field| line.starts_with(field) || field.starts_with(line))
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
