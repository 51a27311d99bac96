//! Parses a client's JSON, and turns each failure into a 400 that names what was malformed.

use std::fmt;

use lariat_agent_loop::provider_core::text_file::without_bom;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::problem::Problem;

/// Parses a whole request body. One that was sent from a file may start with a byte-order mark.
pub(super) fn parse_body<'a, T: Deserialize<'a>>(what: &str, body: &'a [u8]) -> Result<T, Problem> {
    let json = str::from_utf8(body).map_or(body, |text| without_bom(text).as_bytes());
    serde_json::from_slice(json).map_err(|why| malformed(what, &why))
}

/// Parses a part of a body that was kept as JSON text.
pub(super) fn parse<'a, T: Deserialize<'a>>(what: &str, json: &'a str) -> Result<T, Problem> {
    serde_json::from_str(json).map_err(|why| malformed(what, &why))
}

/// Visits the items of a JSON array without collecting them.
pub(super) fn for_each<'a>(
    what: &str,
    array: &'a RawValue,
    visit: impl FnMut(&'a RawValue) -> Result<(), Problem>,
) -> Result<(), Problem> {
    struct Each<F>(F);

    impl<'a, F: FnMut(&'a RawValue) -> Result<(), Problem>> Visitor<'a> for Each<F> {
        type Value = Result<(), Problem>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an array")
        }

        fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<Self::Value, A::Error> {
            let mut outcome = Ok(());
            while let Some(item) = items.next_element()? {
                outcome = outcome.and_then(|()| self.0(item));
            }
            Ok(outcome)
        }
    }

    let visited = array.deserialize_seq(Each(visit));
    visited.map_err(|why| malformed(what, &why))?
}

fn malformed(what: &str, why: &serde_json::Error) -> Problem {
    Problem::bad_request(format!("{what} is malformed: {why}"))
}
