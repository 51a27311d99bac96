//! `pokearena-mcp`, called as a prompt for PokéArena's own adapter calls it.

use lariat_harness::Ending;
use lariat_mcp::tools::{Ruling, Scheduler};
use lariat_mcp::{Config, Registry, ServerConfig, Servers};
use pokearena::Client;
use pokearena_gateway::Gateway;
use reqwest::Url;
use serde_json::{Value, json};

use crate::{first_action, gateway};

struct Adapter {
    _servers: Servers,
    scheduler: Scheduler,
}

impl Adapter {
    async fn start(gateway: &Gateway) -> Self {
        let program = ServerConfig::command(env!("CARGO_BIN_EXE_pokearena-mcp"))
            .env("POKEARENA_GATEWAY_URL", format!("ws://{}/", gateway.address()));
        let registry = Registry::new();
        let servers = Servers::start(&Config::new().server("arena", program), &registry).await;
        assert_eq!((servers.failures(), servers.skipped()), (&[][..], &[][..]));
        let scheduler = Scheduler::new().registry(registry).policy(|_, _| Ruling::Allow);
        Self { _servers: servers, scheduler }
    }

    async fn text(&self, tool: &str, input: Value) -> Result<String, String> {
        let reply = self.scheduler.call(&format!("arena__{tool}"), input).await;
        Ok(reply.map_err(|error| error.to_string())?.output.to_text().into_owned())
    }

    async fn call(&self, tool: &str, input: Value) -> Value {
        serde_json::from_str(&self.text(tool, input).await.unwrap()).unwrap()
    }

    async fn refuses(&self, tool: &str, input: Value, why: &str) {
        let error = self.text(tool, input).await.unwrap_err();
        assert!(error.contains(why), "{error}");
    }
}

/// The arguments of `join_battle` for a link.
fn seat(link: &str) -> Value {
    let url = Url::parse(link).unwrap();
    let field = |name| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value);
    let id = field("battle").unwrap_or_else(|| url.path().split('/').nth(3).unwrap().into());
    let (slot, token) = (field("slot").unwrap_or_default(), field("token").unwrap_or_default());
    json!({ "battle_id": id, "slot": slot, "join_token": token })
}

fn picks(dex_no: impl Fn(u32) -> u32) -> Value {
    let picks: Vec<_> =
        (1..=6).map(|n| json!({ "dex_no": dex_no(n), "moves": ["surf"] })).collect();
    json!({ "picks": picks })
}

#[tokio::test]
async fn a_whole_battle_is_played_by_kind_and_index() {
    for lists_actions in [true, false] {
        let gateway = gateway(|settings| settings.legal_actions = lists_actions).await;
        let (adapter, [theirs, ours]) = (Adapter::start(&gateway).await, gateway.between_clients());
        let rival = Client::new().join(&theirs).await.unwrap();
        let rival = tokio::spawn(async move { first_action().play(rival).await });
        let joined = json!({
            "battle_id": seat(&ours)["battle_id"], "slot": "p2", "phase": "open",
            "your_trainer": "Blue", "opponent_trainer": "Red",
        });
        assert_eq!(adapter.call("join_battle", seat(&ours)).await, joined);
        assert_eq!(adapter.call("submit_team", picks(|n| n)).await, json!({ "accepted": true }));

        let mut now = adapter.call("wait", json!({})).await;
        assert_eq!(now["view"]["self"]["team"][0]["dex_no"], 1);
        assert_eq!(adapter.call("view", json!({})).await, now["view"]);
        while now["terminal"] != true {
            let turn = now["view"]["turn"].clone();
            now = adapter.call("act", now["view"]["legal_actions"][0].clone()).await;
            assert_eq!(
                json!([now["accepted"], now["ready"], now["turn"]]),
                json!([true, true, turn])
            );
            assert!(now["recent_log"][0]["text"].is_string(), "{now}");
        }
        let expected = match rival.await.unwrap().unwrap().result.ending {
            Ending::Won => json!([0, "lost"]),
            Ending::Lost => json!([1, "won"]),
            _ => json!([2, "draw"]),
        };
        assert_eq!(json!([now["winner"], now["outcome"]]), expected);
        assert_eq!(adapter.call("leave_battle", json!({})).await, json!({ "ok": true }));
    }
}

#[tokio::test]
async fn a_refused_team_or_action_can_be_tried_again() {
    let gateway = gateway(|_| {}).await;
    let adapter = Adapter::start(&gateway).await;
    adapter.call("join_battle", seat(&gateway.against_bot())).await;
    let waited = adapter.call("wait", json!({ "timeout_seconds": 1 })).await;
    assert_eq!(waited, json!({ "ready": false, "recent_log": [] }));
    adapter.refuses("act", json!({ "kind": "move", "index": 0 }), "call wait").await;
    adapter.refuses("submit_team", json!({ "team": "Pikachu @ Light Ball" }), "own data").await;
    for (team, why) in [(json!({ "picks": [] }), "six picks"), (picks(|_| 0), "invalid team")] {
        let refused = adapter.call("submit_team", team).await;
        assert!(refused["accepted"] == false && refused["report"].as_str().unwrap().contains(why));
    }
    assert_eq!(adapter.call("submit_team", json!({})).await["accepted"], true);
    adapter.refuses("submit_team", json!({}), "team selection is over").await;

    let before = adapter.call("wait", json!({})).await;
    assert_eq!(before.get("error"), None);
    adapter.refuses("act", json!({ "kind": "move" }), "give `index`").await;
    let refused = adapter.call("act", json!({ "kind": "switch", "index": 0 })).await;
    assert_eq!(json!([refused["accepted"], refused["ready"]]), json!([false, true]));
    assert!(refused["error"].as_str().unwrap().contains("not legal"));
    let taken = adapter.call("act", json!({ "kind": "switch", "index": 1 })).await;
    assert_eq!((&taken["view"]["self"]["active"], taken.get("error")), (&json!(1), None));
}

#[tokio::test]
async fn leaving_gives_the_battle_up_and_frees_the_adapter_for_either_set_of_tools() {
    let gateway = gateway(|settings| settings.reconnect_time = std::time::Duration::ZERO).await;
    let (adapter, [ours, theirs]) = (Adapter::start(&gateway).await, gateway.between_clients());
    let mut wrong = seat(&ours);
    wrong["join_token"] = "x&slot=p2".into();
    adapter.refuses("join_battle", wrong, "token is wrong").await;
    adapter.refuses("leave_battle", json!({}), "not in a battle").await;

    let rival = Client::new().join(&theirs).await.unwrap();
    adapter.call("join_battle", seat(&ours)).await;
    adapter.refuses("join", json!({ "link": "practice" }), "you are in a game").await;
    adapter.call("leave_battle", json!({})).await;
    assert_eq!(first_action().play(rival).await.unwrap().result.ending, Ending::Abandoned);

    adapter.text("join", json!({ "link": "practice" })).await.unwrap();
    assert!(adapter.text("wait", json!({})).await.unwrap().contains("Legal actions:"));
    assert!(adapter.text("act", json!({ "choice": 0 })).await.unwrap().contains("your_turn"));
    assert_eq!(
        adapter.call("act", json!({ "kind": "switch", "index": 1 })).await["accepted"],
        true
    );
}
