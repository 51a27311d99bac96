//! Makes a [`Usd`] from text or from a float, either of which can be invalid.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, de};

use super::{PLACES, Usd};
use crate::{Error, ErrorKind};

impl Usd {
    /// The nearest amount to `dollars`. Fails if that is negative, too large or not a number.
    pub fn from_dollars(dollars: f64) -> Result<Self, Error> {
        // Going through decimal text avoids the error that multiplying a float would add.
        let exact = dollars.abs().to_string();
        let units = parse(&exact).or_else(|| parse(&format!("{:.PLACES$}", dollars.abs())));
        units.filter(|_| dollars >= 0.0).map(Self).ok_or_else(|| not_an_amount(dollars))
    }
}

/// Parses a decimal number of dollars into units. It is `None` if an amount cannot hold it exactly.
fn parse(text: &str) -> Option<u64> {
    let (dollars, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = || dollars.bytes().chain(fraction.bytes());
    let significant = fraction.trim_end_matches('0');
    if digits().next().is_none()
        || !digits().all(|byte| byte.is_ascii_digit())
        || significant.len() > PLACES
    {
        return None;
    }
    format!("{dollars}{significant:0<PLACES$}").parse().ok()
}

fn not_an_amount(given: impl fmt::Debug) -> Error {
    let message = format!(
        "{given:?} is not an amount of dollars; give one such as 0.50 or $2, from 0 to 18 million and with at most {PLACES} decimal places"
    );
    Error::new(ErrorKind::InvalidRequest, message)
}

/// Reads an amount as people type it: `0.50`, `.5` or `$2`. A comma is refused, since it means
/// thousands to some people and cents to others.
impl FromStr for Usd {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let amount = text.trim();
        let digits = amount.strip_prefix('$').unwrap_or(amount);
        parse(digits).map(Self).ok_or_else(|| not_an_amount(text))
    }
}

impl<'de> Deserialize<'de> for Usd {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected an amount of dollars, such as 0.50 or \"$2\"")]
        enum Written {
            Text(String),
            Number(f64),
        }
        let amount = match Written::deserialize(deserializer)? {
            Written::Text(text) => text.parse(),
            Written::Number(dollars) => Self::from_dollars(dollars),
        };
        amount.map_err(de::Error::custom)
    }
}
