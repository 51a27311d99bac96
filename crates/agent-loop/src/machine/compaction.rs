//! When a prompt must be shortened, and what to take out of it.

use lariat_provider_core::{Role, tokens};

use crate::journal::progress::Measured;
use crate::journal::state::State;
use crate::journal::view::{
    Compaction, LearnedContext, Pinned, is_instruction, is_provider_compaction, with_markers,
};
use crate::{Error, ErrorKind, Event, Message};

/// The smallest context size to infer from an overflow error. No model in use has a smaller one.
const SMALLEST_LEARNED: u64 = 1000;

/// What is known about the size of a request.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Size {
    /// Lariat's own count of its tokens, with the system text and the tools.
    pub(crate) counted: u64,
    /// The size of the model's context, from a setting or from the provider.
    pub(crate) context: Option<u64>,
    /// The most tokens that the answer may have, if that is set.
    pub(crate) answer: Option<u64>,
    /// It has attachments, for which the count can be far too low.
    pub(crate) has_files: bool,
}

/// How full a model's context is.
#[derive(Clone, Debug)]
pub(super) struct ContextUsage {
    pub(super) size: Size,
    /// The best guess at what the provider would count.
    pub(super) tokens: u64,
    pub(super) limit: Option<u64>,
    learned: Option<LearnedContext>,
}

/// A compaction that is decided, but whose summary may be still to write.
#[derive(Debug)]
pub(super) struct Plan {
    pub(super) compaction: Compaction,
    /// The messages to summarise, with their original tool results and attachments.
    pub(super) leaving: Vec<Message>,
    pub(super) context_usage: ContextUsage,
    /// About how many tokens it frees.
    freed: u64,
}

impl Plan {
    /// The event that reports this compaction, which follows `old`.
    pub(super) fn event(&self, old: &Compaction) -> Event {
        let summary =
            |of: &Compaction| of.summary.as_ref().map_or(0, |text| tokens::of_bytes(text.len()));
        let with_new_summary = self.context_usage.tokens.saturating_add(summary(&self.compaction));
        Event::Compacted {
            tokens_before: self.context_usage.tokens,
            tokens_after: with_new_summary.saturating_sub(self.freed + summary(old)),
            messages_removed: self.compaction.from.saturating_sub(old.from),
        }
    }
}

impl ContextUsage {
    pub(super) fn new(state: &State, model: &str, size: Size) -> Self {
        let learned = state.view.compaction.learned.clone();
        let holds =
            |learned: &&LearnedContext| learned.model == model && learned.stated == size.context;
        let limit = learned.as_ref().filter(holds).map(|learned| learned.tokens).or(size.context);
        Self { size, tokens: estimate(size.counted, state.progress.measured), limit, learned }
    }

    /// Lowers the limit after the provider refused this request as too long.
    ///
    /// The new limit is remembered only if the token estimate is reliable. A limit that is too low
    /// would cause every later prompt to be compacted needlessly.
    pub(super) fn overflowed(self, model: &str) -> Self {
        let tokens = self.limit.unwrap_or(u64::MAX).min(self.tokens / 10 * 9);
        let smallest = self.size.context.map_or(SMALLEST_LEARNED, |stated| stated / 2);
        let learned = match tokens >= smallest && !self.size.has_files {
            true => {
                Some(LearnedContext { model: model.to_owned(), stated: self.size.context, tokens })
            }
            false => self.learned,
        };
        Self { limit: Some(tokens), learned, ..self }
    }

    /// The prompt size at which compaction starts: four fifths of the context, or less if the
    /// answer needs more than the remaining fifth.
    fn threshold(&self) -> Option<u64> {
        let limit = self.limit?;
        let beside_answer = limit.saturating_sub(self.size.answer.unwrap_or(0)).max(limit / 2);
        Some(beside_answer.min(limit / 5 * 4))
    }

    /// The error for a prompt that is past the stated size and cannot be shortened.
    pub(super) fn overflow(&self) -> Option<Error> {
        let limit = self.size.context.filter(|stated| self.tokens > *stated)?;
        let cause =
            format!("the prompt has about {} tokens, and the context holds {limit}", self.tokens);
        Some(cannot_free_more(&Error::new(ErrorKind::ContextOverflow, cause)))
    }

    fn is_over_limit(&self) -> bool {
        self.limit.is_some_and(|limit| self.tokens > limit)
    }

    /// The most tokens that a summary should have.
    pub(super) fn summary_tokens(&self) -> u64 {
        self.limit.map_or(2000, |limit| (limit / 10).clamp(64, 2000))
    }

