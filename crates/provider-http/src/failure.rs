use std::error::Error as _;
use std::time::{Duration, SystemTime};

use lariat_provider_core::{Error, ErrorKind};
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::Value;

/// An error payload from a provider: a response with a failing status, or an error in mid-stream.
#[derive(Debug)]
pub struct Failure<'a> {
    pub(crate) service_name: &'static str,
    pub(crate) key_var: Option<&'static str>,
    pub(crate) auth_advice: Option<&'static str>,
    pub(crate) status: Option<u16>,
    pub(crate) headers: Option<&'a HeaderMap>,
    pub(crate) body: &'a str,
}

impl Failure<'_> {
    /// The HTTP status. `None` in mid-stream.
    pub fn status(&self) -> Option<u16> {
        self.status
    }

    /// A response header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers?.get(name)?.to_str().ok()
    }

    /// The payload as JSON, or `null`. One that is wrapped in an array is taken out of it.
    pub fn json(&self) -> Value {
        match serde_json::from_str(self.body) {
            Ok(Value::Array(items)) => items.into_iter().next().unwrap_or_default(),
            other => other.unwrap_or_default(),
        }
    }

    /// The provider's error message, from the JSON fields where APIs usually put it. If there is
    /// none, this is the start of the payload.
    pub fn message(&self) -> String {
        let json = self.json();
        let places = ["/error/message", "/error", "/message", "/detail"];
        match places.iter().find_map(|place| json.pointer(place)?.as_str()) {
            Some(words) => words.to_owned(),
            None if self.body.trim().is_empty() => "no details".to_owned(),
            None => excerpt(self.body),
        }
    }

    /// The kind that the status suggests.
    pub fn kind(&self) -> ErrorKind {
        self.status.map_or(ErrorKind::Server, Self::kind_of_status)
    }

    /// The kind that an HTTP status suggests.
    pub fn kind_of_status(status: u16) -> ErrorKind {
        match status {
            401 | 403 => ErrorKind::Auth,
            402 => ErrorKind::Quota,
            408 | 504 => ErrorKind::Timeout,
            413 => ErrorKind::TooLarge,
            429 => ErrorKind::RateLimit,
            503 | 529 => ErrorKind::Overloaded,
            400..500 => ErrorKind::InvalidRequest,
            500.. => ErrorKind::Server,
            _ => ErrorKind::Protocol,
        }
    }

    /// An error of `kind` that quotes the provider's message, `words`, and adds the usual advice
    /// for that kind.
    pub fn error(&self, kind: ErrorKind, words: &str) -> Error {
        let check_key;
        let advice = match (kind, self.key_var) {
            (ErrorKind::Auth, _) if let Some(advice) = self.auth_advice => advice,
            (ErrorKind::Auth, Some(variable)) => {
                check_key = format!("check the API key ({variable})");
                &check_key
            }
            (ErrorKind::Auth, None) => "check the API key",
            (ErrorKind::RateLimit, _) => "wait and try again",
            (ErrorKind::Quota, _) => "check the account's quota and billing",
            (ErrorKind::ContextOverflow, _) => {
                "shorten the conversation or use a model with a larger context"
            }
            (ErrorKind::ModelNotFound, _) => "check the model id against the provider's list",
            (ErrorKind::TooLarge, _) => "send less",
            (ErrorKind::Overloaded | ErrorKind::Server | ErrorKind::Timeout, _) => {
                "try again later"
            }
            _ if matches!(self.status, Some(404 | 405)) => "check the base URL",
            (ErrorKind::Protocol, _) => "check the base URL",
            _ => "correct the request",
        };
        self.error_with_advice(kind, words, advice)
    }

    /// Like [`error`](Self::error), with the backend's own advice.
    pub fn error_with_advice(&self, kind: ErrorKind, words: &str, advice: &str) -> Error {
        let (name, quoted) = (self.service_name, shorten(words, 2000));
        let quoted = quoted.trim_end_matches('.');
        let error = match self.status {
            Some(status) => {
                Error::new(kind, format!("{name} answered {status}: {quoted}; {advice}"))
                    .with_status(status)
            }
            None => Error::new(kind, format!("{name} failed while answering: {quoted}; {advice}")),
        }
        .with_provider_message(words);
        match self.retry_after() {
            Some(wait) => error.with_retry_after(wait),
            None => error,
        }
    }

    fn retry_after(&self) -> Option<Duration> {
        let number = |name: &str, per_second: f64| {
            let value: f64 = self.header(name)?.trim().parse().ok()?;
            // Azure has sent `retry-after-ms: 0` beside a real `retry-after`.
            Duration::try_from_secs_f64(value / per_second).ok().filter(|wait| !wait.is_zero())
        };
        number("retry-after-ms", 1000.0).or_else(|| number("retry-after", 1.0)).or_else(|| {
            let date = httpdate::parse_http_date(self.header("retry-after")?).ok()?;
            date.duration_since(SystemTime::now()).ok()
        })
    }
}

/// Parses JSON from the service `name`. If it is not what `T` expects, that is a protocol error.
pub fn parse_event<'a, T: Deserialize<'a>>(name: &str, data: &'a str) -> Result<T, Error> {
    // serde's message can quote a whole value, so it is shortened too.
    serde_json::from_str(data).map_err(|cause| {
        protocol_error(name, &format!("unexpected data ({})", excerpt(&cause.to_string())), data)
    })
}

/// The error for a reply that is not in the service's protocol.
pub(crate) fn protocol_error(name: &str, what: &str, sample: &str) -> Error {
    let sample = match excerpt(sample) {
        empty if empty.is_empty() => empty,
        sample => format!(": {sample}"),
    };
    let message = format!(
        "{name} answered with {what}{sample}; check that the base URL points at the {name} API"
    );
    Error::new(ErrorKind::Protocol, message)
}

fn excerpt(text: &str) -> String {
    shorten(text, 300)
}

/// Shortens `text` to one line of about `length` bytes, with no control characters. It cuts between
/// words, because redaction would miss the first half of a secret.
fn shorten(text: &str, length: usize) -> String {
    let text = text.trim();
    let head = &text[..text.floor_char_boundary(length)];
    let (head, mark) = match head.rfind([' ', '\n', '"', '<', '>', ',']) {
        _ if head.len() == text.len() => (head, ""),
        end => (&head[..end.unwrap_or(0)], "…"),
    };
    let words = head.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ") + mark
}

/// The innermost cause, which is the one that says "connection refused". It holds no URL.
pub(crate) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let innermost = std::iter::successors(error.source(), |&cause| cause.source()).last();
    innermost.map_or_else(|| error.to_string(), ToString::to_string)
}
