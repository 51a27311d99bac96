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
        // Configs copied from a curl example carry the protocol's own.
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
    // `/mcp` often leads to `/mcp/`. Another origin must not see the headers.
    let origin = url.origin();
    let redirects = redirect::Policy::custom(move |hop| {
        let keeps_body = matches!(hop.status().as_u16(), 307 | 308);
        let safe = keeps_body && hop.url().origin() == origin && hop.previous().len() < 5;
        if safe { hop.follow() } else { hop.stop() }
    });
    let builder = client_builder(&Settings::new(), url).map_err(|error| error.to_string())?;
    // If a reused socket breaks, nobody can tell whether the call got through.
    let builder = builder.redirect(redirects).pool_max_idle_per_host(0);
    let built = tokio::task::spawn_blocking(|| finish_client(builder)).await;
    built.map_err(|cause| cause.to_string())?.map_err(|error| error.to_string())
}

/// The body up to about `limit`, and whether that is all of it.
pub(crate) async fn read(mut response: Response, limit: usize) -> Result<(String, bool), String> {
    let mut body = Vec::new();
    while body.len() <= limit
        && let Some(chunk) = response.chunk().await.map_err(describe)?
    {
        body.extend_from_slice(&chunk);
    }
    Ok((String::from_utf8_lossy(&body).into_owned(), body.len() <= limit))
}

/// Leaves the URL out, because it may hold a key.
pub(crate) fn describe(cause: reqwest::Error) -> String {
    ToolError::from(cause.without_url()).to_string()
}
