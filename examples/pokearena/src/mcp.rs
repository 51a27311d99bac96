//! The harness's MCP tools, and beside them those of PokéArena's own adapter.
//!
//! Both sets have a `wait` and a `view`. They answer in the form of the set that joined the battle.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use lariat_harness::{McpExtension, McpSeat, McpServer, async_trait};
use reqwest::Url;
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use crate::remote::Remote;
use crate::{Action, Client, Kind};

const NO_BATTLE: &str = "you are not in a battle; call join_battle";
const NO_DATA: &str = "this needs PokéArena's own data, which this adapter does not have. Call join_battle with the battle_id practice for a battle here, and submit_team with `picks`, or with nothing for a ready-made team";

/// Serves PokéArena. `join_battle` looks for its battles at `gateway`, such as `wss://HOST`.
pub fn mcp_server(client: Client, gateway: impl Into<String>) -> McpServer {
    let adapter = Adapter { client, gateway: gateway.into(), joined: Arc::default() };
    let shared = adapter.clone();
    let join = move |link: String| {
        let adapter = shared.clone();
        async move {
            let battle = adapter.client.join(&link).await?;
            *adapter.joined() = Some(Joined { remote: battle.remote.clone(), by_id: false });
            Ok(battle)
        }
    };
    McpServer::new("pokearena", join)
        .link_help("A PokéArena share link or socket URL, or the word practice")
        .extension(adapter)
}

#[derive(Clone)]
struct Adapter {
    client: Client,
    gateway: String,
    joined: Arc<Mutex<Option<Joined>>>,
}

struct Joined {
    remote: Remote,
    /// Whether it was `join_battle` that joined, and not `join`.
    by_id: bool,
}

#[async_trait]
impl McpExtension for Adapter {
    fn amend(&self, tools: &mut Vec<Value>) {
        let field = |kind: &str, about: &str| json!({ "type": kind, "description": about });
        if let Some(act) = tools.iter_mut().find(|tool| tool["name"] == "act") {
            act["description"] = "Play an action, by `choice` or else by `kind` and `index`, then wait as `wait` does.".into();
            let schema = &mut act["inputSchema"];
            schema["required"] = json!([]);
            let fields = &mut schema["properties"];
            fields["kind"] = json!({ "type": "string", "enum": ["move", "switch"] });
            fields["index"] = field(
                "integer",
                "The slot of the move or member; move -1 is Struggle or recharging",
            );
            fields["switch_target"] =
                field("integer", "Who comes in after a move that switches out");
            fields["wait_seconds"] = field("number", "With `kind`: 60 by default, at most 120");
        }
        if let Some(wait) = tools.iter_mut().find(|tool| tool["name"] == "wait") {
            wait["inputSchema"]["properties"]["timeout_seconds"]["description"] =
                "How long to wait; 30 by default, or 60 after join_battle".into();
        }
        let tool = |name: &str, about: &str, properties: Value, required: &[&str]| {
            let schema =
                json!({ "type": "object", "properties": properties, "required": required });
            json!({ "name": name, "description": about, "inputSchema": schema })
        };
        let seat = json!({
            "battle_id": field("string", "The battle's id, or the word practice"),
            "slot": field("string", "p1 or p2"),
            "join_token": field("string", "The slot's secret token; empty against the gateway's bot"),
        });
        let picks = json!({ "picks": {
            "type": "array", "items": { "type": "object" },
            "description": r#"Six, such as {"dex_no": 26, "moves": ["surf"]}; leave out for a ready-made team"#,
        } });
        let about = "Join by id, in place of `join`. If the phase is open, call submit_team. Then call wait, and act by `kind` and `index`.";
        tools.extend([
            tool("join_battle", about, seat, &["battle_id"]),
            tool("submit_team", "Submit a team after join_battle.", picks, &[]),
            tool("leave_battle", "Leave. This gives up a battle that is not over.", json!({}), &[]),
        ]);
    }

