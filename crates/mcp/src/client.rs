//! The HTTP client and headers for one server.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Client, ClientBuilder, Url, redirect};

use crate::ServerConfig;
use crate::http::describe;

pub(crate) type Headers = HashMap<HeaderName, HeaderValue>;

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

pub(crate) fn client(url: &Url) -> Result<Client, String> {
    if !cfg!(feature = "tls") && url.scheme() == "https" {
        return Err("this build has no TLS; turn on the `tls` feature of lariat-mcp".to_owned());
    }
    let built = builder(url).build();
    // A bare container has no certificates to load. Plain HTTP needs them only for an HTTPS proxy.
    #[cfg(feature = "tls")]
    if built.is_err() && url.scheme() == "http" {
        return builder(url).tls_certs_only([]).build().map_err(describe);
    }
    built.map_err(describe)
}

fn builder(url: &Url) -> ClientBuilder {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let loopback = host.rsplit('.').next() == Some("localhost")
        || host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback());
    // `/mcp` often leads to `/mcp/`. Another origin must not see the headers.
    let origin = url.origin();
    let redirects = redirect::Policy::custom(move |hop| {
        let keeps_body = matches!(hop.status().as_u16(), 307 | 308);
        let safe = keeps_body && hop.url().origin() == origin && hop.previous().len() < 5;
        if safe { hop.follow() } else { hop.stop() }
    });
    let mut builder = Client::builder()
        .redirect(redirects)
        .retry(reqwest::retry::never())
        .connect_timeout(Duration::from_secs(10))
        // If a reused socket breaks, nobody can tell whether the call got through.
        .pool_max_idle_per_host(0);
    if loopback {
        builder = builder.no_proxy();
    }
    #[cfg(feature = "tls")]
    if loopback && url.scheme() == "http" {
        // With no proxy either, loading certificates is wasted work.
        builder = builder.tls_certs_only([]);
    }
    builder
}
