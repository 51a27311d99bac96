use std::sync::Arc;

use lariat_agent_loop::{Context, Tool};
use lariat_server::axum::routing::get;
use lariat_server::{Caller, MemoryStore, Server, ServerBuilder, axum};
use lariat_testkit::ScriptedModel;
use reqwest::Method;
use serde_json::json;

use crate::rig::*;

fn server() -> ServerBuilder {
    let whoami =
        Tool::new_with_context("whoami", "The caller", |(), context: Context| async move {
            Ok(context.value::<Caller>().unwrap().name().to_owned())
        });
    let model = ScriptedModel::new([calls("whoami"), says("Done.")]);
    Server::builder(agent(&model, [whoami.needs_approval()]), Arc::new(MemoryStore::new()))
}

#[tokio::test]
async fn on_loopback_foreign_hosts_and_origins_are_refused() {
    let server =
        Replica::start(server().allow_host("Proxy.test").allow_origin(" https://App.test:443/"));
    let own = format!("http://{}", server.address);
    for (header, value, status) in [
        ("host", "localhost:1", 200),
        ("host", "[::1]:1", 200),
        ("host", "proxy.test:8443", 200),
        ("host", "evil.test", 403),
        ("host", "localhost.evil.test", 403),
        ("host", "127.0.0.1.evil.test", 403),
        ("origin", &own, 200),
        ("origin", "https://app.test", 200),
        ("origin", "http://app.test", 403),
        ("origin", "http://localhost:1", 403),
        ("origin", "null", 403),
    ] {
        assert_eq!(answer_to(server.get("chat").header(header, value)).await.0, status, "{value}");
    }
    let preflight = server.request(Method::OPTIONS, "chat").header("origin", "https://app.test");
    let allowed = preflight.header("access-control-request-headers", RESETS).send().await.unwrap();
    assert_eq!(allowed.status(), 204);
    assert_eq!(allowed.headers()["access-control-allow-origin"], "https://app.test");
    assert_eq!(allowed.headers()["access-control-allow-headers"], RESETS);
}

#[tokio::test]
async fn another_address_needs_a_token_and_a_token_guards_all_but_health() {
    let refusal = server().build().unwrap().bind("0.0.0.0:0".parse().unwrap()).unwrap_err();
    assert!(refusal.to_string().contains("LARIAT_SERVER_TOKEN"), "{refusal}");
    assert!(server().token(" ").build().is_err());
    assert!(server().allow_origin("*").build().is_err());

    let guarded = server().token("s3cret\n");
    assert!(!format!("{guarded:?}").contains("s3cret"));
    let server = Replica::start(guarded);
    assert_eq!(json_of(server.get("health")).await["status"], "ok");
    for path in ["chat", "chat/c", "chat/c/stream", "approvals", "agents", "models"] {
        assert_refused(answer_to(server.get(path)).await, 401, "Bearer");
    }
    assert_eq!(answer_to(server.submit(user("u", "Hi")).bearer_auth("s3cre")).await.0, 401);
    assert_eq!(answer_to(server.get("chat").bearer_auth("s3cret")).await.0, 200);
}

#[tokio::test]
async fn callers_see_only_their_own_conversations() {
    let server = Replica::start(server().caller(|request| async move {
        Some(request.headers.get("user")?.to_str().ok()?.to_owned())
    }));
    assert_eq!(answer_to(server.get("chat")).await.0, 401);
    let post = server.post("chat", json!({"id": "b/c", "message": user("u", "Hi")}));
    let mut reply = Stream::open(post.header("user", "a")).await.reply().await;
    let approval =
        format!("approvals/{}", reply.part("tool-whoami")["approval"]["id"].as_str().unwrap());

    for (other, chat) in [("b", "chat/b%2Fc"), ("a/b", "chat/c")] {
        for request in [
            server.get(chat),
            server.get(&format!("{chat}/approvals")),
            server.post(&format!("{chat}/{approval}"), json!({"approved": true})),
            server.post(&format!("{chat}/stop"), ""),
            server.request(Method::DELETE, chat),
        ] {
            assert_eq!(answer_to(request.header("user", other)).await.0, 404);
        }
        assert_eq!(
            json_of(server.get("chat").header("user", other)).await["conversations"],
            json!([])
        );
        assert_eq!(
            json_of(server.get("approvals").header("user", other)).await["approvals"],
            json!([])
        );
    }
    reply.approve(true);
    let post = server.post("chat", json!({"id": "b/c", "message": reply.message()}));
    let mut reply = reply.extended_by(&Stream::open(post.header("user", "a")).await.rest().await);
    assert_eq!(reply.part("tool-whoami")["output"], "a");
}

#[tokio::test]
async fn the_routes_mount_in_an_application_and_leave_its_own_alone() {
    let server = server().build().unwrap();
    let app =
        axum::Router::new().route("/", get(|| async { "home" })).nest("/{tenant}", server.router());
    let listener = server.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let base = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app.with_state(7u8)).into_future());
    let get =
        |path: &str, host| answer_to(http().get(format!("{base}{path}")).header("host", host));
    assert_eq!(get("/", "example.test").await, (200, "home".into()));
    assert_eq!(get("/t/api/chat/c/stream", "localhost").await.0, 204);
    assert_eq!(get("/t/api/chat/c/stream", "example.test").await.0, 403);
}
