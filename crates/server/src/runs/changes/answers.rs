//! Answers to the approvals and client tools that a suspended run waits for.

use lariat_agent_loop::{Answer, Pending};

use super::Changes;
use crate::Approval;
use crate::approvals::Answerer;
use crate::conversation::Chat;
use crate::problem::Problem;
use crate::runs::Feed;
use crate::runs::journals::existing;

pub(crate) struct Answers {
    pub(crate) precondition: Precondition,
    /// Each pending call's id, and its answer.
    pub(crate) answers: Vec<(String, Answer)>,
    pub(crate) from: Answerer,
}

/// What must match for an answer to apply, so that it applies to the request that its sender saw.
/// The call's id is not enough: a conversation can be deleted and begun again, and many backends
/// then give a different call the same id.
pub(crate) enum Precondition {
    /// The pending call belongs to the run with this id.
    Run(String),
    /// The pending call has this digest in a list of approvals.
    Digest(String),
    /// The pending call equals this one.
    Request(Box<Pending>),
    /// Only the id must match. This is allowed for the conversation's owner.
    Id,
}

/// The result of applying answers.
pub(crate) struct Answered {
    /// The feed of the resumed run, or `None` while other calls are still pending.
    pub(crate) feed: Option<Feed>,
    /// How many steps the run had when it was answered.
    pub(crate) steps: usize,
}

impl Changes {
    /// Stores the answers that match a pending call, and ignores the others. The run resumes once
    /// no call is pending.
    pub(crate) async fn answer(&self, chat: &Chat, answers: &Answers) -> Result<Answered, Problem> {
        self.apply(chat, || self.try_answer(chat, answers)).await
    }

    async fn try_answer(&self, chat: &Chat, given: &Answers) -> Result<Answered, Problem> {
        let mut journal = existing(self.journals.recent(chat).await?)?;
        let run = journal.runs().last().ok_or_else(nothing_waits)?;
        let (run_id, steps) = (run.id().to_owned(), run.steps().len());

        let mut is_any_answered = false;
        for request in journal.pending() {
            let fits =
                |(id, answer): &&(String, Answer)| *id == request.id && request.accepts(answer);
            let Some((id, answer)) = given.answers.iter().find(fits) else {
                continue;
            };
            let is_met = match &given.precondition {
                Precondition::Run(seen) => *seen == run_id,
                Precondition::Digest(seen) => {
                    self.feeds.presenter.approval(&request)["digest"] == *seen
                }
                Precondition::Request(seen) => **seen == request,
                Precondition::Id => true,
            };
            if !is_met {
                return Err(nothing_waits());
            }
            given.from.check(Approval::new(chat, request)).await?;
            journal.answer(id, answer.clone())?;
            is_any_answered = true;
        }
        if !is_any_answered {
            return Err(nothing_waits());
        }
        // A running run takes no answers, so it stays suspended until it has them all.
        if !journal.pending().is_empty() {
            journal.save().await?;
            return Ok(Answered { feed: None, steps });
        }
        Ok(Answered { feed: Some(self.resume(chat, journal).await?), steps })
    }
}

fn nothing_waits() -> Problem {
    Problem::conflict(
        "no call is waiting for this answer: it was answered already, replaced or never asked; reload the conversation",
    )
}
