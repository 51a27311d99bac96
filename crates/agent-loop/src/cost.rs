//! What requests cost, in tokens and in money.

use std::fmt;
use std::ops::AddAssign;

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::{Usage, Usd};

/// The money that one or more requests cost. An unknown price is never counted as zero.
///
/// In JSON it has `usd`, which is null if a price is unknown, `atLeastUsd` and `estimated`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost(pub(crate) Sum);

/// A [`Cost`] as a journal stores it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Sum {
    known: Usd,
    has_priced: bool,
    has_unpriced: bool,
    estimated: bool,
}

impl Cost {
    /// The whole cost, or `None` if that of any request is unknown.
    pub fn total(&self) -> Option<Usd> {
        (!self.0.has_unpriced).then_some(self.0.known)
    }

    /// The cost of the requests whose price is known.
    pub fn at_least(&self) -> Usd {
        self.0.known
    }

    /// Whether part of it is based on estimated token counts, because a provider reported none.
    pub fn is_estimated(&self) -> bool {
        self.0.estimated
    }

    /// Whether no request had a known price.
    pub(crate) fn is_blank(&self) -> bool {
        !self.0.has_priced
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, Self(more): Self) {
        self.0.known += more.known;
        self.0.has_priced |= more.has_priced;
        self.0.has_unpriced |= more.has_unpriced;
        self.0.estimated |= more.estimated;
    }
}

/// Such as `$0.0125`, `about $0.0125`, `at least $0.0125` or `unknown`.
impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.total() {
            None if self.at_least() == Usd::ZERO => return f.write_str("unknown"),
            None => f.write_str("at least ")?,
            Some(_) => {}
        }
        if self.is_estimated() {
            f.write_str("about ")?;
        }
        self.at_least().fmt(f)
    }
}

impl Serialize for Cost {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(3))?;
        map.serialize_entry("usd", &self.total())?;
        map.serialize_entry("atLeastUsd", &self.at_least())?;
        map.serialize_entry("estimated", &self.is_estimated())?;
        map.end()
    }
}

/// The cost of one request, computed when it ended. It is stored, so that a later change of prices
/// does not rewrite what was spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Charge {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) usd: Option<Usd>,
    /// The estimated token counts behind `usd`, if the provider reported none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) estimate: Option<Usage>,
}

impl Charge {
    pub(crate) fn is_unknown(&self) -> bool {
        self.usd.is_none()
    }
}

/// One request to a model, however it ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AttemptRecord {
    /// The model, as `provider:model`. It is empty for a failed attempt of a format 1 journal.
    pub model: String,
    /// What the request was for, and how it ended.
    pub kind: AttemptKind,
    /// The tokens that the provider reported.
    pub usage: Usage,
    /// What it cost.
    pub cost: Cost,
}

/// What became of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum AttemptKind {
    /// It became a step.
    Answered,
    /// It failed, and its step was retracted.
    Failed,
    /// A cancel or a time limit cut it short.
    Cancelled,
    /// It asked for a summary, for a compaction.
    Summary,
}

impl AttemptRecord {
    pub(crate) fn new(model: &str, kind: AttemptKind, usage: Usage, charge: &Charge) -> Self {
        let cost = Cost(Sum {
            known: charge.usd.unwrap_or_default(),
            // A refused request is free on any model, so its zero does not count as a known price.
            has_priced: charge
                .usd
                .is_some_and(|usd| usd > Usd::ZERO || kind == AttemptKind::Answered),
            has_unpriced: charge.usd.is_none(),
            estimated: charge.estimate.is_some(),
        });
        Self { model: model.to_owned(), kind, usage, cost }
    }
}
