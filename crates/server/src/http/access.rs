//! Access control: the `Host` and `Origin` checks, CORS, the token and the caller hook.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{self, HeaderMap, HeaderValue};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures::future::BoxFuture;
use subtle::ConstantTimeEq;

use crate::caller::{Caller, MAX_CALLER};
use crate::problem::Problem;

pub(crate) type Hook = Arc<dyn Fn(Parts) -> BoxFuture<'static, Option<String>> + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Access {
    pub(crate) token: Option<String>,
    pub(crate) hook: Option<Hook>,
    pub(crate) hosts: Vec<String>,
    pub(crate) origins: Vec<String>,
    /// Whether the server is known to listen on loopback only.
    pub(crate) on_loopback: bool,
}

impl Access {
    pub(crate) fn authenticates(&self) -> bool {
        self.token.is_some() || self.hook.is_some()
    }

    /// Guards against cross-site requests and DNS rebinding, by which any web page could reach a
    /// server on loopback. Returns the request's origin if it is an allowed one that needs CORS
    /// headers.
    fn check_site(&self, request: &Request) -> Result<Option<HeaderValue>, Problem> {
        let refuse = |message: &str| Err(Problem::new(StatusCode::FORBIDDEN, message));
        let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
        if !self.authenticates() && peer.is_some_and(|peer| !is_loopback(peer.ip())) {
            return refuse("this server takes only local requests; give it a token");
        }
        let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
        let host = host.or(request.uri().authority().map(Authority::as_str)).unwrap_or_default();
        if (self.on_loopback || !self.authenticates()) && !self.is_allowed_host(host) {
            return refuse(
                "the Host header is not this machine's; use localhost, or allow that host",
            );
        }
        let Some(origin) = request.headers().get(header::ORIGIN) else {
            return Ok(None);
        };
        let text = origin.to_str().unwrap_or_default();
        if self.origins.iter().any(|allowed| allowed.eq_ignore_ascii_case(text)) {
            return Ok(Some(origin.clone()));
        }
        match text.split_once("://") {
            Some((_, site)) if site.eq_ignore_ascii_case(host) => Ok(None),
            _ => refuse("the Origin header is another site's; allow that origin on the server"),
        }
    }

    fn is_allowed_host(&self, host: &str) -> bool {
        let Ok(host) = host.parse::<Authority>() else {
            return false;
        };
        let name = host.host();
        name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse().is_ok_and(is_loopback)
            || self.hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name))
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        let Some(token) = &self.token else {
            return true;
        };
        let given = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        given.and_then(|value| value.split_once(' ')).is_some_and(|(scheme, given)| {
            scheme.eq_ignore_ascii_case("bearer")
                && bool::from(given.trim().as_bytes().ct_eq(token.as_bytes()))
        })
    }
}

pub(crate) fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// Middleware that refuses foreign hosts and origins, and adds CORS headers for allowed origins.
pub(super) async fn check_origin(
    State(access): State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Response {
    let checked = access.check_site(&request);
    let origin = checked.as_ref().ok().cloned().flatten();
    let mut response = match checked {
        Err(problem) => problem.into_response(),
        Ok(Some(_)) if request.method() == Method::OPTIONS => preflight(request.headers()),
        Ok(_) => next.run(request).await,
    };
    let (headers, text) = (response.headers_mut(), HeaderValue::from_static);
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, text("nosniff"));
    headers.entry(header::CACHE_CONTROL).or_insert(text("no-store"));
    if let Some(origin) = origin {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(header::ACCESS_CONTROL_ALLOW_CREDENTIALS, text("true"));
        headers.append(header::VARY, text("origin"));
    }
    response
}

fn preflight(asked: &HeaderMap) -> Response {
    let methods = [(header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE")];
    let headers = asked.get(header::ACCESS_CONTROL_REQUEST_HEADERS);
    let headers = headers.map(|names| [(header::ACCESS_CONTROL_ALLOW_HEADERS, names.clone())]);
    (StatusCode::NO_CONTENT, methods, headers, ()).into_response()
}

/// Middleware that checks the token and adds the [`Caller`] to the request's extensions.
pub(super) async fn authenticate(
    State(access): State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Response {
    let (mut parts, body) = request.into_parts();
    if !access.has_token(&parts.headers) {
        let message = "send this server's token, as `Authorization: Bearer TOKEN`";
        let problem = Problem::new(StatusCode::UNAUTHORIZED, message);
        return ([(header::WWW_AUTHENTICATE, "Bearer")], problem).into_response();
    }
    let name = match &access.hook {
        None => String::new(),
        Some(hook) => match hook(parts.clone()).await {
            Some(name) if (1..=MAX_CALLER).contains(&name.len()) => name,
            Some(_) => {
                let message = format!("a caller's name must have 1 to {MAX_CALLER} bytes");
                return Problem::new(StatusCode::UNAUTHORIZED, message).into_response();
            }
            None => return Problem::new(StatusCode::UNAUTHORIZED, "sign in first").into_response(),
        },
    };
    parts.extensions.insert(Caller(name));
    next.run(Request::from_parts(parts, body)).await
}
