//! A login as it is stored, and the requests that renew and revoke it.

use std::time::{SystemTime, UNIX_EPOCH};

use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request, Url};
use rmcp::transport::auth::{
    AuthError, AuthorizationMetadata, CredentialStore, InMemoryCredentialStore, OAuthClientConfig,
    OAuthTokenResponse, StoredCredentials,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use super::requests::{Requests, explain};
use crate::secrets::Secrets;

const FORMAT: u32 = 1;
/// A token is renewed this many seconds early, so that it does not expire on its way.
const REFRESH_MARGIN_SECONDS: u64 = 30;

/// The tokens and client of one login. It deliberately lacks `Debug`, so that no log can show them.
#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Login {
    format: u32,
    /// The name under which the authorization server knows the MCP server.
    resource: String,
    /// The authorization server's metadata at the time of the login. The refresh token goes to
    /// the endpoint named here, whatever the MCP server may say later.
    authorization_server: Value,
    client_id: String,
    client_secret: Option<String>,
    pub(super) access_token: String,
    refresh_token: Option<String>,
    /// When to refresh the access token, in seconds since the Unix epoch.
    renew_at: Option<u64>,
    pub(super) scopes: Vec<String>,
    /// Scopes that the server has since demanded, which the next login asks for.
    #[serde(default)]
    pub(super) missing_scopes: Vec<String>,
}

impl Login {
    pub(super) fn new(
        resource: String,
        metadata: &AuthorizationMetadata,
        client: OAuthClientConfig,
        tokens: &OAuthTokenResponse,
    ) -> Self {
        let login = Self {
            format: FORMAT,
            resource,
            authorization_server: json!(metadata),
            client_id: client.client_id,
            client_secret: client.client_secret,
            scopes: client.scopes,
            ..Self::default()
        };
        login.with_tokens(tokens)
    }

    /// Reads a stored login, and adds its tokens to `secrets`.
    pub(super) fn parse(text: &str, secrets: &Secrets) -> Option<Self> {
        let login = serde_json::from_str::<Self>(text).ok().filter(|read| read.format == FORMAT)?;
        login.register_secrets(secrets);
        Some(login)
    }

    pub(super) fn to_text(&self) -> String {
        json!(self).to_string()
    }

    pub(super) fn register_secrets(&self, secrets: &Secrets) {
        let all = self.refresh_token.iter().chain(&self.client_secret).chain([&self.access_token]);
        all.for_each(|secret| secrets.add(secret));
    }

    /// Whether the access token is about to expire, and there is a refresh token to renew it.
    pub(super) fn needs_refresh(&self) -> bool {
        self.refresh_token.is_some() && self.renew_at.is_some_and(|time| time <= now())
    }

    /// The login with new tokens, or `None` if only the user can renew it.
    pub(super) async fn refresh(self, server: &Url) -> Result<Option<Self>, String> {
        let mut manager = Requests::for_server(server).manager(&self.resource).await?;
        // rmcp sends the resource as a parsed URL, which gains a final `/` if it has no path. Run
        // discovery in that case, since it is the only way to give rmcp the exact spelling.
        if Url::parse(&self.resource).is_ok_and(|url| url.as_str() != self.resource) {
            manager = Requests::for_server(server).manager(server.as_str()).await?;
            manager.resolve_metadata().await.map_err(explain)?;
        }
        let tokens = json!({
            "token_type": "bearer",
            "access_token": self.access_token,
            "refresh_token": self.refresh_token,
        });
        let (Ok(metadata), Ok(tokens)) = (
            AuthorizationMetadata::deserialize(&self.authorization_server),
            serde_json::from_value(tokens),
        ) else {
            return Ok(None);
        };
        let issuer = metadata.issuer.clone().unwrap_or_else(|| metadata.token_endpoint.clone());
        let stored = StoredCredentials::new(self.client_id.clone(), Some(tokens), Vec::new(), None);
        let store = InMemoryCredentialStore::new();
        store.save(stored.with_issuer(Some(issuer))).await.map_err(explain)?;
        manager.set_credential_store(store);
        manager.set_metadata(metadata);
        let mut client = OAuthClientConfig::new(&self.client_id, server.as_str());
        client.client_secret.clone_from(&self.client_secret);
        manager.configure_client(client).map_err(explain)?;
        match without_logging(manager.refresh_token()).await {
            Ok(tokens) => Ok(Some(self.with_tokens(&tokens))),
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => Ok(None),
            // Servers let registrations expire, and a new login registers again.
            Err(AuthError::TokenRefreshFailed(why)) if why.contains("invalid_client") => Ok(None),
            Err(error) => Err(explain(error)),
        }
    }

    /// Asks the authorization server to end the login, if it has an endpoint for that.
    pub(super) async fn revoke(&self, server: &Url) -> Result<(), String> {
        let endpoint = self.authorization_server["revocation_endpoint"].as_str();
        let Some(url) = endpoint.and_then(|url| Url::parse(url).ok()) else { return Ok(()) };
        for token in self.refresh_token.iter().chain([&self.access_token]) {
            // A form body has the same encoding as a query string, so build it as one.
            let mut form = url.clone();
            form.query_pairs_mut()
                .clear()
                .extend_pairs([("token", token), ("client_id", &self.client_id)])
                .extend_pairs(self.client_secret.iter().map(|secret| ("client_secret", secret)));
            let mut request = Request::new(Method::POST, url.clone());
            let kind = HeaderValue::from_static("application/x-www-form-urlencoded");
            request.headers_mut().insert(CONTENT_TYPE, kind);
            *request.body_mut() = form.query().map(|form| form.to_owned().into());
            let status = Requests::for_server(server).send(request).await?.status();
            if !status.is_success() {
                return Err(format!("it answered HTTP {status}"));
            }
        }
        Ok(())
    }

    fn with_tokens(self, tokens: &OAuthTokenResponse) -> Self {
        let tokens = json!(tokens);
        let text = |key: &str| tokens[key].as_str().map(str::to_owned);
        let renew_at = |lifetime: u64| {
            now().saturating_add(lifetime - REFRESH_MARGIN_SECONDS.min(lifetime / 2))
        };
        Self {
            access_token: text("access_token").unwrap_or_default(),
            refresh_token: text("refresh_token"),
            renew_at: tokens["expires_in"].as_u64().map(renew_at),
            ..self
        }
    }
}

/// Runs `exchange` with logging off, because rmcp's debug log would show the authorization code and
/// any ID token in the answer.
pub(super) fn without_logging<F: Future>(exchange: F) -> impl Future<Output = F::Output> {
    exchange.with_subscriber(NoSubscriber::new())
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}
