//! Reading a service's answers.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Deref;

use lariat_provider_core::{Error, ErrorKind, Finish};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::{Failure, Service};

/// A JSON string, borrowed unless it has escapes. Serde copies a `Cow` that is inside an `Option`.
#[derive(Debug, Default, Deserialize)]
pub struct Str<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// For `deserialize_with`. A field that does not parse as `T` becomes `None`, so that a malformed
/// statistic does not fail the answer. The JSON must be deserialised from text.
pub fn lenient<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    Ok(serde_json::from_str(<&RawValue>::deserialize(deserializer)?.get()).ok())
}

/// Maps a finish reason that the backend does not recognise. An agent runs tool calls after
/// [`Finish::Other`], which is unsafe if the response was cut. So with calls this gives
/// [`Finish::Error`], and the step is tried again.
pub fn finish_for_unknown_reason(has_client_calls: bool) -> Finish {
    if has_client_calls { Finish::Error } else { Finish::Other }
}

/// Decides whether `error` is retried as Anthropic's and OpenAI's SDKs do: the `x-should-retry`
/// header has the last word, and a 409 is a lock that will be released.
pub fn with_retry_hint(failure: &Failure<'_>, error: Error) -> Error {
    match (failure.header("x-should-retry"), failure.status()) {
        (Some("false"), _) => error.with_retryable(false),
        (Some("true"), _) | (_, Some(409)) => error.with_retryable(true),
        _ => error,
    }
}

/// Fetches every page of a list of models. `page` takes a cursor, and returns that page's models
/// and the next cursor.
pub async fn all_pages<T, Page>(
    service: &Service,
    page: impl Fn(Option<String>) -> Page,
) -> Result<Vec<T>, Error>
where
    Page: Future<Output = Result<(Vec<T>, Option<String>), Error>>,
{
    const MAX_PAGES: usize = 100;
    let (mut all, mut seen, mut cursor) = (Vec::new(), HashSet::new(), None);
    while seen.len() < MAX_PAGES && seen.insert(cursor.clone()) {
        let (models, next) = page(cursor).await?;
        all.extend(models);
        cursor = next.filter(|next| !next.is_empty());
        if cursor.is_none() {
            return Ok(all);
        }
    }
    let message = format!(
        "{}'s list of models repeats a page or has more than {MAX_PAGES}; check that the base URL passes the query on",
        service.name
    );
    Err(Error::new(ErrorKind::Protocol, message))
}
