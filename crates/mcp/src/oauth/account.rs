//! The stored login of one server, which supplies the token for each request.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use reqwest::Url;

use super::login::Login;
use super::store::TokenStore;
use crate::secrets::Secrets;

#[derive(Clone)]
pub(crate) struct Account {
    /// The server's URL with nothing in it that may be secret, except its path.
    pub(super) url: Url,
    pub(super) secrets: Secrets,
    store: Arc<dyn TokenStore>,
    /// Held during a write or a refresh, so that concurrent calls refresh an expired token once.
    writing: Arc<tokio::sync::Mutex<()>>,
    /// Whether the store has ever given a login for this server.
    had_login: Arc<AtomicBool>,
}

impl Account {
    pub(super) fn new(store: Arc<dyn TokenStore>, mut url: Url, secrets: Secrets) -> Self {
        url.set_query(None);
        url.set_fragment(None);
        url.set_username("").and_then(|()| url.set_password(None)).ok();
        Self { url, secrets, store, writing: Arc::default(), had_login: Arc::default() }
    }

    /// The access token, or `None` without a login. `rejected` is one that the server has just
    /// refused, and is never given again.
    pub(crate) async fn token(&self, rejected: Option<String>) -> Result<Option<String>, String> {
        let is_good = move |login: &Login| {
            !login.needs_refresh() && rejected.as_ref() != Some(&login.access_token)
        };
        let stored = match self.load().await {
            // Treat an unreadable store as empty unless it has held a login for this server, so
            // that servers that need no login still work.
            Err(_) if !self.had_login.load(Ordering::SeqCst) => None,
            stored => stored?,
        };
        match stored {
            Some(login) if !is_good(&login) => {}
            login => return Ok(login.map(|login| login.access_token)),
        }
        // The refresh runs as a task of its own. If a cancelled call cut it short, the old refresh
        // token would be spent and the new one lost.
        let account = self.clone();
        let refresh = tokio::spawn(async move {
            let _locks = account.lock().await?;
            let login = match account.load().await? {
                Some(login) if !is_good(&login) => account.refresh(login).await?,
                renewed_meanwhile => renewed_meanwhile,
            };
            Ok(login.map(|login| login.access_token))
        });
        refresh.await.map_err(|cause| cause.to_string())?
    }

    /// Why the store cannot be read, if it cannot.
    pub(crate) async fn store_error(&self) -> Option<String> {
        self.load().await.err().map(|why| self.secrets.redact(&why))
    }

    /// Notes the scopes that a request lacked, for the next login.
    pub(crate) async fn record_missing_scopes(&self, scopes: &str) -> Result<(), String> {
        let _locks = self.lock().await?;
        let Some(mut login) = self.load().await? else { return Ok(()) };
        login.missing_scopes.extend(scopes.split_whitespace().map(str::to_owned));
        login.missing_scopes.sort();
        login.missing_scopes.dedup();
        self.save(&login).await
    }

    async fn refresh(&self, login: Login) -> Result<Option<Login>, String> {
        let refreshed = login.refresh(&self.url).await.map_err(|why| {
            format!("its login could not be renewed: {}", self.secrets.redact(&why))
        })?;
        if let Some(login) = &refreshed {
            self.save(login).await?;
        }
        Ok(refreshed)
    }

    /// Loads the stored login. One that does not parse counts as none, so that a new one replaces
    /// it.
    pub(super) async fn load(&self) -> Result<Option<Login>, String> {
        let text = self.store.load(self.url.as_str()).await.map_err(|error| error.to_string())?;
        self.had_login.fetch_or(text.is_some(), Ordering::SeqCst);
        Ok(text.and_then(|text| Login::parse(&text, &self.secrets)))
    }

    pub(super) async fn save(&self, login: &Login) -> Result<(), String> {
        login.register_secrets(&self.secrets);
        let saved = self.store.save(self.url.as_str(), &login.to_text()).await;
        saved.map_err(|error| self.secrets.redact(&error.to_string()))
    }

    pub(super) async fn remove(&self) -> Result<(), String> {
        self.store.remove(self.url.as_str()).await.map_err(|error| error.to_string())
    }

    /// Locks the login against other tasks in this process, and against other processes.
    pub(super) async fn lock(&self) -> Result<impl Send, String> {
        let here = self.writing.lock().await;
        let elsewhere = self.store.lock(self.url.as_str()).await;
        Ok((here, elsewhere.map_err(|error| error.to_string())?))
    }
}
