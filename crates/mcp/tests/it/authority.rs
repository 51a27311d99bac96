//! A small authorization server, and an MCP server that takes its tokens.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use lariat_mcp::{Config, Error, OAuth, Registry, ServerConfig, Servers, TokenFile, ToolError};
use lariat_testkit::{ReplayServer, Request, Response};
use lariat_tools::{Ruling, Scheduler};
use reqwest::Url;
use serde_json::json;
use tempfile::TempDir;

use crate::fake;

type Front = Box<dyn Fn(&Request) -> Option<Response> + Send>;

#[derive(Default)]
pub(crate) struct State {
    /// The one access token that the MCP server takes.
    pub(crate) access: Option<String>,
    pub(crate) refresh: Option<String>,
    pub(crate) issued: usize,
    pub(crate) lifetime: Option<u64>,
    /// Whether a refresh answers with no new refresh token, so that the old one stays good.
    pub(crate) keeps_refresh: bool,
    /// This may answer in the place of either server.
    pub(crate) front: Option<Front>,
}

pub(crate) struct Authority {
    pub(crate) auth: ReplayServer,
    pub(crate) mcp: ReplayServer,
    pub(crate) server: ServerConfig,
    pub(crate) folder: TempDir,
    state: Arc<Mutex<State>>,
}

pub(crate) struct Client {
    pub(crate) servers: Servers,
    pub(crate) scheduler: Scheduler,
}

impl Authority {
    pub(crate) async fn start() -> Self {
        let (folder, state) = (TempDir::new().unwrap(), Arc::<Mutex<State>>::default());
        let shared = state.clone();
        let auth = ReplayServer::from_fn(move |request| shared.lock().unwrap().authorize(request));
        let auth = auth.await.unwrap();
        let (shared, issuer, log) =
            (state.clone(), auth.url().to_owned(), folder.path().join("log"));
        let mcp = ReplayServer::from_fn(move |request| {
            let refusal = shared.lock().unwrap().guard(request, &issuer);
            refusal.unwrap_or_else(|| fake::over_http(&log, request, false))
        });
        let mcp = mcp.await.unwrap();
        let server = ServerConfig::url(format!("{}/mcp", mcp.url()));
        Self { auth, mcp, server, folder, state }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(crate) fn front(&self, front: impl Fn(&Request) -> Option<Response> + Send + 'static) {
        self.state().front = Some(Box::new(front));
    }

    pub(crate) fn config(&self) -> Config {
        Config::new().server("fake", self.server.clone())
    }

    /// Each call shares only the file with the others, as another process would.
    pub(crate) fn oauth(&self) -> OAuth {
        OAuth::new(TokenFile::new(self.folder.path().join("data/tokens.json")))
    }

    /// Logs in, and gives the query of the sign-in address.
    pub(crate) async fn login(&self) -> Result<HashMap<String, String>, Error> {
        self.login_with(async |back, state| {
            visit(&format!("{back}?code=code-secret&state={state}")).await
        })
        .await
    }

    /// `browser` gets the address to come back to, and the state to bring.
    pub(crate) async fn login_with(
        &self,
        browser: impl AsyncFnOnce(&str, &str) -> u16,
    ) -> Result<HashMap<String, String>, Error> {
        let (show, shown) = tokio::sync::oneshot::channel::<Url>();
        let browse = async {
            let query = form(shown.await.ok()?.query()?.as_bytes());
            assert_eq!(browser(&query["redirect_uri"], &query["state"]).await, 200);
            Some(query)
        };
        let (oauth, config) = (self.oauth(), self.config());
        let show = |url: &str| show.send(url.parse().unwrap()).unwrap();
        let login = tokio::spawn(async move { oauth.login(&config, "fake", show).await });
        let (query, done) = (browse.await, login.await.unwrap());
        done.map(|()| query.unwrap())
    }

    pub(crate) async fn connect(&self, config: &Config) -> Client {
        let registry = Registry::new();
        let servers = Servers::start_with_oauth(config, &registry, &self.oauth()).await;
        Client {
            servers,
            scheduler: Scheduler::new().registry(registry).policy(|_, _| Ruling::Allow),
        }
    }

    /// A client that has logged in.
    pub(crate) async fn client(&self) -> Client {
        self.login().await.unwrap();
        let client = self.connect(&self.config()).await;
        assert_eq!(client.servers.failures(), []);
        client
    }

    /// The forms that were posted to this path of the authorization server.
    pub(crate) fn posted(&self, path: &str) -> Vec<HashMap<String, String>> {
        let requests = self.auth.requests();
        requests.iter().filter(|one| one.path == path).map(|one| form(&one.body)).collect()
    }
}

impl Client {
    pub(crate) async fn call(&self) -> Result<(), ToolError> {
        self.scheduler.call("fake__give", json!({"result": {"content": []}})).await.map(drop)
    }
}

impl State {
    fn authorize(&mut self, request: &Request) -> Response {
        if let Some(response) = self.front.as_ref().and_then(|front| front(request)) {
            return response;
        }
        let (own, form) = (origin(request), form(&request.body));
        match &*request.path {
            "/.well-known/oauth-authorization-server" => Response::json(&json!({
                "issuer": own,
                "authorization_endpoint": format!("{own}/authorize"),
                "token_endpoint": format!("{own}/token"),
                "registration_endpoint": format!("{own}/register"),
                "revocation_endpoint": format!("{own}/revoke"),
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
                "token_endpoint_auth_methods_supported": ["client_secret_post", "none"],
            })),
            "/register" => {
                let back = &request.json()["redirect_uris"];
                Response::json(&json!({"client_id": "registered", "redirect_uris": back}))
            }
            "/token" if form.get("code").is_some_and(|code| code == "code-secret") => {
                self.issue(true)
            }
            "/token"
                if self.refresh.is_some() && form.get("refresh_token") == self.refresh.as_ref() =>
            {
                self.issue(!self.keeps_refresh)
            }
            "/token" => Response::json(&json!({"error": "invalid_grant"})).status(400),
            "/revoke" => Response::new(""),
            _ => Response::new("").status(404),
        }
    }

