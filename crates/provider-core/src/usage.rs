use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::Usd;

/// Token counts, and their cost if the provider gave it. Unknown is `None`, not zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Usage {
    /// What the model read.
    pub input_tokens: InputTokens,
    /// What the model wrote.
    pub output_tokens: OutputTokens,
    /// The cost that the provider reported for the call. A sum of usages has a cost only if every
    /// non-empty one does, so that a partial cost is never mistaken for the total.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reported_cost: Option<Usd>,
}

/// The tokens of a prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct InputTokens {
    /// All of them, cached ones included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<u64>,
    /// Those that were neither read from the cache nor written to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_cache: Option<u64>,
    /// Those read from the cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<u64>,
    /// Those written to the cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<u64>,
}

/// The tokens of an answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OutputTokens {
    /// All of them, reasoning included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<u64>,
    /// Those that are not reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<u64>,
    /// Those spent on reasoning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<u64>,
}

impl Usage {
    /// Usage with the two totals.
    pub fn new(input: impl Into<Option<u64>>, output: impl Into<Option<u64>>) -> Self {
        let mut usage = Self::default();
        usage.input_tokens.total = input.into();
        usage.output_tokens.total = output.into();
        usage
    }

    /// Splits the input total by what was read from and written to the cache, if either is known.
    #[must_use]
    pub fn with_cache(mut self, read: Option<u64>, write: Option<u64>) -> Self {
        let input = &mut self.input_tokens;
        input.cache_read = read;
        input.cache_write = write;
        input.no_cache = remainder(input.total, sum(read, write));
        self
    }

    /// Splits the output total by what went to reasoning, if that is known.
    #[must_use]
    pub fn with_reasoning(mut self, reasoning: Option<u64>) -> Self {
        let output = &mut self.output_tokens;
        output.reasoning = reasoning;
        output.text = remainder(output.total, reasoning);
        self
    }

    /// Sets the cost that the provider reported, if it did.
    #[must_use]
    pub fn with_reported_cost(mut self, cost: impl Into<Option<Usd>>) -> Self {
        self.reported_cost = cost.into();
        self
    }

    /// Input plus output, if either is known.
    pub fn total(&self) -> Option<u64> {
        sum(self.input_tokens.total, self.output_tokens.total)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.reported_cost = match (self.reported_cost, other.reported_cost) {
            (Some(own), Some(more)) => Some(own + more),
            (own, None) if other == Self::default() => own,
            (None, more) if *self == Self::default() => more,
            _ => None,
        };
        let (input, output) = (&mut self.input_tokens, &mut self.output_tokens);
        for (count, more) in [
            (&mut input.total, other.input_tokens.total),
            (&mut input.no_cache, other.input_tokens.no_cache),
            (&mut input.cache_read, other.input_tokens.cache_read),
            (&mut input.cache_write, other.input_tokens.cache_write),
            (&mut output.total, other.output_tokens.total),
            (&mut output.text, other.output_tokens.text),
            (&mut output.reasoning, other.output_tokens.reasoning),
        ] {
            *count = sum(*count, more);
        }
    }
}

/// The two totals, such as `12 tokens in, 7 out`, with `?` for one that is unknown.
impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |total: Option<u64>| total.map_or("?".to_owned(), |total| total.to_string());
        write!(
            f,
            "{} tokens in, {} out",
            shown(self.input_tokens.total),
            shown(self.output_tokens.total)
        )
    }
}

fn sum(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.saturating_add(b)),
        _ => a.or(b),
    }
}

fn remainder(total: Option<u64>, part: Option<u64>) -> Option<u64> {
    Some(total?.saturating_sub(part?))
}
