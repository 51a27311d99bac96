use std::sync::atomic::{AtomicUsize, Ordering};

use lariat_ollama::{Ollama, Settings};
use lariat_testkit::{ReplayServer, Response};
use serde_json::json;

use super::*;

/// A real HTTP backend at `url`, registered as a provider that needs a key.
fn hosted(url: &str) -> (ChatService, Arc<Stored>) {
    let stored = Arc::new(Stored::default());
    stored.set(ProviderSettings::new().with_base_url(url));
    let provider = ChatProvider::new("gemini", "Gemini", |stored| {
        let settings = Settings::new().base_url(stored.base_url().unwrap());
        Ollama::new(settings.api_key(stored.api_key().unwrap()))
    });
    let service = ChatService::builder(stored.clone()).provider(provider.models(["known"]));
    (service.agent(plain()).build().unwrap(), stored)
}

fn idle() -> ChatProvider {
    scripted(&ScriptedModel::new([]))
}

#[tokio::test]
async fn errors_before_the_stream_have_their_exact_texts() {
    let server = ReplayServer::start([]).await.unwrap();
    let (service, _) = hosted(server.url());
    for (agent, provider, text) in [
        ("helper", "gemini", "Gemini API key is not configured"),
        ("helper", "x", "Provider 'x' is not supported"),
        ("x", "gemini", "Unknown agent: x"),
    ] {
        let request = ChatRequest::new("s", Choice::new(agent, provider), "Hi");
        assert_eq!(service.send(request).await.unwrap_err().to_string(), text);
    }
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn a_changed_setting_takes_effect_on_the_next_request() {
    let answer = json!({"message": {"content": "Yes"}, "done": true, "done_reason": "stop"});
    let server = ReplayServer::from_fn(move |_| Response::ndjson([answer.clone()])).await.unwrap();
    let (service, stored) = hosted(server.url());
    let at_server = ProviderSettings::new().with_base_url(server.url());
    let choice = Choice::new(" Helper", "GEMINI ");
    let send = |choice: &Choice| service.send(ChatRequest::new("s", choice.clone(), "Hi"));
    for (key, default, chosen) in [("k1", "", ""), ("k2", "stored", ""), ("k2", "stored", "own")] {
        stored.set(at_server.clone().with_api_key(key).with_default_model(default));
        assert_eq!(send(&choice.clone().model(chosen)).await.unwrap().finish().await.text, "Yes");
    }
    let sent = server.requests();
    let sent: Vec<_> =
        sent.iter().map(|one| json!([one.header("authorization"), one.json()["model"]])).collect();
    assert_eq!(
        json!(sent),
        json!([["Bearer k1", "known"], ["Bearer k2", "stored"], ["Bearer k2", "own"]])
    );
    stored.set(at_server);
    assert_eq!(send(&choice).await.unwrap_err().kind(), ErrorKind::Auth);
}

#[tokio::test]
async fn the_cache_keeps_the_agents_used_last() {
    let builds = Arc::new(AtomicUsize::new(0));
    let count = builds.clone();
    let counted = ChatAgent::new("helper", move |agent| {
        count.fetch_add(1, Ordering::Relaxed);
        agent
    });
    let service = ChatService::builder(Stored::default()).provider(idle()).agent(counted);
    let service = service.cache_size(2).build().unwrap();
    for (model, expected) in [("a", 1), ("b", 2), ("a", 2), ("c", 3), ("a", 3), ("b", 4)] {
        let agent = service.agent(&choice().model(model)).await.unwrap();
        assert_eq!((agent.model().model_id(), builds.load(Ordering::Relaxed)), (model, expected));
    }
}

#[tokio::test]
async fn simultaneous_requests_build_a_provider_once_and_off_the_runtime() {
    let threads = Arc::new(Mutex::new(Vec::new()));
    let seen = threads.clone();
    let provider = ChatProvider::new("scripted", "Scripted", move |_| {
        seen.lock().unwrap().push(std::thread::current().id());
        Ok(Scripted(ScriptedModel::new([])))
    });
    let service = ChatService::builder(Stored::default()).provider(provider.needs_key(false));
    let (service, chosen) = (service.agent(plain()).build().unwrap(), choice().model("m"));
    futures::future::try_join_all((0..8).map(|_| service.agent(&chosen))).await.unwrap();
    let threads = threads.lock().unwrap().clone();
    assert!(threads.len() == 1 && threads[0] != std::thread::current().id(), "{threads:?}");

    let error = service.agent(&choice()).await.unwrap_err();
    assert!(error.to_string().starts_with("Scripted has no default model"), "{error}");
}

#[tokio::test]
async fn checking_a_key_gives_a_reason_and_never_fails() {
    let server = ReplayServer::start([
        Response::json(&json!({"models": []})),
        Response::json(&json!({"error": "bad key sk-wrong"})).status(401),
        Response::json(&json!({"models": []})).truncate(3).then_cut(),
    ]);
    let server = server.await.unwrap();
    let (service, _) = hosted(server.url());
    let reason = async |provider, key| {
        let check = service.check_key(provider, key).await;
        assert_eq!(check.valid, check.reason.is_none());
        check.reason
    };
    assert_eq!(reason("gemini", " \n").await.unwrap(), "API key is empty");
    assert_eq!(reason("x", "k").await.unwrap(), "Provider 'x' is not supported");
    assert!(server.requests().is_empty());

    assert_eq!(reason("gemini", " sk-right\n").await, None);
    assert_eq!(server.requests()[0].header("authorization"), Some("Bearer sk-right"));
    let refused = reason("gemini", "sk-wrong").await.unwrap();
    assert!(refused.contains("401") && !refused.contains("sk-wrong"), "{refused}");
    let broken = reason("gemini", "sk-right").await.unwrap();
    assert!(broken.contains("connection"), "{broken}");
}

#[tokio::test]
async fn models_come_from_the_provider_or_else_from_the_marked_list() {
    let listed = Response::json(&json!({"models": [{"name": "real"}]}));
    let server = ReplayServer::start([listed, Response::new("").status(500)]).await.unwrap();
    let (service, stored) = hosted(server.url());
    let list = async || {
        let list = service.models("gemini").await.unwrap();
        (list.models[0].id.clone(), list.is_static, list.error.map(|error| error.kind()))
    };
    assert_eq!(list().await, ("known".into(), true, Some(ErrorKind::Auth)));
    stored.set(ProviderSettings::new().with_base_url(server.url()).with_api_key("k"));
    assert_eq!(list().await, ("real".into(), false, None));
    assert_eq!(list().await, ("known".into(), true, Some(ErrorKind::Server)));
    assert!(service.models("x").await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_silent_provider_does_not_hold_up_a_settings_form() {
    let service = ChatService::builder(Stored::default()).provider(idle()).agent(plain());
    let service = service.build().unwrap();
    assert!(service.models("scripted").await.unwrap().is_static);
    let reason = service.check_key("scripted", "").await.reason.unwrap();
    assert_eq!(reason, "Scripted did not answer within 15s; check its URL");
}

#[test]
fn a_name_cannot_be_registered_twice() {
    let service = ChatService::builder(Stored::default()).provider(idle()).agent(plain());
    let error = service.agent(ChatAgent::new("Helper", |agent| agent)).build().unwrap_err();
    assert_eq!(error.to_string(), "the agent 'Helper' is registered twice; rename one");
}

#[tokio::test]
async fn a_form_can_check_and_list_with_settings_that_are_not_saved() {
    let listing = |name: &'static str| {
        ReplayServer::from_fn(move |request| match request.header("authorization") {
            Some("Bearer sk-wrong") => Response::json(&json!({"error": "sk-wrong"})).status(401),
            _ => Response::json(&json!({"models": [{"name": name, "model": name}]})),
        })
    };
    let (old, new) = (listing("old").await.unwrap(), listing("new").await.unwrap());
    let (service, stored) = hosted(old.url());
    stored.set(ProviderSettings::new().with_base_url(old.url()).with_api_key("sk-saved"));
    let typed = |key| ProviderSettings::new().with_base_url(new.url()).with_api_key(key);

    let keyless = service.check_settings("gemini", &typed(" ")).await;
    assert_eq!(keyless.reason.as_deref(), Some("API key is empty"));
    assert!(service.models_with("gemini", &typed("")).await.unwrap().is_static);
    assert!(new.requests().is_empty());

    assert!(service.check_settings("gemini", &typed("sk-typed")).await.valid);
    let list = service.models_with("gemini", &typed("sk-typed")).await.unwrap();
    assert_eq!((&*list.models[0].id, list.is_static), ("new", false));
    assert!(
        new.requests().iter().all(|one| one.header("authorization") == Some("Bearer sk-typed"))
    );

    let refused = service.check_settings("gemini", &typed("sk-wrong")).await.reason.unwrap();
    assert!(refused.contains("401") && !refused.contains("sk-wrong"), "{refused}");
    let list = service.models_with("gemini", &typed("sk-wrong")).await.unwrap();
    assert_eq!((&*list.models[0].id, list.is_static), ("known", true));

    assert!(old.requests().is_empty());
    assert_eq!(service.models("gemini").await.unwrap().models[0].id, "old");
}
