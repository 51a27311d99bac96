//! The router, and the handlers of all the routes but those for approvals.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{from_fn_with_state, map_response_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::{self, Access};
use super::app::{App, Reply, detached};
use super::request::{self, Post};
use super::{approvals, paging};
use crate::Caller;
use crate::approvals::Answerer;
use crate::conversation::Chat;
use crate::problem;
use crate::runs::{
    Answers, ConversationCursor, Feed, MessageCursor, Paging, Precondition, Reader, Replica,
};
use crate::ui::item::with;
use crate::ui::view::{ClientState, View};

/// A client sends this header to say that it knows the chunk `reset-step`.
const RESET_STEP: &str = "x-lariat-reset-step";

pub(crate) fn router<S>(app: App, access: Access) -> Router<S> {
    let access = Arc::new(access);
    Router::new()
        .route("/api/chat", post(send).get(list))
        .route("/api/chat/{id}", get(read).delete(delete))
        .route("/api/chat/{id}/stream", get(stream))
        .route("/api/chat/{id}/stop", post(stop))
        .route("/api/chat/{id}/retry", post(retry))
        .route("/api/chat/{id}/approvals", get(approvals::list_in))
        .route("/api/chat/{id}/approvals/{approval}", post(approvals::answer))
        .route("/api/approvals", get(approvals::list))
        .route("/api/agents", get(agents))
        .route("/api/models", get(models))
        .route_layer(from_fn_with_state(access.clone(), access::authenticate))
        .route("/api/health", get(health))
        .route_layer(map_response_with_state(
            app.replica.settings.presenter.clone(),
            problem::redact,
        ))
        .route_layer(from_fn_with_state(access, access::check_origin))
        .with_state(app)
}

async fn send(
    State(App { replica, permissions, max_body_size }): State<App>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Reply<Response> {
    let can_reset = can_reset(request.headers());
    let body = request::body(request, max_body_size).await?;
    let (id, post) = request::post(&body, replica.settings.agents.offers_choice())?;
    drop(body);
    let chat = Chat { caller: caller.name().to_owned(), id };
    detached(async move {
        let (feed, client) = match post {
            Post::Question(question) => {
                (replica.changes.ask(&chat, &question).await?, ClientState::default())
            }
            Post::Answers { run_id, answers, calls } => {
                let from = Answerer::Caller(caller, permissions);
                let answers =
                    Answers { precondition: Precondition::Run(run_id.clone()), answers, from };
                let answered = replica.changes.answer(&chat, &answers).await?;
                let Some(feed) = answered.feed else {
                    return Ok(events(still_waiting(&run_id)));
                };
                (feed, ClientState { steps: answered.steps, calls })
            }
        };
        Ok(follow(&replica, chat, feed, client, can_reset))
    })
    .await
}

/// The stream for answers that leave other calls pending. It ends at once, as the run stays
/// suspended.
fn still_waiting(run_id: &str) -> Body {
    let mut view = View::new(run_id, ClientState::default(), false);
    view.end_with(&json!({"type": "finish", "finishReason": "tool-calls"}));
    std::iter::from_fn(|| view.next_frame()).flatten().collect::<Vec<u8>>().into()
}

async fn stream(State(app): State<App>, chat: Chat, headers: HeaderMap) -> Reply<Response> {
    Ok(match app.replica.feeds.find(&chat, None).await? {
        Some(feed) => follow(&app.replica, chat, feed, ClientState::default(), can_reset(&headers)),
        None => StatusCode::NO_CONTENT.into_response(),
    })
}

async fn retry(State(app): State<App>, chat: Chat, headers: HeaderMap) -> Reply<Response> {
    detached(async move {
        let feed = app.replica.changes.retry(&chat).await?;
        Ok(follow(&app.replica, chat, feed, ClientState::default(), can_reset(&headers)))
    })
    .await
}

fn follow(
    replica: &Replica,
    chat: Chat,
    feed: Feed,
    client: ClientState,
    can_reset: bool,
) -> Response {
    let view = View::new(&feed.run_id, client, can_reset);
    events(Reader::body(replica.feeds.clone(), chat, feed, view))
}

fn can_reset(headers: &HeaderMap) -> bool {
    let value = headers.get(RESET_STEP).and_then(|value| value.to_str().ok());
    value.is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
}

fn events(body: Body) -> Response {
    let headers = [
        ("content-type", "text/event-stream"),
        ("cache-control", "no-cache"),
        ("connection", "keep-alive"),
        ("x-accel-buffering", "no"),
        ("x-vercel-ai-ui-message-stream", "v1"),
    ];
    (headers, body).into_response()
}

async fn list(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    paging: Paging<ConversationCursor>,
) -> Reply {
    let page = app.replica.lists.conversations(caller.name(), &paging).await?;
    let conversations = page.items.into_iter().map(|(id, row)| {
        let (title, status) = (row.summary.title.unwrap_or_default(), row.summary.status.as_str());
        json!({"id": id, "updatedAt": row.updated_ms, "title": title, "status": status})
    });
    let body = json!({"conversations": conversations.collect::<Vec<_>>()});
    Ok(Json(with(body, "nextCursor", page.next.map(paging::encode))))
}

async fn read(
    State(app): State<App>,
    chat: Chat,
    paging: Paging<MessageCursor>,
) -> Reply<impl IntoResponse> {
    let (status, page) = app.replica.lists.messages(&chat, &paging).await?;
    // The messages are JSON text already, and can be large, so they are not parsed again.
    let (id, status, messages) = (json!(chat.id), status.as_str(), page.items.join(","));
    let next = page.next.map(|next| format!(r#","nextCursor":"{}""#, paging::encode(next)));
    let next = next.unwrap_or_default();
    let body = format!(r#"{{"id":{id},"status":"{status}","messages":[{messages}]{next}}}"#);
    Ok(([(header::CONTENT_TYPE, "application/json")], body))
}

async fn delete(State(app): State<App>, chat: Chat) -> Reply<StatusCode> {
    detached(async move { app.replica.changes.delete(&chat).await }).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn stop(State(app): State<App>, chat: Chat) -> Reply {
    let stopped = detached(async move { app.replica.changes.stop(&chat).await }).await?;
    Ok(Json(json!({"stopped": stopped})))
}

async fn agents(State(app): State<App>) -> Json<Value> {
    Json(app.replica.settings.agents.list())
}

#[derive(Deserialize)]
struct ModelsOf {
    provider: Option<String>,
}

async fn models(State(app): State<App>, Query(of): Query<ModelsOf>) -> Reply {
    Ok(Json(app.replica.settings.agents.models(of.provider.as_deref()).await?))
}

async fn health(State(app): State<App>) -> Reply {
    app.replica.check_health().await?;
    Ok(Json(json!({"status": "ok"})))
}
