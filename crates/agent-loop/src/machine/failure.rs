//! Retry and fallback: decides what happens after a request to a model fails.

use lariat_provider_core::{Finish, Reply, Role};

use super::compaction::{self, ContextUsage, Plan};
use super::protocol::Request;
use super::rules::Rules;
use crate::errors::invalid;
use crate::journal::entry::NextAttempt;
use crate::journal::progress::Progress;
use crate::journal::state::State;
use crate::journal::view::Span;
use crate::{Error, ErrorKind};

/// A failed attempt, and what to do about it.
pub(super) struct Failure {
    pub(super) error: Error,
    /// The next attempt, or `None` if the run fails.
    pub(super) next: Option<NextAttempt>,
    /// A compaction to run before the next attempt.
    pub(super) compaction: Option<Plan>,
}

impl Failure {
    /// Chooses the first of these that can help: a compaction, a retry, the next model, and the
    /// prompt without the earlier messages that no model has accepted.
    pub(super) fn of(
        mut error: Error,
        jitter: f64,
        request: &Request,
        rules: &Rules,
        state: &State,
    ) -> Self {
        let (progress, may_resend) = (&state.progress, !error.may_have_effects());
        if let (Some(size), ErrorKind::ContextOverflow, true) =
            (request.size, error.kind(), may_resend)
        {
            let context_usage =
                ContextUsage::new(state, &request.model, size).overflowed(&request.model);
            if let Some(plan) = compaction::plan(state, &context_usage) {
                let next = Some(NextAttempt { wait_ms: 0, ..progress.attempt });
                return Self { error, next, compaction: Some(plan) };
            }
            error = compaction::cannot_free_more(&error);
        }
        let next = retry_or_fall_back(rules, progress, &error, jitter).or_else(|| {
            let was_refused = progress.fallback_errors.iter().chain([&error]).any(is_refusal);
            let without = never_accepted(request, state).filter(|_| was_refused && may_resend)?;
            Some(NextAttempt { without: Some(without), ..NextAttempt::default() })
        });
        Self { error, next, compaction: None }
    }

    /// Some providers refuse a prompt with an empty answer and no error. That counts as a failure
    /// if there are earlier messages to try without.
    pub(super) fn of_blocked_prompt(
        reply: &Reply,
        request: &Request,
        state: &State,
    ) -> Option<Self> {
        let without = is_blocked(reply).then(|| never_accepted(request, state))??;
        Some(Self {
            error: invalid("the provider's content filter blocked the prompt")
                .with_usage(reply.usage),
            next: Some(NextAttempt {
                wait_ms: 0,
                without: Some(without),
                ..state.progress.attempt
            }),
            compaction: None,
        })
    }
}

/// Retries on the same model if the error and the retry settings allow it, and otherwise falls back
/// to the next model. Returns `None` if neither is possible.
fn retry_or_fall_back(
    rules: &Rules,
    progress: &Progress,
    error: &Error,
    jitter: f64,
) -> Option<NextAttempt> {
    let model = rules.model(progress);
    if let Some(wait) = rules.retry.wait(error, progress.retries, jitter) {
        let wait_ms = wait.as_millis().try_into().unwrap_or(u64::MAX);
        return Some(NextAttempt { model, wait_ms, ..progress.attempt });
    }
    let has_fallback = model < rules.fallbacks && !error.may_have_effects();
    has_fallback.then_some(NextAttempt { model: model + 1, wait_ms: 0, ..progress.attempt })
}

pub(super) fn is_blocked(reply: &Reply) -> bool {
    reply.finish_reason.unified == Finish::ContentFilter && reply.message.content().is_empty()
}

/// Whether a provider may have refused a request for what its messages hold.
fn is_refusal(error: &Error) -> bool {
    match error.kind() {
        ErrorKind::InvalidRequest | ErrorKind::ContextOverflow | ErrorKind::Unsupported => true,
        // Without a status it is the answer that was too large.
        ErrorKind::TooLarge => error.status().is_some(),
        _ => false,
    }
}

/// The user messages and tool results of earlier runs that no model has answered. A provider may be
/// refusing one of them. Returns `None` if there are none, or if they are already left out.
fn never_accepted(request: &Request, state: &State) -> Option<Span> {
    if request.keeps_history {
        return None;
    }
    let run = state
        .runs
        .last()
        .filter(|run| run.steps.is_empty() && state.progress.attempt.without.is_none())?;
    let earlier = state
        .messages_from(state.view.compaction.from)
        .take_while(|(position, _)| *position < run.start.messages);
    let mut first = None;
    for (position, message) in earlier.filter(|(position, _)| !state.view.is_left_out(*position)) {
        match message.role() {
            Role::Assistant if !message.content().is_empty() => first = None,
            Role::User | Role::Tool => first = first.or(Some(position)),
            _ => {}
        }
    }
    first.map(|from| Span { from, to: run.start.messages })
}
