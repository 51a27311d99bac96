//! What a backend reads from the settings and its transport.

use std::sync::Arc;

use lariat_provider_core::Error;
use reqwest::Url;

use crate::settings::Credential;
use crate::transport::{Shared, Timeouts};
use crate::{Service, Settings, Transport, client};

/// A transport with the same pool and settings but another `service`, for routes whose error format
/// or default timeouts differ.
pub fn with_service(transport: &Transport, service: Service) -> Transport {
    let mut shared = Shared::clone(&transport.0);
    shared.timeouts = Timeouts::new(&service, &shared.settings);
    shared.service = service;
    Transport(Arc::new(shared))
}

/// The header of this name that goes with every request.
pub fn default_header<'a>(transport: &'a Transport, name: &str) -> Option<&'a str> {
    transport.0.headers.get(name)?.to_str().ok()
}

/// What a backend reads from the user's settings.
pub trait SettingsExt {
    /// The base URL that was set, for a backend that accepts several spellings of it.
    fn configured_base_url(&self) -> Option<&str>;

    /// Whether a key, a token source or a signer was set.
    fn has_credential(&self) -> bool;

    /// Whether the credential is a key.
    fn has_api_key(&self) -> bool;

    /// Whether requests go to the host of `default_url`, and not to a proxy or a local server.
    fn uses_host_of(&self, default_url: &str) -> bool {
        let host = |url: &str| Some(Url::parse(url.trim()).ok()?.host_str()?.to_owned());
        self.configured_base_url().is_none_or(|url| host(url) == host(default_url))
    }
}

impl SettingsExt for Settings {
    fn configured_base_url(&self) -> Option<&str> {
        self.base_url.as_deref()
    }

    fn has_credential(&self) -> bool {
        self.credential.is_some()
    }

    fn has_api_key(&self) -> bool {
        matches!(self.credential, Some(Credential::Key(_)))
    }
}

/// Builds the client for `url` now, so that every transport made from these settings shares its
/// connection pool. The client also suits any other address with the same scheme that is, or is
/// not, on loopback.
pub fn with_shared_client(
    mut settings: Settings,
    name: &str,
    url: &str,
) -> Result<Settings, Error> {
    settings.client = Some(client::build(&settings, &client::base_url(name, url)?)?);
    Ok(settings)
}

/// `base_url` with `path` added before its query, in place of the first of `endings` that it has.
pub fn join_url(base_url: &str, endings: &[&str], path: &str) -> String {
    let base_url = base_url.trim();
    let (address, query) = base_url.split_at(base_url.find('?').unwrap_or(base_url.len()));
    let address = address.trim_end_matches('/');
    let root = endings.iter().find_map(|ending| address.strip_suffix(ending)).unwrap_or(address);
    format!("{root}{path}{query}")
}
