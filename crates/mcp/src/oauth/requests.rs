//! Sends rmcp's OAuth requests with our own client, and only to addresses that are safe.

use std::sync::Arc;
use std::time::Duration;

use lariat_provider_http::adapter::is_loopback;
use reqwest::{Request, Url};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest,
};

use crate::client::{client, describe, read};
use crate::{ToolError, config};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_BODY: usize = 1 << 20;

/// Makes the requests of one MCP server's login.
#[derive(Clone, Copy)]
pub(super) struct Requests {
    server_is_local: bool,
}

impl Requests {
    pub(super) fn for_server(server: &Url) -> Self {
        Self { server_is_local: is_loopback(server) }
    }

    pub(super) async fn manager(self, resource: &str) -> Result<AuthorizationManager, String> {
        AuthorizationManager::new_with_oauth_http_client(resource, Arc::new(self))
            .await
            .map_err(explain)
    }

    /// Checks an address that the server chose for a step of the login. Tokens must not cross a
    /// network unencrypted, and a remote server must not direct requests at this machine.
    pub(super) fn check(self, url: &Url) -> Result<(), String> {
        let origin = config::origin(url.as_str());
        match (url.scheme(), is_loopback(url)) {
            ("http" | "https", true) if self.server_is_local => Ok(()),
            ("http" | "https", true) => Err(format!("its login leads to this machine, {origin}")),
            ("https", false) => Ok(()),
            _ => Err(format!("a login needs HTTPS, and this one would use {origin}")),
        }
    }

    pub(super) async fn send(
        self,
        mut request: Request,
    ) -> Result<http::Response<Vec<u8>>, String> {
        self.check(request.url())?;
        *request.timeout_mut() = Some(TIME_LIMIT);
        let response = client(request.url()).await?.execute(request).await.map_err(describe)?;
        let mut answer = http::Response::new(());
        *answer.status_mut() = response.status();
        *answer.headers_mut() = response.headers().clone();
        let body = read(response, MAX_BODY).await?;
        if body.is_over_limit {
            return Err("an answer is larger than 1 MiB".to_owned());
        }
        Ok(answer.map(|()| body.text.into_bytes()))
    }
}

impl OAuthHttpClient for Requests {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            Ok(self.send(Request::try_from(request.request).map_err(describe)?).await?)
        })
    }
}

/// The error with its causes.
pub(super) fn explain(error: AuthError) -> String {
    ToolError::from(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_uses_https_and_reaches_this_machine_only_for_a_server_on_it() {
        for (server_is_local, address, is_allowed) in [
            (false, "https://auth.invalid/token", true),
            (true, "https://auth.invalid/token", true),
            (true, "http://127.0.0.1:1/token", true),
            (false, "http://127.0.0.1:1/token", false),
            (false, "https://localhost/token", false),
            (false, "http://auth.invalid/token", false),
            (true, "http://auth.invalid/token", false),
            (true, "javascript:alert(1)", false),
        ] {
            let checked = Requests { server_is_local }.check(&address.parse().unwrap());
            assert_eq!(checked.is_ok(), is_allowed, "{address}");
        }
    }
}
