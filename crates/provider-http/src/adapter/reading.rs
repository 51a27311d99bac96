//! Reading a service's answers.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Deref;

use lariat_provider_core::{Error, ErrorKind};
use serde::Deserialize;

use crate::Service;

/// A JSON string, borrowed unless it has escapes. Serde copies a `Cow` that is inside an `Option`.
#[derive(Debug, Default, Deserialize)]
pub struct Str<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// The error for JSON that belongs to another API.
pub fn not_this_api(service: &Service) -> Error {
    let name = service.name;
    let message =
        format!("the answer is not {name}'s; check that the base URL points at the {name} API");
    Error::new(ErrorKind::Protocol, message)
}

/// Every model of a list. `page` takes a cursor, and gives the models there and the next cursor.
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
