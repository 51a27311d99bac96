//! The `limit` and `cursor` of a list's query.

use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::problem::Problem;
use crate::runs::Paging;

const MAX_LIMIT: usize = 1000;

impl<S: Sync, C: DeserializeOwned> FromRequestParts<S> for Paging<C> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Fields {
            limit: Option<usize>,
            cursor: Option<String>,
        }
        let Query(Fields { limit, cursor }) = Query::try_from_uri(&parts.uri)
            .map_err(|rejection| Problem::bad_request(rejection.body_text()))?;
        if limit.is_some_and(|limit| !(1..=MAX_LIMIT).contains(&limit)) {
            return Err(Problem::bad_request(format!("`limit` must be from 1 to {MAX_LIMIT}")));
        }
        let cursor = cursor.filter(|cursor| !cursor.is_empty()).map(|cursor| {
            decode(&cursor).ok_or_else(|| {
                Problem::bad_request("`cursor` must be a `nextCursor` that this list gave")
            })
        });
        Ok(Self { limit, cursor: cursor.transpose()? })
    }
}

pub(super) fn encode(cursor: impl Serialize) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!(cursor).to_string())
}

fn decode<C: DeserializeOwned>(cursor: &str) -> Option<C> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()
}
