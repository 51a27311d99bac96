//! Logins. The live tests do the same against the official SDK's authorization server.

use futures::future::join_all;
use lariat_mcp::{Config, ErrorKind, ServerConfig, ServerState, ToolError};
use lariat_testkit::{ReplayServer, Request, Response};
use serde_json::json;

use crate::authority::{Authority, visit};
use crate::fake;
use crate::rig::program;

fn is_call(request: &Request) -> bool {
    request.json()["method"] == "tools/call"
}

async fn state(authority: &Authority) -> ServerState {
    authority.connect(&authority.config()).await.servers.statuses()[0].state
}

#[tokio::test]
async fn a_server_that_needs_a_login_says_so_and_the_others_start() {
    let authority = Authority::start().await;
    let keyed = authority.server.clone().header("Authorization", "Bearer wrong-key");
    let other = program("", &authority.folder.path().join("other"));
    let config = authority.config().server("keyed", keyed).server("other", other);
    let servers = authority.connect(&config).await.servers;
    let states: Vec<_> = servers.statuses().iter().map(|status| status.state).collect();
    assert_eq!(states, [ServerState::NeedsLogin, ServerState::Failed, ServerState::Ready]);
    assert!(servers.failures()[0].message.contains("needs a login"), "{servers:?}");
    assert!(authority.auth.requests().is_empty());
}

#[tokio::test]
async fn a_login_registers_uses_pkce_and_names_the_resource() {
    let authority = Authority::start().await;
    let asked = authority.login().await.unwrap();
    let resource = format!("{}/mcp", authority.mcp.url());
    let keys = ["client_id", "code_challenge_method", "scope", "resource"];
    assert_eq!(keys.map(|key| &asked[key]), ["registered", "S256", "read", &resource]);
    let [exchange] = &authority.posted("/token")[..] else { panic!("not one exchange") };
    assert!(exchange["code_verifier"].len() >= 43 && exchange["resource"] == resource);
    authority.connect(&authority.config()).await.call().await.unwrap();
}

#[tokio::test]
async fn a_client_that_was_registered_beforehand_is_used_with_its_own_scopes() {
    let mut authority = Authority::start().await;
    let url = format!("{}/mcp", authority.mcp.url());
    let oauth = json!({"clientId": "mine", "clientSecret": "${CARGO_PKG_NAME}", "scopes": "a b"});
    let file = json!({"mcpServers": {"fake": {"url": url, "oauth": oauth}}});
    authority.server = ServerConfig::url(url)
        .oauth_client("mine", Some("${CARGO_PKG_NAME}"))
        .oauth_scopes(["a", "b"]);
    assert_eq!(Config::from_json(&file.to_string()).unwrap(), authority.config());

    let asked = authority.login().await.unwrap();
    assert_eq!([&asked["client_id"], &asked["scope"]], ["mine", "a b"]);
    authority.state().access = None;
    assert_eq!(state(&authority).await, ServerState::Ready);
    let secrets: Vec<_> =
        authority.posted("/token").iter().map(|form| form["client_secret"].clone()).collect();
    assert_eq!(secrets, ["lariat-mcp"; 2]);
    assert!(authority.posted("/register").is_empty());
}

#[tokio::test]
async fn only_the_visit_with_the_right_state_ends_a_login() {
    let authority = Authority::start().await;
    let denied = authority.login_with(async |back, state| {
        assert_eq!(visit(&format!("{back}?code=code-secret&state=other")).await, 404);
        visit(&format!("{back}?error=access_denied&state={state}")).await
    });
    let error = denied.await.unwrap_err();
    assert!(error.kind() == ErrorKind::Auth && error.to_string().contains("access_denied"));
    assert!(authority.posted("/token").is_empty());
    assert_eq!(state(&authority).await, ServerState::NeedsLogin);
}

#[tokio::test(flavor = "multi_thread")]
async fn programs_that_share_a_login_refresh_it_once() {
    let authority = Authority::start().await;
    let clients = [authority.client().await, authority.connect(&authority.config()).await];
    authority.state().access = None;
    let calls = clients.iter().cycle().take(8).map(|client| client.call());
    join_all(calls).await.into_iter().for_each(Result::unwrap);
    assert_eq!(authority.posted("/token").len(), 2);
}