    fn issue(&mut self, with_refresh: bool) -> Response {
        self.issued += 1;
        self.access = Some(format!("access-secret-{}", self.issued));
        let mut tokens = json!({"token_type": "Bearer", "access_token": self.access});
        if with_refresh {
            self.refresh = Some(format!("refresh-secret-{}", self.issued));
            tokens["refresh_token"] = json!(self.refresh);
        }
        if let Some(seconds) = self.lifetime {
            tokens["expires_in"] = json!(seconds);
        }
        Response::json(&tokens)
    }

    /// The MCP server's answer, unless the request may pass. A refusal quotes the token.
    fn guard(&self, request: &Request, issuer: &str) -> Option<Response> {
        if let Some(response) = self.front.as_ref().and_then(|front| front(request)) {
            return Some(response);
        }
        let own = origin(request);
        if request.path == "/about" {
            let resource = format!("{own}/mcp");
            return Some(Response::json(&json!({
                "resource": resource, "authorization_servers": [issuer], "scopes_supported": ["read"],
            })));
        }
        let token = request.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
        (token.is_none() || token != self.access.as_deref()).then(|| {
            let challenge = format!(r#"Bearer resource_metadata="{own}/about""#);
            Response::new(format!("{token:?} is no good"))
                .status(401)
                .header("www-authenticate", challenge)
        })
    }
}

fn origin(request: &Request) -> String {
    format!("http://{}", request.header("host").unwrap())
}

fn form(body: &[u8]) -> HashMap<String, String> {
    let url = Url::parse(&format!("form:?{}", String::from_utf8_lossy(body))).unwrap();
    url.query_pairs().into_owned().collect()
}

pub(crate) async fn visit(url: &str) -> u16 {
    let browser = reqwest::Client::builder().no_proxy().build().unwrap();
    browser.get(url).send().await.unwrap().status().as_u16()
}
