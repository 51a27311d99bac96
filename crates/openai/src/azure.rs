//! Azure's addresses. Its portal shows a resource's endpoint, and the API is somewhere under that.

use lariat_provider_http::Settings;
use lariat_provider_http::adapter::SettingsExt;
use lariat_provider_http::backend::env_var;

pub(crate) const AUTH_ADVICE: &str = "set AZURE_OPENAI_API_KEY to the resource's key, or use an Entra ID identity that has a role on it, which needs the cargo feature `azure-auth`";

pub(crate) fn complete_from_env(mut settings: Settings) -> Settings {
    if let Some(token) = env_var(&["AZURE_OPENAI_AD_TOKEN"]) {
        settings = settings.token_source(move || std::future::ready(Ok(token.clone())));
    }
    let by_name =
        || Some(format!("https://{}.openai.azure.com", env_var(&["AZURE_RESOURCE_NAME"])?));
    let Some(url) = settings.configured_base_url().map(str::to_owned).or_else(by_name) else {
        return settings;
    };
    let has_version = url.contains('?') || url.trim_end_matches('/').ends_with("/v1");
    match env_var(&["OPENAI_API_VERSION"]).filter(|_| !has_version) {
        Some(version) => settings.base_url(format!("{url}?api-version={version}")),
        None => settings.base_url(url),
    }
}

/// The API's base URL, and whether a deployment's name must be added to its path.
pub(crate) fn base_url(endpoint: &str) -> (String, bool) {
    let endpoint = endpoint.trim();
    let (address, query) = endpoint.split_at(endpoint.find('?').unwrap_or(endpoint.len()));
    let address = address
        .trim_end_matches('/')
        .trim_end_matches("/chat/completions")
        .trim_end_matches("/responses");
    let root = address.trim_end_matches("/openai");
    let is_bare = root.split_once("://").is_some_and(|(_, rest)| !rest.contains('/'));
    match (is_bare || root != address, query.contains("api-version=")) {
        (true, true) => (format!("{root}/openai{query}"), true),
        (true, false) => (format!("{root}/openai/v1{query}"), false),
        (false, _) => (format!("{address}{query}"), false),
    }
}

/// The base URL of Responses, given that of Chat Completions. Most dated versions of the API do
/// not have Responses, so it is always the `v1` API of the same resource.
pub(crate) fn responses_url(base_url: &str) -> String {
    let (address, query) = base_url.split_once('?').unwrap_or((base_url, ""));
    let root = address.split_once("/openai/deployments/").map(|(root, _)| root);
    let Some(root) = root.or(address.strip_suffix("/openai")) else { return base_url.to_owned() };
    let is_kept = |pair: &&str| !pair.is_empty() && !pair.starts_with("api-version=");
    match query.split('&').filter(is_kept).collect::<Vec<_>>().join("&") {
        query if query.is_empty() => format!("{root}/openai/v1"),
        query => format!("{root}/openai/v1?{query}"),
    }
}

/// Whether `url` is Azure's own model service, and so may be sent the user's Entra ID token
/// unasked. Anyone can rent other hosts under `azure.com`.
#[cfg(any(feature = "azure-auth", test))]
pub(crate) fn is_own_service(url: &str) -> bool {
    const DOMAINS: [&str; 3] =
        [".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"];
    let url = url.trim().to_ascii_lowercase();
    let host =
        url.strip_prefix("https://").and_then(|rest| rest.split(['/', '\\', '?', '#']).next());
    host.is_some_and(|host| DOMAINS.iter().any(|domain| host.ends_with(domain)))
}

pub(crate) fn is_hosted(url: &str) -> bool {
    url.split('/').nth(2).is_some_and(|host| host.to_ascii_lowercase().ends_with(".azure.com"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_azures_own_service_is_signed_in_to_unasked() {
        assert!(is_own_service(" https://Mine.openai.azure.com/?api-version=1"));
        for url in [
            "http://mine.openai.azure.com",
            "https://rented.westus.cloudapp.azure.com",
            "https://gateway.example?.openai.azure.com",
            "https://mine.openai.azure.com@gateway.example",
        ] {
            assert!(!is_own_service(url), "{url}");
        }
    }
}