#[tokio::test]
async fn a_refresh_token_is_replaced_if_a_new_one_comes_and_else_kept() {
    for keeps_refresh in [false, true] {
        let authority = Authority::start().await;
        authority.state().keeps_refresh = keeps_refresh;
        let client = authority.client().await;
        for _ in 0..2 {
            authority.state().access = None;
            client.call().await.unwrap();
        }
        assert_eq!(authority.state().issued, 3);
    }
}

#[tokio::test]
async fn an_expired_token_is_renewed_before_it_is_sent() {
    let authority = Authority::start().await;
    authority.state().lifetime = Some(0);
    authority.login().await.unwrap();
    authority.state().lifetime = Some(3600);
    authority.mcp.take_requests();
    authority.connect(&authority.config()).await.call().await.unwrap();
    let sent = authority.mcp.requests();
    assert!(sent.iter().all(|one| one.header("authorization") == Some("Bearer access-secret-2")));
}

#[tokio::test]
async fn a_login_that_has_ended_runs_nothing_and_a_new_one_needs_no_restart() {
    let authority = Authority::start().await;
    let client = authority.client().await;
    authority.state().access = None;
    authority.state().refresh = None;
    let error = client.call().await.unwrap_err();
    assert!(
        error.code() == ToolError::NOT_RUN && error.message().contains("needs a login"),
        "{error}"
    );
    assert_eq!(state(&authority).await, ServerState::NeedsLogin);
    authority.login().await.unwrap();
    client.call().await.unwrap();
}

#[tokio::test]
async fn an_outage_of_the_authorization_server_does_not_lose_the_login() {
    let authority = Authority::start().await;
    let client = authority.client().await;
    authority.state().access = None;
    authority.front(|request| (request.path == "/token").then(|| Response::new("").status(503)));
    let error = client.call().await.unwrap_err();
    assert!(error.code() == ToolError::NOT_RUN && error.message().contains("renewed"), "{error}");
    authority.state().front = None;
    client.call().await.unwrap();
}

#[tokio::test]
async fn the_next_login_asks_for_a_scope_that_a_call_lacked() {
    let authority = Authority::start().await;
    let client = authority.client().await;
    let challenge = r#"Bearer error="insufficient_scope", scope="write""#;
    let refusal = Response::new("").status(403).header("www-authenticate", challenge);
    authority.front(move |request| is_call(request).then(|| refusal.clone()));
    assert!(client.call().await.unwrap_err().message().contains("a new login"));
    assert_eq!(authority.login().await.unwrap()["scope"], "read write");
}

#[tokio::test]
async fn a_logout_forgets_and_revokes_the_tokens() {
    let authority = Authority::start().await;
    authority.login().await.unwrap();
    let logout = async || authority.oauth().logout(&authority.config(), "fake").await.unwrap();
    assert_eq!([logout().await, logout().await], [true, false]);
    let revoked: Vec<_> =
        authority.posted("/revoke").iter().map(|form| form["token"].clone()).collect();
    assert_eq!(revoked, ["refresh-secret-1", "access-secret-1"]);
    assert_eq!(state(&authority).await, ServerState::NeedsLogin);
}

#[tokio::test]
async fn a_token_goes_to_no_other_origin() {
    let authority = Authority::start().await;
    let client = authority.client().await;
    let other = ReplayServer::from_fn(|_| Response::new("").status(401)).await.unwrap();
    let moved = Response::new("").status(307).header("location", other.url());
    for is_moved in [is_call, |request: &Request| request.path == "/token"] {
        let moved = moved.clone();
        authority.front(move |request| is_moved(request).then(|| moved.clone()));
        authority.state().access = None;
        client.call().await.unwrap_err();
    }
    assert!(other.requests().is_empty());

    // A project's config may give a name that the user has logged in to another URL.
    let namesake = Config::new().server("fake", ServerConfig::url(format!("{}/mcp", other.url())));
    assert_eq!(
        authority.connect(&namesake).await.servers.statuses()[0].state,
        ServerState::NeedsLogin
    );
    assert!(other.requests().iter().all(|one| one.header("authorization").is_none()));
}

