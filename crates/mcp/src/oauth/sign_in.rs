//! Takes the user through the browser. rmcp does the discovery, registration and PKCE.

use std::time::Duration;

use reqwest::Url;
use rmcp::transport::auth::{AuthorizationCallback, AuthorizationManager, OAuthClientConfig};

use super::account::Account;
use super::callback::{Callback, parameter};
use super::login::{Login, without_logging};
use super::requests::{Requests, explain};
use crate::config::OAuthSettings;
use crate::variables::resolve_value;

const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(10 * 60);

pub(super) async fn sign_in(
    account: &Account,
    settings: &OAuthSettings,
    show: impl FnOnce(&str),
) -> Result<Login, String> {
    let requests = Requests::for_server(&account.url);
    requests.check(&account.url)?;
    let earlier = account.load().await?;
    let mut manager = requests.manager(account.url.as_str()).await?;
    let found = manager.resolve_metadata().await.map_err(explain)?;
    manager.set_metadata(found.metadata.clone());

    let mut scopes = settings.scopes.clone();
    if scopes.is_empty() {
        scopes = manager.select_scopes(None, &[]);
    }
    if let Some(earlier) = earlier.filter(|login| !login.missing_scopes.is_empty()) {
        scopes.extend(earlier.scopes.into_iter().chain(earlier.missing_scopes));
        scopes.sort();
        scopes.dedup();
    }
    let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
    let callback = Callback::listen(settings.callback_port).await?;
    let client = match &settings.client_id {
        Some(id) => known_client(&mut manager, account, id, settings, &callback.url)?,
        None => manager.register_client("Lariat", callback.url.as_str(), &scopes).await.map_err(
            |error| match found.source.is_discovered() {
                true => format!("{error}; register a client there, and set `oauth.clientId`"),
                false => "it names no authorization server, so it may need a key in `headers` or no login at all".to_owned(),
            },
        )?,
    };
    let client = client.with_scopes(scopes.iter().map(|&scope| scope.to_owned()).collect());
    account.secrets.add(client.client_secret.as_deref().unwrap_or_default());

    let address = manager.get_authorization_url(&scopes).await.map_err(explain)?;
    let address = Url::parse(&address).map_err(|cause| cause.to_string())?;
    requests.check(&address)?;
    show(address.as_str());
    let state = parameter(&address, "state").unwrap_or_default();
    let visit = tokio::time::timeout(SIGN_IN_TIMEOUT, callback.wait(&state)).await;
    let visit = visit.map_err(|_| "nobody signed in within 10 minutes")??;
    if let Some(error) = parameter(&visit, "error") {
        let detail = parameter(&visit, "error_description").unwrap_or_default();
        return Err(format!("it was refused: {error} {detail}").trim_end().to_owned());
    }

    let grant = AuthorizationCallback::from_redirect_url(visit.as_str()).map_err(explain)?;
    account.secrets.add(&grant.code);
    let issuer = grant.issuer.as_deref();
    let exchange = manager.exchange_code_for_token_with_issuer(&grant.code, &state, issuer);
    let tokens = without_logging(exchange).await.map_err(explain)?;
    let resource = parameter(&address, "resource").unwrap_or_else(|| account.url.to_string());
    Ok(Login::new(resource, &found.metadata, client, &tokens))
}

/// Sets up a client that the user has registered beforehand.
fn known_client(
    manager: &mut AuthorizationManager,
    account: &Account,
    id: &str,
    settings: &OAuthSettings,
    callback: &Url,
) -> Result<OAuthClientConfig, String> {
    let resolve = |value| resolve_value(value, &account.secrets);
    let mut client = OAuthClientConfig::new(resolve(id)?, callback.as_str());
    client.client_secret = settings.client_secret.as_deref().map(resolve).transpose()?;
    manager.configure_client(client.clone()).map_err(explain)?;
    Ok(client)
}
