use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, Path, Query, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{from_fn_with_state, map_response_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tracing::Instrument;

use super::access::{self, Caller};
use super::request::{self, Post};
use super::{approvals, paging};
use crate::Server;
use crate::approvals::{Answerer, Permissions};
use crate::problem::{self, Problem};
use crate::runs::{
    Answers, Chat, ConversationCursor, Feed, MessageCursor, Paging, Reader, Replica, Seen,
};
use crate::ui::item::with;
use crate::ui::view::{Held, View};

/// A client sends this header to say that it knows the chunk `reset-step`.
const RESET_STEP: &str = "x-lariat-reset-step";

#[derive(Clone)]
pub(super) struct App {
    pub(super) replica: Arc<Replica>,
    pub(super) permissions: Permissions,
    pub(super) max_body_size: usize,
}

pub(crate) type Reply<T = Json<Value>> = Result<T, Problem>;

pub(crate) fn router<S>(server: Server) -> Router<S> {
    let Server { replica, access, permissions, max_body_size } = server;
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
        .route_layer(from_fn_with_state(access.clone(), access::callers))
        .route("/api/health", get(health))
        .route_layer(map_response_with_state(replica.settings.presenter.clone(), problem::redact))
        .route_layer(from_fn_with_state(access, access::sites))
        .with_state(App { replica, permissions, max_body_size })
}

/// By name, since the application may mount the routes under parameters of its own.
#[derive(Deserialize)]
pub(super) struct Names {
    id: String,
    #[serde(default)]
    pub(super) approval: String,
}

impl FromRequestParts<App> for Chat {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Response> {
        let found = <(Extension<Caller>, Path<Names>)>::from_request_parts(parts, app).await?;
        let (Extension(Caller(caller)), Path(names)) = found;
        let id = request::id("a conversation's id", names.id).map_err(Problem::into_response)?;
        Ok(Self { caller, id })
    }
}

/// Finishes a change even if the client hangs up in the middle of it.
pub(crate) async fn detached<T: Send + 'static>(
    change: impl Future<Output = Reply<T>> + Send + 'static,
) -> Reply<T> {
    let failed = |_| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "the request was interrupted");
    tokio::spawn(change.in_current_span()).await.map_err(failed)?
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
        let (feed, held) = match post {
            Post::Question(question) => {
                (replica.changes.ask(&chat, &question).await?, Held::default())
            }
            Post::Answers { run_id, answers, calls } => {
                let from = Answerer::Caller(caller, permissions);
                let answers = Answers { seen: Seen::Run(run_id.clone()), answers, from };
                let answered = replica.changes.answer(&chat, &answers).await?;
                let Some(feed) = answered.feed else {
                    return Ok(events(still_waiting(&run_id)));
                };
                (feed, Held { steps: answered.steps, calls })
            }
        };
        Ok(follow(&replica, chat, feed, held, can_reset))
    })
    .await
}

fn still_waiting(run_id: &str) -> Body {
    let mut view = View::new(run_id, Held::default(), false);
    view.end_with(&json!({"type": "finish", "finishReason": "tool-calls"}));
    std::iter::from_fn(|| view.next_frame()).flatten().collect::<Vec<u8>>().into()
}

async fn stream(State(app): State<App>, chat: Chat, headers: HeaderMap) -> Reply<Response> {
    Ok(match app.replica.feeds.find(&chat, None).await? {
        Some(feed) => follow(&app.replica, chat, feed, Held::default(), can_reset(&headers)),
        None => StatusCode::NO_CONTENT.into_response(),
    })
}

async fn retry(State(app): State<App>, chat: Chat, headers: HeaderMap) -> Reply<Response> {
    detached(async move {
        let feed = app.replica.changes.retry(&chat).await?;
        Ok(follow(&app.replica, chat, feed, Held::default(), can_reset(&headers)))
    })
    .await
}

fn follow(replica: &Replica, chat: Chat, feed: Feed, held: Held, can_reset: bool) -> Response {
    let view = View::new(&feed.run_id, held, can_reset);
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
