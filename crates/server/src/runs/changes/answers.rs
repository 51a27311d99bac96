//! Answers to the approvals and client tools that a suspended run waits for.

use lariat_agent_loop::{Answer, Pending};

use super::Changes;
use crate::Approval;
use crate::approvals::Answerer;
use crate::problem::Problem;
use crate::runs::journals::existing;
use crate::runs::{Chat, Feed};

pub(crate) struct Answers {
    pub(crate) seen: Seen,
    /// Each pending call's id, and its answer.
    pub(crate) answers: Vec<(String, Answer)>,
    pub(crate) from: Answerer,
}

/// What the sender of an answer has seen. An id does not tell, because a conversation can be
/// deleted and begun again, and many backends then give another call the same id.
pub(crate) enum Seen {
    /// The message of this run.
    Run(String),
    /// The entry with this digest in a list of approvals.
    Digest(String),
    Request(Box<Pending>),
    /// Only the id, which is enough from the conversation's owner.
    Id,
}

/// What came of some answers.
pub(crate) struct Answered {
    /// `None` while other calls still wait.
    pub(crate) feed: Option<Feed>,
    /// The steps that the run had by then.
    pub(crate) steps: usize,
}

impl Changes {
    /// Takes those of the answers that a call waits for. The run goes on when none waits any more.
    pub(crate) async fn answer(&self, chat: &Chat, answers: &Answers) -> Result<Answered, Problem> {
        self.apply(chat, || self.try_answer(chat, answers)).await
    }

    async fn try_answer(&self, chat: &Chat, given: &Answers) -> Result<Answered, Problem> {
        let mut journal = existing(self.journals.recent(chat).await?)?;
        let run = journal.runs().last().ok_or_else(nothing_waits)?;
        let (run_id, steps) = (run.id().to_owned(), run.steps().len());

        let mut is_any_taken = false;
        for request in journal.pending() {
            let fits =
                |(id, answer): &&(String, Answer)| *id == request.id && request.accepts(answer);
            let Some((id, answer)) = given.answers.iter().find(fits) else {
                continue;
            };
            let is_seen = match &given.seen {
                Seen::Run(seen) => *seen == run_id,
                Seen::Digest(seen) => self.feeds.presenter.approval(&request)["digest"] == *seen,
                Seen::Request(seen) => **seen == request,
                Seen::Id => true,
            };
            if !is_seen {
                return Err(nothing_waits());
            }
            given.from.check(Approval::new(chat, request)).await?;
            journal.answer(id, answer.clone())?;
            is_any_taken = true;
        }
        if !is_any_taken {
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