    /// Turns tokens by the provider's count into tokens by Lariat's.
    fn as_counted(&self, tokens: u64) -> u64 {
        scaled(tokens, self.size.counted, self.tokens)
    }
}

/// Estimates the provider's token count as its last reported count plus what was added since. The
/// result is never below Lariat's own count, because some servers leave cached tokens out.
fn estimate(counted: u64, last: Option<Measured>) -> u64 {
    let Some(Measured { counted: then, reported }) = last else {
        return counted;
    };
    let from_last = match counted.checked_sub(then) {
        // A chat template adds a fixed amount, which makes the ratio of a short prompt too high.
        Some(added) => reported.saturating_add(scaled(
            added,
            reported.clamp(then, then.saturating_mul(2)),
            then,
        )),
        None => scaled(counted, reported, then),
    };
    from_last.max(counted)
}

fn scaled(value: u64, times: u64, over: u64) -> u64 {
    (u128::from(value) * u128::from(times) / u128::from(over.max(1))).try_into().unwrap_or(u64::MAX)
}

/// The compaction that brings a prompt past its threshold down to about half of the context.
///
/// While the prompt still fits, a compaction must free at least a tenth of the context. Otherwise a
/// prompt that is mostly system text would be summarised again at every step.
pub(super) fn plan(state: &State, context_usage: &ContextUsage) -> Option<Plan> {
    let threshold =
        context_usage.threshold().filter(|threshold| context_usage.tokens > *threshold)?;
    let excess = context_usage.as_counted(context_usage.tokens - threshold / 8 * 5);
    let prompt = Prompt::of(state, first_unread(state), &newest_requests(state));
    let plan =
        prompt.clear(excess, context_usage).or_else(|| prompt.summarise(excess, context_usage))?;
    (context_usage.is_over_limit() || plan.freed >= threshold / 8).then_some(plan)
}

/// The compaction that a person asked for, which summarises the whole conversation.
pub(super) fn plan_whole(state: &State, context_usage: &ContextUsage) -> Option<Plan> {
    Prompt::of(state, state.message_count(), &[]).cut_at(state.message_count(), context_usage)
}

/// The first message that must stay as it is: the model has not read it, or it holds the calls
/// whose results the model has not read.
fn first_unread(state: &State) -> usize {
    let Some(run) = state.runs.last() else {
        return 0;
    };
    let own_messages = run.start.messages + run.input.len();
    let answers = state
        .messages_from(run.start.messages)
        .filter(|(_, message)| message.role() == Role::Assistant);
    match answers.last() {
        Some((position, answer))
            if position >= own_messages || answer.tool_calls().next().is_some() =>
        {
            position
        }
        Some((position, _)) => position + 1,
        None => run.start.messages,
    }
}

/// The positions of the message that began the run, and of the newest one that steered it.
fn newest_requests(state: &State) -> Vec<usize> {
    let Some(run) = state.runs.last() else {
        return Vec::new();
    };
    let last_of =
        |messages: &[Message]| messages.iter().rposition(|message| message.role() == Role::User);
    let steering = last_of(&run.messages).map(|at| run.input.len() + at);
    last_of(&run.input).into_iter().chain(steering).map(|at| run.start.messages + at).collect()
}

/// The messages that a compaction may change, with their sizes.
struct Prompt<'a> {
    old: &'a Compaction,
    items: Vec<Item<'a>>,
    end: usize,
    requests: Vec<usize>,
}

struct Item<'a> {
    position: usize,
    original: &'a Message,
    /// Its tokens as it is sent now.
    now: u64,
    /// Its tokens once its tool results and attachments are replaced by markers.
    cleared: u64,
}

impl<'a> Prompt<'a> {
    fn of(state: &'a State, end: usize, requests: &[usize]) -> Self {
        let (view, old) = (&state.view, &*state.view.compaction);
        let changeable = state.messages_from(old.from).take_while(|(position, _)| *position < end);
        let items = changeable.filter(|(position, _)| !view.is_left_out(*position)).filter_map(
            |(position, original)| {
                let shown = view.shown(position, original)?;
                let now = tokens::of_message(&shown);
                let cleared = if requests.contains(&position) {
                    now
                } else {
                    tokens::of_message(&with_markers(&shown))
                };
                Some(Item { position, original, now, cleared: cleared.min(now) })
            },
        );
        Self { old, items: items.collect(), end, requests: requests.to_vec() }
    }

