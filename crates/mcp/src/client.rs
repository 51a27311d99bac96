//! The HTTP client and headers for one server.

use std::collections::HashMap;

use lariat_provider_http::Settings;
use lariat_provider_http::adapter::{client_builder, finish_client};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Client, Response, Url, redirect};

use crate::{ServerConfig, ToolError};

pub(crate) type Headers = HashMap<HeaderName, HeaderValue>;

pub(crate) fn parse_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| {
        "its `url` is not valid; write it as http://HOST:PORT/PATH or https://…".into()
    })
}

pub(crate) fn headers(config: &ServerConfig) -> Result<Headers, String> {
    let mut headers = Headers::new();
    for (name, value) in &config.headers {
        let key = HeaderName::try_from(name.trim())
            .map_err(|_| "a name in its `headers` is not valid; give it apart from its value")?;
        let mut value = HeaderValue::try_from(value)
            .map_err(|_| format!("its header '{key}' holds a line break or a control character"))?;
        value.set_sensitive(true);
        // Configs copied from a curl example often set these two headers. The transport sets them
        // itself, so the copies are ignored.
        if key != ACCEPT && key != CONTENT_TYPE {
            headers.insert(key, value);
        }
    }
    Ok(headers)
}

/// A client whose requests never leave the origin of `url`.
pub(crate) async fn client(url: &Url) -> Result<Client, String> {
    if !cfg!(feature = "tls") && url.scheme() == "https" {
        return Err("this build has no TLS; turn on the `tls` feature of lariat-mcp".to_owned());
    }
    // Follow redirects such as `/mcp` to `/mcp/`, but never to another origin, which must not see
    // the credentials in the headers.
    let origin = url.origin();
    let redirects = redirect::Policy::custom(move |hop| {
        let keeps_body = matches!(hop.status().as_u16(), 307 | 308);
        let safe = keeps_body && hop.url().origin() == origin && hop.previous().len() < 5;
        if safe { hop.follow() } else { hop.stop() }
    });
    let builder = client_builder(&Settings::new(), url).map_err(|error| error.to_string())?;
    // Use a new socket for each request. If a pooled socket broke, we could not tell whether the
    // call had reached the server.
    let builder = builder.redirect(redirects).pool_max_idle_per_host(0);
    let built = tokio::task::spawn_blocking(|| finish_client(builder)).await;
    built.map_err(|cause| cause.to_string())?.map_err(|error| error.to_string())
}

/// The body of a response, as text.
#[derive(Default)]
pub(crate) struct Body {
    pub(crate) text: String,
    /// Whether the body is over the size limit, in which case `text` may be only its start.
    pub(crate) is_over_limit: bool,
}

/// Reads the body, and stops at the first chunk that takes it over `limit` bytes.
pub(crate) async fn read(mut response: Response, limit: usize) -> Result<Body, String> {
    let mut body = Vec::new();
    while body.len() <= limit
        && let Some(chunk) = response.chunk().await.map_err(describe)?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(Body {
        text: String::from_utf8_lossy(&body).into_owned(),
        is_over_limit: body.len() > limit,
    })
}

/// Describes an HTTP error without its URL, which may hold a key.
pub(crate) fn describe(cause: reqwest::Error) -> String {
    ToolError::from(cause.without_url()).to_string()
}
