//! Approvals as the application sees them, and its rules for who may answer which.

use std::sync::Arc;

use axum::http::StatusCode;
use futures::future::BoxFuture;
use lariat_agent_loop::Pending;

use crate::Caller;
use crate::conversation::Chat;
use crate::problem::Problem;

/// The journal's key and the id of a page's last approval.
pub(crate) type ApprovalCursor = (String, String);

/// A call that waits for approval in one of the server's conversations.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Approval {
    /// Whose conversation it is.
    pub owner: Caller,
    /// The conversation's id.
    pub chat_id: String,
    /// The call. It may be a sub-agent's.
    pub request: Pending,
}

impl Approval {
    pub(crate) fn new(chat: &Chat, request: Pending) -> Self {
        Self { owner: Caller::new(&chat.caller), chat_id: chat.id.clone(), request }
    }

    pub(crate) fn cursor(&self) -> ApprovalCursor {
        let chat = Chat { caller: self.owner.name().to_owned(), id: self.chat_id.clone() };
        (chat.key(), self.request.id.clone())
    }
}

type Verdict = BoxFuture<'static, bool>;

#[derive(Clone, Default)]
pub(crate) struct Permissions {
    pub(crate) staff: Option<Arc<dyn Fn(Caller) -> Verdict + Send + Sync>>,
    pub(crate) may_answer: Option<Arc<dyn Fn(Caller, Approval) -> Verdict + Send + Sync>>,
}

impl Permissions {
    /// Refuses a caller who may not reach the approvals of others.
    pub(crate) async fn check_staff(&self, caller: &Caller) -> Result<(), Problem> {
        match &self.staff {
            Some(is_staff) if is_staff(caller.clone()).await => Ok(()),
            _ => Err(forbidden("only staff can reach the approvals of other callers")),
        }
    }

    /// Asks the application's `may_answer` hook. Call this only for the conversation's owner or for
    /// staff, because it allows everything when there is no hook.
    pub(crate) async fn may_answer(&self, caller: &Caller, approval: Approval) -> bool {
        match &self.may_answer {
            Some(may_answer) => may_answer(caller.clone(), approval).await,
            None => true,
        }
    }
}

/// Who gives an answer.
pub(crate) enum Answerer {
    /// The application's own code, which may answer anything.
    Application,
    Caller(Caller, Permissions),
}

impl Answerer {
    pub(crate) async fn check(&self, call: Approval) -> Result<(), Problem> {
        let Self::Caller(caller, permissions) = self else {
            return Ok(());
        };
        let is_allowed = match call.request.approval {
            Some(_) => permissions.may_answer(caller, call).await,
            // Only the owner may give a client tool's result, since it runs in their browser.
            None => *caller == call.owner,
        };
        match is_allowed {
            true => Ok(()),
            false => Err(forbidden("you may not answer this approval; it waits for someone else")),
        }
    }
}

fn forbidden(message: &str) -> Problem {
    Problem::new(StatusCode::FORBIDDEN, message)
}