    /// Clears the oldest results and attachments, if that is enough to free `excess`.
    fn clear(&self, excess: u64, context_usage: &ContextUsage) -> Option<Plan> {
        let mut freed = 0;
        let last = self.items.iter().find(|item| {
            freed += item.now - item.cleared;
            freed >= excess
        })?;
        (freed > 0).then(|| {
            self.plan(self.cleared_before(last.position + 1), Vec::new(), freed, context_usage)
        })
    }

    /// Clears every old result, and takes out the oldest turns until `excess` is freed.
    fn summarise(&self, excess: u64, context_usage: &ContextUsage) -> Option<Plan> {
        let old_summary =
            self.old.summary.as_ref().map_or(0, |summary| tokens::of_bytes(summary.len()));
        let wanted = excess + context_usage.summary_tokens().saturating_sub(old_summary);
        let by_clearing: u64 = self.items.iter().map(|item| item.now - item.cleared).sum();
        let mut freed = by_clearing;
        let staying = self.items.iter().position(|item| {
            let is_enough = freed >= wanted;
            freed += if self.must_stay(item) { 0 } else { item.cleared };
            is_enough
        });
        // Cut at the start of a user's turn if there is one, and otherwise at the start of a step.
        let rest = self.items.get(staying.unwrap_or(self.items.len())..).unwrap_or_default();
        let first_of =
            |role| rest.iter().find(|item| item.original.role() == role).map(|item| item.position);
        let from = first_of(Role::User).or_else(|| first_of(Role::Assistant)).unwrap_or(self.end);
        let only_clear = || {
            (by_clearing > 0).then(|| {
                self.plan(self.cleared_before(self.end), Vec::new(), by_clearing, context_usage)
            })
        };
        self.cut_at(from, context_usage).or_else(only_clear)
    }

    /// Takes out the messages before `from`, and clears those after it.
    fn cut_at(&self, from: usize, context_usage: &ContextUsage) -> Option<Plan> {
        let (gone, kept) =
            self.items.split_at(self.items.partition_point(|item| item.position < from));
        let is_kept = |pinned: &&Pinned| {
            pinned.message.role() != Role::User || self.requests.contains(&pinned.position)
        };
        let mut pinned: Vec<_> = self.old.pinned.iter().filter(is_kept).cloned().collect();
        let unpinned = self.old.pinned.iter().filter(|pinned| !is_kept(pinned));
        let mut freed: u64 = unpinned.map(|pinned| tokens::of_message(&pinned.message)).sum();
        for item in gone {
            let block =
                item.original.content().iter().rfind(|content| is_provider_compaction(content));
            if let Some(block) = block.cloned() {
                pinned.retain(|earlier| earlier.message.role() != Role::Assistant);
                pinned.push(Pinned { position: item.position, message: Message::assistant(block) });
            }
            match self.must_stay(item) {
                true => {
                    pinned.push(Pinned { position: item.position, message: item.original.clone() })
                }
                false => freed += item.now,
            }
        }
        if freed == 0 {
            return None;
        }
        freed += kept.iter().map(|item| item.now - item.cleared).sum::<u64>();
        let compaction =
            Compaction { from: from.max(self.old.from), pinned, ..self.cleared_before(self.end) };
        Some(self.plan(
            compaction,
            gone.iter().map(|item| item.original.clone()).collect(),
            freed,
            context_usage,
        ))
    }

    fn must_stay(&self, item: &Item<'_>) -> bool {
        let is_system_text = item.original.role() == Role::System && !is_instruction(item.original);
        is_system_text || self.requests.contains(&item.position)
    }

    fn cleared_before(&self, position: usize) -> Compaction {
        Compaction {
            cleared: position.max(self.old.cleared),
            spared: self.requests.clone(),
            ..self.old.clone()
        }
    }

    fn plan(
        &self,
        compaction: Compaction,
        leaving: Vec<Message>,
        freed: u64,
        context_usage: &ContextUsage,
    ) -> Plan {
        let compaction = Compaction {
            learned: context_usage.learned.clone(),
            drops_messages: false,
            ..compaction
        };
        Plan {
            compaction,
            leaving,
            context_usage: context_usage.clone(),
            freed: scaled(freed, context_usage.tokens, context_usage.size.counted),
        }
    }
}

pub(super) fn cannot_free_more(overflow: &Error) -> Error {
    overflow.clone().with_message(format!(
        "compaction can free no more, since the system text, the tools, the newest message and the unread tool results must stay; shorten them, or use a larger context: {overflow}"
    ))
}
