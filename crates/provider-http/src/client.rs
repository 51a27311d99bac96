//! Turns settings into a URL, headers and a reqwest client.

use std::net::IpAddr;
use std::time::Duration;

use lariat_provider_core::{Error, ErrorKind};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, ClientBuilder, NoProxy, Proxy, Url, redirect};
use secrecy::ExposeSecret;

use crate::Settings;
use crate::failure::root_cause;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidRequest, message)
}

pub(crate) fn base_url(name: &str, text: &str) -> Result<Url, Error> {
    // The text is not quoted: it may hold a password.
    let wrong = |why: &str| {
        invalid(format!(
            "the base URL for {name} is not valid ({why}); write it as http://HOST:PORT or https://HOST"
        ))
    };
    let url = Url::parse(text.trim()).map_err(|cause| wrong(&cause.to_string()))?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        _ => Err(wrong("it does not start with http:// or https://")),
    }
}

pub(crate) fn build(settings: &Settings, base: &Url) -> Result<Client, Error> {
    if let Some(client) = &settings.client {
        return Ok(client.clone());
    }
    finish_client(client_builder(settings, base)?)
}

/// Starts a client for requests to `base`. It follows no redirect, retries nothing, and reaches
/// loopback without a proxy. Every HTTP client of this workspace starts here.
pub fn client_builder(settings: &Settings, base: &Url) -> Result<ClientBuilder, Error> {
    let mut builder = Client::builder()
        .user_agent(concat!("lariat/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(settings.connect_timeout.unwrap_or(CONNECT_TIMEOUT));
    let proxy = settings.proxy.as_ref().map(|url| proxy(url.expose_secret())).transpose()?;
    if is_loopback(base) {
        builder = builder.no_proxy();
    } else if let Some(proxy) = proxy {
        builder = builder.proxy(proxy.no_proxy(NoProxy::from_env()));
    }
    with_tls(builder, settings, base)
}

/// Builds the client. For HTTPS this blocks while it reads the system's certificates.
pub fn finish_client(builder: ClientBuilder) -> Result<Client, Error> {
    builder.build().map_err(|cause| {
        invalid(format!("the HTTP client could not be set up: {}", root_cause(cause)))
    })
}

/// Parses a proxy URL. The scheme is checked here because reqwest accepts any, and then either
/// bypasses the proxy or fails at the first request.
fn proxy(url: &str) -> Result<Proxy, Error> {
    // Only a scheme is quoted: the rest may hold a password.
    let scheme = url.trim().split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    let why = match scheme.as_deref() {
        None | Some("http" | "https") => match Proxy::all(url.trim()) {
            Ok(proxy) => return Ok(proxy),
            Err(cause) => root_cause(cause),
        },
        Some(scheme) if scheme.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
            format!("the scheme '{scheme}' is not supported")
        }
        Some(_) => "its scheme is not supported".to_owned(),
    };
    Err(invalid(format!(
        "the proxy URL is not valid ({why}); write it as http://HOST:PORT or https://HOST:PORT"
    )))
}

/// Whether a plain http request may go through a proxy that speaks TLS.
#[cfg(feature = "tls")]
fn has_tls_proxy(settings: &Settings) -> bool {
    let is_tls = |url: &str| url.trim().to_ascii_lowercase().starts_with("https://");
    match &settings.proxy {
        Some(url) => is_tls(url.expose_secret()),
        None => ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"]
            .iter()
            .any(|name| std::env::var(name).is_ok_and(|url| is_tls(&url))),
    }
}

#[cfg(feature = "tls")]
fn with_tls(
    builder: ClientBuilder,
    settings: &Settings,
    base: &Url,
) -> Result<ClientBuilder, Error> {
    let mut roots = Vec::new();
    for pem in &settings.root_certificates {
        let found = reqwest::Certificate::from_pem_bundle(pem).unwrap_or_default();
        if found.is_empty() {
            return Err(invalid(
                "the extra root certificates hold no valid PEM certificate".into(),
            ));
        }
        roots.extend(found);
    }
    // Plain http needs no certificates, and a bare container may have none to load.
    Ok(match base.scheme() == "http" && (is_loopback(base) || !has_tls_proxy(settings)) {
        true => builder.tls_certs_only(roots),
        false => builder.tls_certs_merge(roots),
    })
}

#[cfg(not(feature = "tls"))]
fn with_tls(
    builder: ClientBuilder,
    settings: &Settings,
    base: &Url,
) -> Result<ClientBuilder, Error> {
    if base.scheme() == "https" || !settings.root_certificates.is_empty() {
        let message =
            "this build has no TLS; turn on the backend's `tls` feature, or use an http:// URL";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    Ok(builder)
}

/// Whether the URL names this machine.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost"
        || host.ends_with(".localhost")
        || address.is_ok_and(|ip| ip.to_canonical().is_loopback())
}

/// Sets a header, replacing any of the same name. The value is never quoted in the error.
pub(crate) fn set_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), Error> {
    let key = HeaderName::try_from(name).map_err(|_| {
        // A whole `Name: value` line given as the name would put the value in the error.
        let start = name.split([':', ' ', '=']).next().unwrap_or_default();
        invalid(format!(
            "the header name that starts {start:?} is not valid; give the name apart from its value, with no spaces"
        ))
    })?;
    let mut value = HeaderValue::try_from(value).map_err(|_| {
        invalid(format!(
            "the value for the header '{name}' holds a line break or a character that is not plain ASCII; remove it"
        ))
    })?;
    value.set_sensitive(names_a_secret(name));
    headers.insert(key, value);
    Ok(())
}

/// Whether a header or query parameter of this name holds a secret.
pub(crate) fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["auth", "key", "token", "secret", "cookie"].iter().any(|word| name.contains(word))
}