    async fn call(
        &self,
        name: &str,
        arguments: &Map<String, Value>,
        seat: &McpSeat,
    ) -> Option<Result<Value, String>> {
        let arguments = Value::Object(arguments.clone());
        let by_id = self.joined().as_ref().is_some_and(|joined| joined.by_id);
        let by_kind = arguments["choice"].is_null() && !arguments["kind"].is_null();
        Some(match name {
            "join_battle" => self.join(&arguments, seat).await,
            "submit_team" => self.submit(&arguments).await,
            "view" if by_id => self.remote().and_then(|remote| remote.view()),
            "wait" if by_id => self.wait(&arguments).await,
            "act" if by_id || by_kind => self.act(&arguments).await,
            "leave_battle" => {
                *self.joined() = None;
                seat.leave().await.map(|()| json!({ "ok": true })).map_err(|_| NO_BATTLE.to_owned())
            }
            "leave" => {
                *self.joined() = None;
                return None;
            }
            "start_battle" | "find_pokemon" | "get_pokemon" | "list_items" | "list_natures" => {
                Err(NO_DATA.to_owned())
            }
            _ => return None,
        })
    }
}

impl Adapter {
    async fn join(&self, arguments: &Value, seat: &McpSeat) -> Result<Value, String> {
        let text = |name: &str| arguments[name].as_str().unwrap_or_default().trim();
        let (id, token) = (text("battle_id"), text("join_token"));
        let slot = if token.is_empty() { "p1".to_owned() } else { text("slot").to_lowercase() };
        let link = self.link(id, &slot, token)?;
        let joining = async {
            let battle = self.client.join_with(&link, None).await?;
            *self.joined() = Some(Joined { remote: battle.remote.clone(), by_id: true });
            Ok(battle)
        };
        seat.join(joining).await?;
        let mut result = self.remote()?.introduction().await?;
        result["battle_id"] = id.into();
        result["slot"] = slot.into();
        Ok(result)
    }

    fn link(&self, id: &str, slot: &str, token: &str) -> Result<String, String> {
        if id.is_empty() {
            return Err("give `battle_id`, a string".to_owned());
        }
        if id.eq_ignore_ascii_case("practice") {
            return Ok(id.to_owned());
        }
        let wrong = "POKEARENA_GATEWAY_URL is not valid; write it as ws://HOST:PORT or wss://HOST";
        let mut url = Url::parse(self.gateway.trim()).map_err(|_| wrong)?;
        let path = ["api", "battles", id, "play"];
        url.path_segments_mut().map_err(|()| wrong)?.pop_if_empty().extend(path);
        if !token.is_empty() {
            if !matches!(slot, "p1" | "p2") {
                return Err("give `slot`, which is p1 or p2".to_owned());
            }
            url.query_pairs_mut().append_pair("slot", slot).append_pair("token", token);
        }
        Ok(url.into())
    }

    async fn submit(&self, arguments: &Value) -> Result<Value, String> {
        let remote = self.remote()?;
        let team = match (&arguments["picks"], &arguments["team"]) {
            (Value::Null, Value::Null) => Ok(self.client.team.clone()),
            (Value::Null, _) => {
                return Err(format!("to read a team in Showdown's text, {NO_DATA}"));
            }
            (picks, _) => picks.to_string().parse(),
        };
        match team {
            Ok(team) => remote.submit(team).await,
            Err(why) => Ok(json!({ "accepted": false, "report": why.to_string() })),
        }
    }

    async fn wait(&self, arguments: &Value) -> Result<Value, String> {
        self.remote()?.wait(deadline(arguments, "timeout_seconds")?).await
    }

    async fn act(&self, arguments: &Value) -> Result<Value, String> {
        // The gateway takes an unknown kind for a move, and a missing index for 0.
        let kind = match arguments["kind"].as_str() {
            Some("move") => Kind::Move,
            Some("switch") => Kind::Switch,
            _ => return Err("give `kind`, which is move or switch, and `index`".to_owned()),
        };
        let index = arguments["index"].as_i64().ok_or("give `index`, a whole number")?;
        let switch_target = match &arguments["switch_target"] {
            Value::Null => None,
            slot => Some(slot.as_i64().ok_or("`switch_target` must be a whole number")?),
        };
        let deadline = deadline(arguments, "wait_seconds")?;
        self.remote()?.act(Action { kind, index, switch_target }, deadline).await
    }

    fn remote(&self) -> Result<Remote, String> {
        Ok(self.joined().as_ref().ok_or(NO_BATTLE)?.remote.clone())
    }

    fn joined(&self) -> MutexGuard<'_, Option<Joined>> {
        self.joined.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn deadline(arguments: &Value, name: &str) -> Result<Instant, String> {
    let seconds = match &arguments[name] {
        Value::Null => 60.0,
        given => given.as_f64().ok_or_else(|| format!("`{name}` must be a number"))?,
    };
    Ok(Instant::now() + Duration::from_secs_f64(seconds.clamp(1.0, 120.0)))
}
