use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use lariat_agent_loop::{LanguageModel, async_trait};
use lariat_server::chat::{ChatAgent, ChatProvider, Provider, ProviderSettings, SettingsSource};
use lariat_server::{ChatService, Error, ErrorKind, MemoryStore, Server};
use lariat_testkit::ScriptedModel;
use serde_json::{Value, json};

use crate::rig::*;

struct Unset;

#[async_trait]
impl SettingsSource for Unset {
    async fn load(&self, _: &str) -> Result<ProviderSettings, Error> {
        Ok(ProviderSettings::default())
    }
}

/// Its models call their tool if they have one, and then say who they are and what they were told.
struct Local;

impl Provider for Local {
    fn name(&self) -> &str {
        "local"
    }

    fn language_model(&self, id: &str) -> Result<Arc<dyn LanguageModel>, Error> {
        let id = id.to_owned();
        Ok(Arc::new(ScriptedModel::from_fn(move |call| {
            match (call.tools.len(), call.prompt.len()) {
                (1, 2) => calls("pay"),
                _ => says(&format!("{id}: {}", call.prompt[0].text())),
            }
        })))
    }
}

fn replica(store: &MemoryStore) -> Replica {
    let pay = Counter::open().tool("pay").needs_approval();
    let payer = ChatAgent::new("payer", move |agent| agent.system("Pay.").tool(pay.clone()));
    let service = ChatService::builder(Unset)
        .provider(
            ChatProvider::new("local", "Local", |_| Ok(Local)).needs_key(false).models(["small"]),
        )
        .provider(ChatProvider::new("hosted", "Hosted", |_| Ok(Local)))
        .agent(ChatAgent::new("helper", |agent| agent.system("Help.")))
        .agent(payer.command("rush", "Hurry."));
    Replica::start(Server::builder(service.build().unwrap(), Arc::new(store.clone())))
}

fn body(mut choice: Value) -> Value {
    (choice["id"], choice["message"]) = ("c".into(), user("u", "Hi"));
    choice
}

#[tokio::test]
async fn the_chosen_agent_goes_on_with_its_run_on_another_replica() {
    let store = MemoryStore::new();
    let choice = json!({"agent": "payer", "provider": "local", "model": "big", "command": "/rush"});
    let first = replica(&store);
    let mut reply = Stream::open(first.post("chat", body(choice))).await.reply().await;
    reply.approve(true);
    assert_eq!(replica(&store).go_on(reply).await.text(), "big: Pay.\n\nHurry.");
    assert_eq!(first.say("And now?").await.text(), "small: Help.");
}

#[tokio::test]
async fn what_can_be_chosen_is_listed_and_the_rest_refused_before_the_stream() {
    let server = replica(&MemoryStore::new());
    let listed = json_of(server.get("agents")).await;
    assert_eq!(listed["agents"][1], json!({"name": "payer", "commands": ["rush"]}));
    assert_eq!(listed["providers"][1]["name"], "hosted");
    let models = json_of(server.get("models?provider=local")).await;
    assert_eq!((&models["models"], &models["isStatic"]), (&json!([{"id": "small"}]), &json!(true)));
    for (choice, cause) in [
        (json!({"agent": "x"}), "Unknown agent: x"),
        (json!({"provider": "x"}), "Provider 'x' is not supported"),
        (json!({"provider": "hosted"}), "Hosted API key is not configured"),
    ] {
        assert_refused(answer_to(server.post("chat", body(choice))).await, 400, cause);
    }
    assert_eq!(answer_to(server.get("chat/c")).await.0, 404);
}

/// Settings that cannot be read the next so many times.
struct Flaky(AtomicUsize, ErrorKind);

#[async_trait]
impl SettingsSource for Flaky {
    async fn load(&self, _: &str) -> Result<ProviderSettings, Error> {
        match self.0.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1)) {
            Ok(_) => Err(Error::new(self.1, "the settings cannot be read")),
            Err(_) => Ok(ProviderSettings::default()),
        }
    }
}

#[tokio::test]
async fn a_failover_waits_for_settings_that_cannot_be_read() {
    for (failures, kind, status) in [
        (3, ErrorKind::Storage, "completed"),
        (1, ErrorKind::InvalidRequest, "completed"),
        (usize::MAX, ErrorKind::InvalidRequest, "failed"),
    ] {
        let (store, counter) = (MemoryStore::new(), Counter::default());
        let start = |failures: usize| {
            let pay = counter.tool("pay");
            let local = ChatProvider::new("local", "Local", |_| Ok(Local)).needs_key(false);
            let service = ChatService::builder(Flaky(failures.into(), kind))
                .provider(local.models(["small"]))
                .agent(ChatAgent::new("payer", move |it| it.system("Pay.").tool(pay.clone())));
            let server = Server::builder(service.build().unwrap(), store.clone());
            Replica::start(server.lease(Duration::from_secs(1)).drain_timeout(Duration::ZERO))
        };
        let first = start(0);
        drop(Stream::open(first.submit(user("u", "Hi"))).await);
        until(async || counter.runs() == 1).await;
        first.shutdown.cancel();
        first.served.await.unwrap().unwrap();

        let second = start(failures);
        second.last_message().await;
        assert_eq!(second.conversation().await["messages"][1]["metadata"]["status"], status);
    }
}
