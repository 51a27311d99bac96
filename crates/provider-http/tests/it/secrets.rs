use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::*;

const KEY: &str = "made-up-key-123";

#[track_caller]
fn assert_hidden(error: &Error) {
    assert!(!json!(error).to_string().contains("made-up"), "{error}");
}

#[tokio::test]
async fn a_secret_that_the_server_echoes_is_blanked_out() {
    let echo = json!({ "error": format!("{KEY} is wrong") });
    let at_the_cut = format!("{} {KEY}", "x".repeat(290));
    for response in [
        Response::json(&echo).status(401),
        Response::ndjson([echo.clone()]),
        Response::new(format!("<p>{KEY}</p>")),
        Response::new(at_the_cut).status(500),
    ] {
        let server = serve(response).await;
        for settings in [
            at(&server).api_key(KEY),
            at(&server).header("X-Api-Key", KEY),
            at(&server).token_source(|| async { Ok(KEY.to_owned()) }),
            Settings::new().base_url(format!("{}?key={KEY}", server.url())),
            Settings::new().base_url(server.url().replace("//", &format!("//me:{KEY}@"))),
        ] {
            let transport = acme(settings.clone());
            let shown = format!("{settings:?} {transport:?} {:?}", transport.get("list"));
            assert!(!shown.contains("made-up"), "{shown}");
            assert_hidden(&transport.get("list").json::<u8>().await.unwrap_err());
            assert_hidden(&read::<NDJSON>(settings).await.1.unwrap());
        }
    }
}

#[tokio::test]
async fn a_malformed_key_or_header_is_refused_without_being_quoted() {
    let server = serve(Response::new("")).await;
    let error = read::<SSE>(at(&server).api_key(format!("{KEY}\r\nx: y"))).await.1.unwrap();
    assert_error(&error, K::InvalidRequest, "line break");
    assert_hidden(&error);
    let whole_line = at(&server).header(format!("Authorization: Bearer {KEY}"), "");
    assert_hidden(&Transport::new(ACME, whole_line).unwrap_err());
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn a_key_never_follows_a_redirect() {
    let other = serve(Response::json(&json!(1))).await;
    let server = serve(Response::new("").status(307).header("location", other.url())).await;
    let settings = at(&server).api_key("made-up-key").header("x-team", "red");
    assert_error(&read::<SSE>(settings.clone()).await.1.unwrap(), K::Protocol, other.url());
    assert!(other.requests().is_empty());
    assert_eq!(acme(settings).get("file").follow_redirects().json::<u8>().await, Ok(1));
    let followed = &other.requests()[0];
    assert_eq!((followed.header("authorization"), followed.header("x-team")), (None, None));
}

#[tokio::test]
async fn a_redirect_loop_ends() {
    let server = serve(Response::new("").status(302).header("location", "/again")).await;
    let error = acme(at(&server)).get("file").follow_redirects().send().await.unwrap_err();
    assert_eq!((error.kind(), server.requests().len()), (K::Protocol, 11));
}

#[tokio::test]
async fn tokens_are_fresh_and_a_calls_headers_win() {
    let server = serve(Response::ndjson([json!(null)])).await;
    let count = AtomicUsize::new(0);
    let settings = at(&server).header("x-team", "red").token_source(move || {
        std::future::ready(Ok(format!("t{}\n", count.fetch_add(1, Ordering::Relaxed))))
    });
    let (transport, mut call) = (acme(settings), CallOptions::default());
    open::<NDJSON>(&transport, &call).await.unwrap();
    call.headers.push(("X-Team".into(), "blue".into()));
    open::<NDJSON>(&transport, &call).await.unwrap();
    let requests = server.requests();
    let sent: Vec<_> =
        requests.iter().map(|r| [r.header("authorization"), r.header("x-team")]).collect();
    assert_eq!(json!(sent), json!([["Bearer t0", "red"], ["Bearer t1", "blue"]]));
}

#[tokio::test]
async fn a_token_source_that_hangs_times_out() {
    let server = serve(Response::new("")).await;
    let settings = at(&server).token_source(std::future::pending);
    let (_, error) = read::<SSE>(settings.response_timeout(Duration::from_millis(1))).await;
    assert_error(&error.unwrap(), K::Timeout, "token source");
}

#[tokio::test]
async fn loopback_bypasses_the_proxy_and_a_path_stays_under_the_base() {
    let (proxy, server) = (serve(Response::new("")).await, serve(Response::new("")).await);
    let settings = Settings::new().base_url(format!("{}/v1/", server.url())).proxy(proxy.url());
    acme(settings).get("../a b?c").query("q", "&").send().await.unwrap();
    assert_eq!(server.requests()[0].path, "/v1/a%20b%3Fc?q=%26");
    assert!(proxy.requests().is_empty());
}

#[test]
fn a_proxy_of_another_scheme_is_refused_by_name() {
    for scheme in ["htp", "socks5"] {
        let settings = Settings::new().proxy(format!("{scheme}://me:hush@127.0.0.1:1"));
        let error = Transport::new(ACME, settings).unwrap_err();
        assert_error(&error, K::InvalidRequest, &format!("the scheme '{scheme}'"));
        assert!(!error.to_string().contains("hush"), "{error}");
    }
    for url in ["HTTP://127.0.0.1:1", "127.0.0.1:1", "localhost:1"] {
        acme(Settings::new().proxy(url));
    }
}

#[tokio::test]
async fn the_users_own_client_sends_the_request_with_the_key() {
    let server = serve(Response::ndjson([json!("Hi"), Value::Null])).await;
    let client = reqwest::Client::builder().no_proxy().user_agent("mine").build().unwrap();
    let transport = acme(at(&server).api_key("key").reqwest_0_13_client(client));
    let response = open::<NDJSON>(&transport, &CallOptions::default()).await.unwrap();
    assert_eq!(drain(response.stream).await, ("Hi".into(), None));
    let request = &server.requests()[0];
    let sent = ["user-agent", "authorization"].map(|name| request.header(name));
    assert_eq!(sent, [Some("mine"), Some("Bearer key")]);
}
