//! Logins to servers that need OAuth.

mod account;
mod callback;
mod login;
mod requests;
mod sign_in;
mod store;

use std::fmt;
use std::sync::Arc;

pub(crate) use account::Account;
pub use store::{TokenFile, TokenStore};

use crate::client::parse_url;
use crate::config::{Target, quoted};
use crate::secrets::Secrets;
use crate::{Config, Error, ErrorKind, ServerConfig, variables};

/// Signs the user in to servers, and keeps the tokens in a [`TokenStore`]. Cheap to clone.
///
/// ```no_run
/// use lariat_mcp::{Config, OAuth, Registry, Servers, TokenFile};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let (config, oauth) = (Config::load("mcp.json")?, OAuth::new(TokenFile::new("tokens.json")));
/// oauth.login(&config, "tracker", |address| println!("Sign in at {address}")).await?;
/// let servers = Servers::start_with_oauth(&config, &Registry::new(), &oauth).await;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct OAuth {
    store: Arc<dyn TokenStore>,
}

impl OAuth {
    /// Uses the logins in `store`.
    pub fn new(store: impl TokenStore + 'static) -> Self {
        Self { store: Arc::new(store) }
    }

    /// Signs in to the server of this name, and stores the login.
    ///
    /// `show` gets the address that the user must open in a browser. The browser is then sent
    /// back to a port on loopback, where this waits for up to ten minutes.
    ///
    /// The login belongs to the server's URL, so another server of the same name never gets its
    /// token. Tokens follow no redirect to another origin, and stay out of logs and errors. Every
    /// address in a login must be HTTPS, or loopback if the server itself is on loopback.
    pub async fn login(
        &self,
        config: &Config,
        server: &str,
        show: impl FnOnce(&str),
    ) -> Result<(), Error> {
        let (account, settings) = self.find(config, server)?;
        if settings.has_own_credentials() {
            return Err(cannot_log_in(
                server,
                "its config has credentials of its own; remove them first",
            ));
        }
        let signed_in = async {
            let login = sign_in::sign_in(&account, &settings.oauth, show).await?;
            let _locks = account.lock().await?;
            account.save(&login).await
        };
        signed_in.await.map_err(|why| failed(&account, &format!("the login to '{server}'"), &why))
    }

    /// Forgets the login to the server of this name, and says whether there was one.
    ///
    /// It also asks the authorization server to revoke the tokens. They are forgotten even if
    /// that fails, which is only logged.
    pub async fn logout(&self, config: &Config, server: &str) -> Result<bool, Error> {
        let (account, _) = self.find(config, server)?;
        let forget = async {
            let _locks = account.lock().await?;
            let login = account.load().await?;
            account.remove().await.map(|()| login)
        };
        let what = format!("the logout from '{server}'");
        let Some(login) = forget.await.map_err(|why| failed(&account, &what, &why))? else {
            return Ok(false);
        };
        if let Err(why) = login.revoke(&account.url).await {
            tracing::warn!(server, why, "the tokens of an MCP server could not be revoked");
        }
        Ok(true)
    }

    /// The account of a server whose variables are filled in, if it has a valid URL.
    pub(crate) fn account(&self, server: &ServerConfig, secrets: &Secrets) -> Option<Account> {
        let Target::Url(url) = &server.target else { return None };
        Some(Account::new(self.store.clone(), parse_url(url).ok()?, secrets.clone()))
    }

    fn find(&self, config: &Config, name: &str) -> Result<(Account, ServerConfig), Error> {
        let Some(mut server) = config.servers.get(name).cloned() else {
            let names: Vec<_> = config.servers.keys().map(|name| quoted(name)).collect();
            let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            let message = format!("there is no MCP server '{name}'; the config has {known}");
            return Err(Error::new(ErrorKind::InvalidRequest, message));
        };
        let secrets = variables::resolve(&mut server).map_err(|why| cannot_log_in(name, &why))?;
        let account = self.account(&server, &secrets).ok_or_else(|| match &server.target {
            Target::Unusable(why) => cannot_log_in(name, why),
            Target::Disabled => cannot_log_in(name, "it is disabled"),
            Target::Url(_) => cannot_log_in(name, "its `url` is not valid"),
            Target::Command(_) => {
                cannot_log_in(name, "it is a program, which takes its keys from `env`")
            }
        })?;
        Ok((account, server))
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth").finish_non_exhaustive()
    }
}

fn cannot_log_in(server: &str, why: &str) -> Error {
    let message = format!("the MCP server '{server}' cannot have a login: {why}");
    Error::new(ErrorKind::InvalidRequest, message)
}

fn failed(account: &Account, what: &str, why: &str) -> Error {
    let mut why = account.secrets.redact(why);
    why.truncate(why.floor_char_boundary(2000));
    Error::new(ErrorKind::Auth, format!("{what} failed: {why}"))
}
