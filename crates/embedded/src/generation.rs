//! Computes one answer in short steps, so that a call can be dropped between any two of them.

use std::sync::Arc;

use lariat_provider_core::{Error, ErrorKind, Usage};

use crate::decode::{End, Output};
use crate::engine::{Context, Engine, PrefixEnd};
use crate::request::Request;
use crate::sampler::Sampler;
use crate::template::{CLOSE_CALL, END_TURN, OPEN_CALL, START_ROLE};
use crate::vocabulary::has_at_least_tokens;

pub(crate) struct Generation {
    engine: Arc<Engine>,
    context: Context,
    sampler: Sampler,
    /// The prompt, then the answer so far.
    tokens: Vec<u32>,
    system_length: usize,
    prompt_length: usize,
    cached_length: usize,
    max_length: usize,
}

impl Generation {
    pub(crate) fn start(
        engine: Arc<Engine>,
        request: Request,
        limit: usize,
    ) -> Result<Self, Error> {
        let limit = limit.min(engine.positions);
        let vocabulary = &engine.vocabulary;
        if has_at_least_tokens(&request.prompt, limit) {
            return Err(overflow(&format!("at least {limit}"), limit, engine.positions));
        }
        let tokens = vocabulary.encode(&request.prompt)?;
        if tokens.len() >= limit {
            return Err(overflow(&tokens.len().to_string(), limit, engine.positions));
        }
        let mut sampler = request.sampler;
        if !request.has_tools {
            sampler.banned.extend(vocabulary.special_id(OPEN_CALL));
        }
        let system_end = tokens.iter().position(|id| Some(*id) == vocabulary.special_id(END_TURN));
        let context = engine.longest_cached_prefix(&tokens);
        Ok(Self {
            system_length: system_end.map_or(0, |at| at + 1),
            prompt_length: tokens.len(),
            cached_length: context.tokens.len(),
            max_length: limit.min(tokens.len().saturating_add(request.max_output_tokens)),
            engine,
            context,
            sampler,
            tokens,
        })
    }

    /// Reads the next chunk of the prompt, and writes a token once all of it has been read.
    pub(crate) fn step(&mut self) -> Result<Output, Error> {
        if self.tokens.len() >= self.max_length {
            return Ok(Output::End(End::Length));
        }
        self.read()?;
        if self.context.tokens.len() < self.tokens.len() {
            return Ok(Output::Nothing);
        }
        let token = self.sampler.pick(self.context.logits.clone())?;
        self.tokens.push(token);
        let vocabulary = &self.engine.vocabulary;
        Ok(match vocabulary.as_special(token) {
            Some(END_TURN | START_ROLE) => {
                self.engine.cache_prefix(PrefixEnd::Answer, &self.context);
                Output::End(End::Turn)
            }
            Some(OPEN_CALL) => Output::OpenCall,
            Some(CLOSE_CALL) => Output::CloseCall,
            _ => Output::Bytes(vocabulary.bytes(token)),
        })
    }

    /// The token that the step with this `output` wrote. A step that only read the prompt or
    /// reached the length limit wrote none.
    pub(crate) fn written_token(&self, output: &Output) -> Option<u32> {
        let wrote = !matches!(output, Output::Nothing | Output::End(End::Length));
        self.tokens.last().copied().filter(|_| wrote)
    }

    pub(crate) fn usage(&self) -> Usage {
        let written = self.tokens.len() - self.prompt_length;
        Usage::new(self.prompt_length as u64, written as u64)
            .with_cache(Some(self.cached_length as u64), None)
    }

    /// Feeds the model the next chunk of unread tokens. A chunk stops at the end of the system
    /// message, so that the state there can be cached.
    fn read(&mut self) -> Result<(), Error> {
        let start = self.context.tokens.len();
        let goal = if start < self.system_length { self.system_length } else { self.tokens.len() };
        let end = goal.min(start + chunk_length(start));
        let Some(chunk) = self.tokens.get(start..end).filter(|chunk| !chunk.is_empty()) else {
            return Ok(());
        };
        self.engine.feed(&mut self.context, chunk)?;
        if end == self.system_length {
            self.engine.cache_prefix(PrefixEnd::System, &self.context);
        } else if end == self.prompt_length {
            self.engine.cache_prefix(PrefixEnd::Prompt, &self.context);
        }
        Ok(())
    }
}

/// How many tokens to read in one step. Later tokens cost more, so chunks shrink to keep a step
/// near a second on two cores.
fn chunk_length(position: usize) -> usize {
    (100_000 / (position + 1000)).max(8)
}

fn overflow(length: &str, limit: usize, positions: usize) -> Error {
    let or_raise = match limit < positions {
        true => format!(", or raise `Embedded::context_tokens` (up to {positions})"),
        false => String::new(),
    };
    let message = format!(
        "the prompt has {length} tokens, which leaves no room in the embedded model's context of {limit}; shorten the conversation{or_raise}"
    );
    Error::new(ErrorKind::ContextOverflow, message)
}