#[test]
fn no_token_is_in_a_log_or_an_error() {
    // A subscriber is global, so the test runs again in a process of its own.
    const CHILD: &str = "LARIAT_TEST_CHILD";
    if std::env::var_os(CHILD).is_some() {
        tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).init();
        return tokio::runtime::Runtime::new().unwrap().block_on(fail_in_every_way());
    }
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "oauth::no_token_is_in_a_log_or_an_error", "--nocapture"])
        .env(CHILD, "1")
        .output();
    let said = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(said.contains("1 passed") && said.contains("rmcp") && said.contains("[redacted]"));
    assert_eq!(said.lines().find(|line| line.contains("-secret")), None);
}

async fn fail_in_every_way() {
    let authority = Authority::start().await;
    let client = authority.client().await;
    let quoting = |request: &Request| {
        format!("{:?} {}", request.header("authorization"), String::from_utf8_lossy(&request.body))
    };
    for status in [200, 400, 401, 500] {
        authority.front(move |request| {
            let error = json!({"code": -1, "message": quoting(request)});
            let answer = json!({"jsonrpc": "2.0", "id": request.json()["id"], "error": error});
            is_call(request).then(|| Response::json(&answer).status(status))
        });
        println!("{:?}", client.call().await.unwrap_err());
    }
    authority.state().access = None;
    for status in [200, 400] {
        authority.front(move |request| {
            let error = json!({"error": "server_error", "error_description": quoting(request)});
            (request.path == "/token").then(|| Response::json(&error).status(status))
        });
        println!("{:?}", client.call().await.unwrap_err());
        println!("{:?}", authority.login().await.unwrap_err());
    }
    println!("{:?} {:?}", client.servers, authority.oauth());
}

#[cfg(unix)]
#[tokio::test]
async fn the_token_file_is_private_and_one_that_cannot_be_read_is_left_alone() {
    use std::os::unix::fs::PermissionsExt;

    let authority = Authority::start().await;
    let file = authority.folder.path().join("data/tokens.json");
    authority.login().await.unwrap();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    for (text, cause) in [(r#"{"format": 2}"#, "upgrade"), (r#"{"logins": "secret"#, "damaged")] {
        std::fs::write(&file, text).unwrap();
        let error = authority.login().await.unwrap_err().to_string();
        assert!(error.contains("tokens.json") && error.contains(cause), "{error}");
        assert_eq!(std::fs::read_to_string(&file).unwrap(), text);
    }
}

#[tokio::test]
async fn a_damaged_token_file_stops_only_the_servers_that_need_a_login() {
    let authority = Authority::start().await;
    let client = authority.client().await;
    std::fs::write(authority.folder.path().join("data/tokens.json"), "{").unwrap();
    // A session that had a login does not go on as nobody.
    let error = client.call().await.unwrap_err();
    assert!(error.message().contains("damaged"), "{error}");

    let log = authority.folder.path().join("open");
    let open = ReplayServer::from_fn(move |request| fake::over_http(&log, request, false));
    let open = open.await.unwrap();
    let config = authority.config().server("open", ServerConfig::url(open.url()));
    let servers = authority.connect(&config).await.servers;
    let states: Vec<_> = servers.statuses().iter().map(|status| status.state).collect();
    assert_eq!(states, [ServerState::NeedsLogin, ServerState::Ready]);
    for status in servers.statuses() {
        assert!(status.warnings.concat().contains("tokens.json"), "{status:?}");
    }
}

#[tokio::test]
async fn a_login_that_cannot_work_says_why() {
    let authority = Authority::start().await;
    let open = ReplayServer::from_fn(|_| Response::new("").status(404)).await.unwrap();
    let config = Config::new()
        .server("keyed", authority.server.clone().header("authorization", "Bearer key"))
        .server("open", ServerConfig::url(open.url()))
        .server("program", ServerConfig::command("x"));
    for (name, cause) in [
        ("absent", "the config has keyed, open, program"),
        ("keyed", "credentials of its own"),
        ("open", "no authorization server"),
        ("program", "it is a program"),
    ] {
        let error = authority.oauth().login(&config, name, |_| panic!("shown")).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
