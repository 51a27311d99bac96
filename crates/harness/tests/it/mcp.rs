use std::time::Duration;

use lariat_harness::{Error, ErrorKind, McpServer};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::task::JoinHandle;

use crate::{Doors, RENDERED, doors};

struct Client {
    pipe: BufReader<DuplexStream>,
    server: JoinHandle<Result<(), Error>>,
    id: u32,
}

impl Client {
    async fn start(game: &Doors) -> Self {
        let game = game.clone();
        let server = McpServer::new("doors", move |link| {
            let game = (link == "hall").then(|| game.clone());
            async { game.ok_or_else(|| Error::new(ErrorKind::InvalidRequest, "no such hall")) }
        });
        let (ours, theirs) = tokio::io::duplex(1 << 16);
        let (input, output) = tokio::io::split(theirs);
        let server = tokio::spawn(server.serve(input, output));
        let mut client = Self { pipe: BufReader::new(ours), server, id: 0 };
        let hello = json!({
            "protocolVersion": "2025-11-25", "capabilities": {},
            "clientInfo": { "name": "test", "version": "1" },
        });
        client.request("initialize", hello).await;
        client.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await;
        client
    }

    /// A client whose turn it is.
    async fn playing(game: &Doors) -> Self {
        let mut client = Self::start(game).await;
        assert_eq!(client.ok("join", json!({ "link": "hall" })).await["rules"], "Open a door.");
        assert_eq!(client.ok("wait", json!({})).await["status"], "your_turn");
        client
    }

    async fn send(&mut self, message: Value) {
        self.pipe.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    async fn request(&mut self, method: &str, params: Value) -> Value {
        self.id += 1;
        self.send(json!({ "jsonrpc": "2.0", "id": self.id, "method": method, "params": params }))
            .await;
        let mut line = String::new();
        self.pipe.read_line(&mut line).await.unwrap();
        serde_json::from_str(&line).unwrap()
    }

    async fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({ "name": name, "arguments": arguments })).await["result"]
            .take()
    }

    async fn ok(&mut self, name: &str, arguments: Value) -> Value {
        let mut result = self.call(name, arguments).await;
        assert_eq!(result["isError"], false, "{result}");
        result["structuredContent"].take()
    }

    async fn fails(&mut self, name: &str, arguments: Value, why: &str) {
        let result = self.call(name, arguments).await;
        assert_eq!(result["isError"], true, "{result}");
        assert!(result["content"][0]["text"].as_str().unwrap().contains(why), "{result}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_plays_from_the_text_that_a_model_gets() {
    let game = Doors { locked: vec!["green"], ..doors() };
    let mut client = Client::playing(&game).await;
    let tools = client.request("tools/list", json!({})).await;
    let names: Vec<_> =
        tools["result"]["tools"].as_array().unwrap().iter().map(|t| &t["name"]).collect();
    assert_eq!(names, ["join", "view", "wait", "act", "leave"]);

    let view = client.call("view", json!({})).await;
    assert!(view["content"][0]["text"].as_str().unwrap().starts_with(RENDERED));
    let refused = client.ok("act", json!({ "choice": 1 })).await;
    assert_eq!(refused["refused"], "action 1 was refused: green is locked");
    assert_eq!(refused["actions"][1], json!({ "choice": 2, "label": "blue" }));
    assert_eq!(client.ok("act", json!({ "choice": "2", "turn": 1 })).await["outcome"], "won");
    assert_eq!(game.log(), ["green", "blue"]);
    client.ok("join", json!({ "link": "hall" })).await;
}

#[tokio::test(start_paused = true)]
async fn a_wrong_call_is_an_error_result_and_plays_nothing() {
    let game = doors();
    let mut client = Client::start(&game).await;
    for tool in ["view", "wait", "act", "leave"] {
        client.fails(tool, json!({}), "call join").await;
    }
    client.fails("join", json!({}), "give `link`").await;
    client.fails("join", json!({ "link": "attic" }), "no such hall").await;
    let unknown = client.request("tools/call", json!({ "name": "cheat" })).await;
    assert_eq!(unknown["error"]["code"], -32602);

    let mut client = Client::playing(&game).await;
    client.fails("join", json!({ "link": "hall" }), "call leave").await;
    client.fails("act", json!({}), "give `choice`").await;
    client.fails("act", json!({ "choice": 3 }), "choose one of 0, 1, 2").await;
    client.fails("act", json!({ "choice": 0, "turn": 2 }), "moved on").await;
    client.fails("act", json!({ "choice": 0, "timeout_seconds": -1 }), "timeout_seconds").await;
    assert!(game.log().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_runs_out_loses_nothing() {
    let game = Doors { delay: Duration::from_secs(200), ..doors() };
    let mut client = Client::playing(&game).await;
    assert_eq!(client.ok("act", json!({ "choice": 0 })).await["status"], "waiting");
    client.fails("act", json!({ "choice": 0 }), "not your turn").await;
    assert_eq!(client.ok("wait", json!({ "timeout_seconds": 1e300 })).await["status"], "waiting");
    assert_eq!(client.ok("wait", json!({ "timeout_seconds": 60 })).await["status"], "over");
    assert_eq!(game.log(), ["red"]);
}

#[tokio::test(start_paused = true)]
async fn a_choice_is_not_applied_to_a_view_that_the_client_has_not_seen() {
    let game = Doors { turns: 2, patience: Some(Duration::from_secs(10)), ..doors() };
    let mut client = Client::playing(&game).await;
    tokio::time::sleep(Duration::from_secs(15)).await;
    client.fails("act", json!({ "choice": 0 }), "moved on").await;
    assert_eq!(client.ok("view", json!({})).await["turn"], 2);
    assert_eq!(client.ok("act", json!({ "choice": 1 })).await["status"], "over");
    assert_eq!(game.log(), ["green"]);
}

#[tokio::test(start_paused = true)]
async fn leaving_and_hanging_up_both_give_up_the_game() {
    let game = doors();
    let mut client = Client::playing(&game).await;
    client.ok("leave", json!({})).await;
    assert_eq!(game.log(), ["left"]);
    client.ok("join", json!({ "link": "hall" })).await;
    drop(client.pipe);
    client.server.await.unwrap().unwrap();
    assert_eq!(game.log(), ["left", "left"]);
}

#[tokio::test(start_paused = true)]
async fn hanging_up_ends_the_calls_that_wait() {
    let game = Doors { delay: Duration::from_secs(200), ..doors() };
    let mut client = Client::playing(&game).await;
    for (name, arguments) in [("act", json!({ "choice": 0 })), ("wait", json!({}))] {
        let params = json!({ "name": name, "arguments": arguments });
        client
            .send(json!({ "jsonrpc": "2.0", "id": name, "method": "tools/call", "params": params }))
            .await;
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    drop(client.pipe);
    // The paused clock moves only once every task is idle.
    tokio::time::sleep(Duration::from_millis(1)).await;
    assert_eq!(game.log(), ["red", "left"]);
}

#[tokio::test(start_paused = true)]
async fn an_environment_that_panics_ends_only_its_game() {
    let mut client = Client::playing(&Doors { doors: vec!["trap"], ..doors() }).await;
    client.fails("act", json!({ "choice": 0 }), "crashed").await;
    client.ok("join", json!({ "link": "hall" })).await;
}
