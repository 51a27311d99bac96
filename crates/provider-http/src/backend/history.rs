//! Encodes each message of a long run once, and not again at every step.
//!
//! A *round* is a message of the model with the results and user messages that follow it. Every
//! protocol writes an ordinary round without looking at its neighbours, so its JSON can be kept
//! for the next step. Everything else is encoded for each request.

use std::ops::Range;
use std::sync::Arc;

use lariat_provider_core::run_cache::RunCache;
use lariat_provider_core::{CallOptions, Content, Error, Message, Role, Warning};
use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::prompt::warn_once;
use crate::json::to_json;

/// The messages of a request in a provider's form, `T`. It serialises as a JSON list of them.
///
/// In an agent's run, the JSON of earlier steps is reused. That costs one more copy of the prompt
/// in memory until the run ends.
#[derive(Debug)]
pub struct History<T> {
    opening: Vec<T>,
    reused: Vec<Arc<Round>>,
    latest: Vec<T>,
}

#[derive(Debug)]
struct Round {
    messages: Vec<Message>,
    items: Vec<Box<RawValue>>,
    warnings: Vec<Warning>,
    state_before: u64,
    state_after: u64,
}

/// What one call leaves for the next.
struct Kept {
    key: String,
    rounds: Vec<Arc<Round>>,
}

/// The part of [`History::encode`] that this workspace's backends with state need.
#[expect(missing_debug_implementations, reason = "it is hidden, and holds a closure")]
pub struct Plan<'a> {
    /// `None` turns reuse off.
    pub cache: Option<&'a RunCache>,
    /// The messages to encode.
    pub prompt: &'a [Message],
    /// All that the encoding depends on, other than the messages and the state.
    pub key: &'a str,
    /// Whether a message's provider options leave the encoding of other messages alone.
    pub is_independent: &'a dyn Fn(&Message) -> bool,
}

impl<T: Serialize> History<T> {
    /// Encodes the prompt of `call`.
    ///
    /// `encode` is given consecutive pieces of the prompt, in order, without those that an earlier
    /// step encoded. A piece after the first starts with a message of the model, and follows text
    /// from the user or tool results. Its JSON must depend only on the piece and on `key`, so put
    /// in `key` whatever else matters, such as the model's id.
    pub fn encode<'a>(
        call: &'a CallOptions,
        key: &str,
        warnings: &mut Vec<Warning>,
        mut encode: impl FnMut(&'a [Message], &mut Vec<Warning>) -> Result<Vec<T>, Error>,
    ) -> Result<Self, Error> {
        // Two backends in one run may have the same key, but not the same encoder.
        let key = &format!("{} {key}", std::any::type_name_of_val(&encode));
        let prompt = &call.prompt[..];
        let plan = Plan { cache: call.values.get(), prompt, key, is_independent: &|_| true };
        Self::encode_with_state(plan, &mut 0, warnings, |piece, _, warnings| {
            encode(&prompt[piece], warnings)
        })
    }

    /// For an encoder that carries a `state`, such as a running hash, from piece to piece. A round
    /// is reused only if the state before it is what it was.
    #[doc(hidden)]
    pub fn encode_with_state(
        plan: Plan<'_>,
        state: &mut u64,
        warnings: &mut Vec<Warning>,
        mut encode: impl FnMut(Range<usize>, &mut u64, &mut Vec<Warning>) -> Result<Vec<T>, Error>,
    ) -> Result<Self, Error> {
        let Plan { prompt, key, .. } = plan;
        let mut encode_piece = |piece, state: &mut u64| {
            let mut own = Vec::new();
            encode(piece, state, &mut own).map(|items| (items, own))
        };
        let mut warn =
            |own: &[Warning]| own.iter().for_each(|one| warn_once(warnings, one.clone()));
        let starts = plan.cache.map(|_| reusable_starts(&plan)).unwrap_or_default();
        let (Some(cache), &[first, .., last]) = (plan.cache, &starts[..]) else {
            let (opening, own) = encode_piece(0..prompt.len(), state)?;
            warn(&own);
            return Ok(Self { opening, reused: Vec::new(), latest: Vec::new() });
        };

        let (opening, own) = encode_piece(0..first, state)?;
        warn(&own);
        let key = format!("{} {key}", std::any::type_name::<T>());
        let kept = cache.take::<Kept>().filter(|kept| kept.key == key);
        let mut rounds = kept.map(|kept| kept.rounds).unwrap_or_default();
        for (index, piece) in starts.windows(2).map(|pair| pair[0]..pair[1]).enumerate() {
            let messages = &prompt[piece.clone()];
            if !rounds.get(index).is_some_and(|round| round.matches(messages, *state)) {
                rounds.truncate(index);
                let state_before = *state;
                let (items, warnings) = encode_piece(piece, state)?;
                let items = items.iter().map(to_json).collect::<Result<_, _>>()?;
                let (messages, state_after) = (messages.to_vec(), *state);
                rounds.push(Arc::new(Round {
                    messages,
                    items,
                    warnings,
                    state_before,
                    state_after,
                }));
            }
            *state = rounds[index].state_after;
            warn(&rounds[index].warnings);
        }
        rounds.truncate(starts.len() - 1);
        cache.put(Kept { key, rounds: rounds.clone() });
        let (latest, own) = encode_piece(last..prompt.len(), state)?;
        warn(&own);
        Ok(Self { opening, reused: rounds, latest })
    }
}

