//! Picks the next token.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::RangeInclusive;

use lariat_provider_core::{CallOptions, Error};
use rand::SeedableRng;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand::rngs::StdRng;

use crate::error::{failed, invalid};

/// A token whose scaled logit is this far below the best would be picked once in 10^11 draws.
/// Leaving such tokens out avoids sorting the whole vocabulary at each step.
const NEGLIGIBLE: f32 = -25.0;

pub(crate) struct Sampler {
    /// At 0, the likeliest token is always picked.
    temperature: f32,
    top_k: Option<usize>,
    top_p: Option<f32>,
    rng: StdRng,
    presence_penalty: f32,
    frequency_penalty: f32,
    /// How often each token has been picked, for the penalties.
    counts: HashMap<u32, f32>,
    /// Tokens that are never picked.
    pub(crate) banned: Vec<u32>,
}

struct Candidate {
    token: u32,
    probability: f32,
}

impl Sampler {
    pub(crate) fn new(call: &CallOptions) -> Result<Self, Error> {
        let top_p = within("top_p", call.top_p, 0.0..=1.0)?;
        let top_k = call.top_k.filter(|k| *k > 0);
        let asks_for_sampling = top_p.is_some() || top_k.is_some();
        let temperature = match within("temperature", call.temperature, 0.0..=100.0)? {
            _ if top_p == Some(0.0) => 0.0,
            Some(temperature) => temperature,
            None if asks_for_sampling => 1.0,
            None => 0.0,
        };
        let seed = call.seed.map_or_else(|| RandomState::new().hash_one(()), i64::cast_unsigned);
        let penalty = |name, value| within(name, value, -100.0..=100.0);
        Ok(Self {
            temperature: temperature as f32,
            top_k: top_k.map(|k| k as usize),
            top_p: top_p.map(|p| p as f32),
            rng: StdRng::seed_from_u64(seed),
            presence_penalty: penalty("presence_penalty", call.presence_penalty)?.unwrap_or(0.0)
                as f32,
            frequency_penalty: penalty("frequency_penalty", call.frequency_penalty)?.unwrap_or(0.0)
                as f32,
            counts: HashMap::new(),
            banned: Vec::new(),
        })
    }

    pub(crate) fn pick(&mut self, mut logits: Vec<f32>) -> Result<u32, Error> {
        let penalties = self
            .counts
            .iter()
            .map(|(token, count)| (token, self.presence_penalty + self.frequency_penalty * count));
        for (token, penalty) in penalties.chain(self.banned.iter().map(|id| (id, f32::INFINITY))) {
            if let Some(logit) = logits.get_mut(*token as usize) {
                *logit -= penalty;
            }
        }
        let (mut token, mut best) = (0, f32::NEG_INFINITY);
        for (candidate, &logit) in (0..).zip(&logits) {
            if logit > best {
                (token, best) = (candidate, logit);
            }
        }
        if !best.is_finite() {
            return Err(failed("its output is not a number; its weights may be damaged"));
        }
        if self.temperature > 0.0 {
            token = self.sample(&logits, best)?;
        }
        *self.counts.entry(token).or_default() += 1.0;
        Ok(token)
    }

    /// Draws a token, after applying the temperature, then `top_k`, then `top_p`.
    fn sample(&mut self, logits: &[f32], best: f32) -> Result<u32, Error> {
        let mut candidates = softmax(logits, best, self.temperature);
        if let Some(k) = self.top_k.filter(|k| *k < candidates.len()) {
            candidates.select_nth_unstable_by(k, |a, b| b.probability.total_cmp(&a.probability));
            candidates.truncate(k);
        }
        if let Some(p) = self.top_p {
            keep_nucleus(&mut candidates, p);
        }
        let weights = candidates.iter().map(|candidate| candidate.probability);
        let drawn = WeightedIndex::new(weights).map_err(failed)?.sample(&mut self.rng);
        Ok(candidates[drawn].token)
    }
}

/// The probability of each token that is not [negligible](NEGLIGIBLE). `best` is the largest logit.
fn softmax(logits: &[f32], best: f32, temperature: f32) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for (token, logit) in (0..).zip(logits) {
        let scaled = (logit - best) / temperature;
        if scaled > NEGLIGIBLE {
            candidates.push(Candidate { token, probability: scaled.exp() });
        }
    }
    let total: f32 = candidates.iter().map(|candidate| candidate.probability).sum();
    candidates.iter_mut().for_each(|candidate| candidate.probability /= total);
    candidates
}

/// Keeps the likeliest candidates until their probabilities add up to `top_p`, and zeroes the rest.
fn keep_nucleus(candidates: &mut [Candidate], top_p: f32) {
    let mut likeliest_first: Vec<_> = candidates.iter_mut().collect();
    likeliest_first.sort_by(|a, b| b.probability.total_cmp(&a.probability));
    let mut kept = 0.0;
    for candidate in likeliest_first {
        if kept > 0.0 && kept >= top_p {
            candidate.probability = 0.0;
        }
        kept += candidate.probability;
    }
}

fn within(
    name: &str,
    value: Option<f64>,
    range: RangeInclusive<f64>,
) -> Result<Option<f64>, Error> {
    match value {
        Some(value) if !range.contains(&value) => {
            let (low, high) = range.into_inner();
            Err(invalid(format!("{name} is {value}; give a number from {low} to {high}")))
        }
        _ => Ok(value),
    }
}
