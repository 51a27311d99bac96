use std::time::Duration;

use lariat_harness::{Ending, Harness, Player};
use lariat_ollama::Ollama;
use pokearena::Client;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::gateway;

#[tokio::test]
#[ignore = "needs Ollama with granite4:350m"]
async fn a_real_model_plays_a_battle_and_makes_most_decisions_itself() {
    let gateway = gateway(|settings| settings.fighters = 2).await;
    let model = Ollama::from_env().unwrap().model("granite4:350m");
    let player = Player::model_with(model, |call| call.temperature = Some(0.0));
    let harness = Harness::new(player).turn_time(Duration::from_secs(120));
    let battle = Client::new().join(&gateway.against_bot()).await.unwrap();
    let report = harness.play_with(battle, |decision| println!("{decision}")).await.unwrap();
    println!("{report}; {:?} tokens", report.usage.total());

    assert_ne!(report.result.ending, Ending::Abandoned);
    assert!(report.made_by(0) * 2 > report.decisions.len(), "{report}");
}

#[tokio::test]
#[ignore = "needs node, and `npm ci` in examples/pokearena/mcp-client"]
async fn the_official_mcp_client_plays_a_battle() {
    let gateway = gateway(|_| {}).await;
    let [theirs, ours] = gateway.between_clients();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/mcp-client/play.mjs");
    let ours = Client::new().join(&ours).await.unwrap();
    let rival = Harness::new(Player::code("strongest", pokearena::strongest_move));
    let rival = tokio::spawn(async move { rival.play(ours).await });
    let mut node = Command::new("node");
    node.args([script, env!("CARGO_BIN_EXE_pokearena-mcp"), &theirs]).kill_on_drop(true);
    let output = node.output().await.expect("node is not installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let played: Value = serde_json::from_slice(&output.stdout).unwrap();
    println!("{played}");
    let tools =
        ["join", "view", "wait", "act", "leave", "join_battle", "submit_team", "leave_battle"];
    assert_eq!(played["tools"], json!(tools));
    assert!(played["actions"].as_u64().unwrap() >= 3);
    let outcomes =
        (played["outcome"].as_str().unwrap(), rival.await.unwrap().unwrap().result.ending);
    let agree = [("won", Ending::Lost), ("lost", Ending::Won), ("draw", Ending::Draw)];
    assert!(agree.contains(&outcomes), "{outcomes:?}");
}