impl<T> History<T> {
    /// The items that were encoded for this request, in order. They include the first item, the
    /// last one, and every item that holds a file or the work of a provider's own tool.
    pub fn fresh(&self) -> impl DoubleEndedIterator<Item = &T> + Clone {
        self.opening.iter().chain(&self.latest)
    }

    /// Like [`fresh`](Self::fresh), for changing them.
    #[doc(hidden)]
    pub fn fresh_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut T> {
        self.opening.iter_mut().chain(&mut self.latest)
    }

    /// The items of the first piece, which has the system text.
    #[doc(hidden)]
    pub fn opening_mut(&mut self) -> &mut Vec<T> {
        &mut self.opening
    }
}

impl<T: Serialize> Serialize for History<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        self.opening.iter().try_for_each(|item| list.serialize_element(item))?;
        let mut reused = self.reused.iter().flat_map(|round| &round.items);
        reused.try_for_each(|item| list.serialize_element(item))?;
        self.latest.iter().try_for_each(|item| list.serialize_element(item))?;
        list.end()
    }
}

impl Round {
    fn matches(&self, messages: &[Message], state: u64) -> bool {
        // Clones of a message share its content, which saves comparing the text.
        let is_same = |(kept, now): (&Message, &Message)| {
            let is_clone = std::ptr::eq(kept.content(), now.content())
                && kept.role() == now.role()
                && kept.provider_options() == now.provider_options();
            is_clone || kept == now
        };
        self.state_before == state
            && self.messages.len() == messages.len()
            && self.messages.iter().zip(messages).all(is_same)
    }
}

/// Where the ordinary rounds that lead up to the model's last message start, and then where that
/// message is. Each follows an ordinary message too, so that no protocol merges turns across it.
fn reusable_starts(plan: &Plan<'_>) -> Vec<usize> {
    let prompt = plan.prompt;
    let is_plain = |message: &Message| is_ordinary(message) && (plan.is_independent)(message);
    let mut starts: Vec<usize> = Vec::new();
    for start in (1..prompt.len()).rev().filter(|at| prompt[*at].role() == Role::Assistant) {
        let (before, answer) = (&prompt[start - 1], &prompt[start]);
        let is_whole_round = |end: &usize| {
            let replies = &prompt[start + 1..*end];
            let calls = answer.tool_calls().map(|call| &call.tool_call_id);
            let results = replies.iter().flat_map(Message::tool_results);
            replies.iter().all(is_plain) && calls.eq(results.map(|result| &result.tool_call_id))
        };
        let follows_a_reply = before.role() != Role::Assistant && is_ordinary(before);
        if !(follows_a_reply && is_plain(answer) && starts.last().is_none_or(is_whole_round)) {
            break;
        }
        starts.push(start);
    }
    starts.reverse();
    starts
}

/// Whether a message has only text, reasoning, and calls or results of the caller's own tools, and
/// enough of them to make a turn on every protocol.
fn is_ordinary(message: &Message) -> bool {
    let mut makes_a_turn = false;
    for content in message.content() {
        makes_a_turn |= match (message.role(), content) {
            (Role::User | Role::Assistant, Content::Text(piece)) => !piece.text.trim().is_empty(),
            (Role::Assistant, Content::Reasoning(_)) => false,
            (Role::Assistant, Content::ToolCall(call)) if !call.provider_executed => true,
            (Role::Tool, Content::ToolResult(result)) if result.output.media().count() == 0 => true,
            _ => return false,
        };
    }
    makes_a_turn
}
