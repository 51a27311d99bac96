//! The routes that list and answer approvals, which staff may use across callers.

use axum::extract::{Path, Query, Request, State};
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::json;

use super::app::{App, PathParams, Reply, detached};
use super::{paging, request};
use crate::approvals::{Answerer, ApprovalCursor};
use crate::conversation::Chat;
use crate::problem::Problem;
use crate::runs::{Answers, Page, Paging, Precondition};
use crate::ui::item::with;
use crate::{Approval, Caller};

/// Whose approvals a request means. By default they are its own caller's.
#[derive(Deserialize)]
pub(super) struct OwnerQuery {
    caller: Option<String>,
    scope: Option<Scope>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Scope {
    All,
}

impl OwnerQuery {
    async fn owner(self, app: &App, caller: &Caller) -> Result<String, Problem> {
        let owner = self.caller.unwrap_or_else(|| caller.name().to_owned());
        if owner != caller.name() {
            app.permissions.check_staff(caller).await?;
        }
        Ok(owner)
    }
}

pub(super) async fn list(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Query(query): Query<OwnerQuery>,
    paging: Paging<ApprovalCursor>,
) -> Reply {
    let owner = match query {
        OwnerQuery { scope: Some(Scope::All), caller: None } => {
            app.permissions.check_staff(&caller).await?;
            None
        }
        one => Some(one.owner(&app, &caller).await?),
    };
    let page = app.replica.lists.approvals(owner.as_deref(), &paging).await?;
    render(&app, &caller, page).await
}

pub(super) async fn list_in(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    mut chat: Chat,
    Query(query): Query<OwnerQuery>,
    paging: Paging<ApprovalCursor>,
) -> Reply {
    chat.caller = query.owner(&app, &caller).await?;
    render(&app, &caller, app.replica.lists.approvals_in(&chat, &paging).await?).await
}

async fn render(app: &App, caller: &Caller, page: Page<Approval, ApprovalCursor>) -> Reply {
    let mut approvals = Vec::new();
    for approval in page.items {
        let mut entry = app.replica.settings.presenter.approval(&approval.request);
        entry["chatId"] = approval.chat_id.as_str().into();
        entry["caller"] = approval.owner.name().into();
        entry["mayAnswer"] = app.permissions.may_answer(caller, approval).await.into();
        approvals.push(entry);
    }
    Ok(Json(with(json!({"approvals": approvals}), "nextCursor", page.next.map(paging::encode))))
}

pub(super) async fn answer(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    mut chat: Chat,
    Path(params): Path<PathParams>,
    Query(query): Query<OwnerQuery>,
    request: Request,
) -> Reply {
    chat.caller = query.owner(&app, &caller).await?;
    let (answer, digest) = request::approval(&request::body(request, app.max_body_size).await?)?;
    let precondition = match digest {
        Some(digest) => Precondition::Digest(digest),
        None if chat.caller == caller.name() => Precondition::Id,
        None => {
            return Err(Problem::bad_request(
                "an answer to another caller's approval needs the `digest` that the list gave",
            ));
        }
    };
    let from = Answerer::Caller(caller, app.permissions);
    let answers = Answers { precondition, answers: vec![(params.approval, answer)], from };
    let answered = detached(async move { app.replica.changes.answer(&chat, &answers).await });
    let status = if answered.await?.feed.is_some() { "running" } else { "suspended" };
    Ok(Json(json!({"status": status})))
}
