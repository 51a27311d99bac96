//! What a backend reads from the environment, the settings and its transport.

use std::sync::Arc;

use reqwest::Url;

use crate::transport::{Shared, Timeouts};
use crate::{Service, Settings, Transport};

/// The same pool and settings, for routes whose failures or default timeouts differ.
pub fn with_service(transport: &Transport, service: Service) -> Transport {
    let mut shared = Shared::clone(&transport.0);
    shared.timeouts = Timeouts::new(&service, &shared.settings);
    shared.service = service;
    Transport(Arc::new(shared))
}

/// The header of this name that goes with every request.
pub fn standing_header<'a>(transport: &'a Transport, name: &str) -> Option<&'a str> {
    transport.0.headers.get(name)?.to_str().ok()
}

/// What a backend reads from the user's settings.
pub trait SettingsExt {
    /// The base URL that was set, for a backend that accepts several spellings of it.
    fn configured_base_url(&self) -> Option<&str>;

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
}

/// The first of these environment variables that is set and not blank, trimmed.
pub fn env_var(names: &[&str]) -> Option<String> {
    names
        .iter()
        .filter_map(|name| std::env::var(name).ok())
        .map(|value| value.trim().to_owned())
        .find(|value| !value.is_empty())
}
