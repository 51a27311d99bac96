//! Samples transcribed from the real gateway's tournament data.

use std::path::PathBuf;

use lariat_harness::Ending;
use pokearena::{Client, Team};
use serde_json::{Value, json};

use crate::first_action;
use crate::peer::*;

fn path(name: &str) -> PathBuf {
    let corpus = std::env::var_os("LARIAT_CORPUS").expect("set LARIAT_CORPUS to the corpus folder");
    PathBuf::from(corpus).join("streams/arena").join(name)
}

fn read(name: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(path(name)).unwrap();
    serde_json::Deserializer::from_str(&text).into_iter().map(Result::unwrap).collect()
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn a_real_team_is_sent_whole_and_can_practise() {
    let client = Client::new().team(Team::read(&path("submit-team.assembled.json")).unwrap());
    let (_battle, mut peer) = seated(client.clone()).await;
    peer.send(room(false)).await;
    assert_eq!(peer.receive().await, read("submit-team.assembled.json")[0]);

    let report = first_action().play(client.join("practice").await.unwrap()).await.unwrap();
    assert_ne!(report.result.ending, Ending::Abandoned);
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn a_real_state_gives_four_moves_and_five_switches() {
    let (mut battle, mut peer) = seated(Client::new()).await;
    let frame = read("state.assembled.json").remove(0);
    peer.send(frame.clone()).await;
    let view = turn_of(&mut battle).await;
    let sent: Vec<_> = view.actions().map(|(_, action)| json!(action)).collect();
    let moves = (0..4).map(|slot| action("move", slot));
    assert_eq!(sent, moves.chain((1..6).map(|slot| action("switch", slot))).collect::<Vec<_>>());

    let (text, seen) = (view.to_string(), &frame["view"]);
    let team = seen["self"]["team"].as_array().unwrap();
    for pokemon in team.iter().chain([&seen["foe"]]) {
        assert!(text.contains(pokemon["name"].as_str().unwrap()), "{text}");
    }
    assert!(text.contains("100% HP") && !text.contains("hazards"), "{text}");
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn real_turn_logs_ask_for_an_action_only_when_it_is_ours_and_lose_no_line() {
    let (mut battle, mut peer) = seated(Client::new()).await;
    let mut view = read("state.assembled.json").remove(0)["view"].take();
    let (mut owed, mut unseen) = (Vec::new(), Vec::new());
    for sample in read("turn-logs.jsonl") {
        let log = sample["log"].as_array().unwrap();
        let fainted = log.iter().any(|line| line["type"] == "faint" && line["side"] == 0);
        (view["turn"], view["phase"]) = (sample["turn"].clone(), sample["phase"].clone());
        view["replace"] = json!(fainted);
        peer.send(json!({ "type": "turn", "view": view, "log": log, "turn": sample["turn"] }))
            .await;
        peer.expect_silence().await;
        unseen.extend(
            log.iter().filter(|line| line["type"] != "turn").map(|line| line["text"].clone()),
        );
        owed.push(!owes_nothing(&mut battle));
        if owed.ends_with(&[true]) {
            let text = turn_of(&mut battle).await.to_string();
            assert!(unseen.drain(..).all(|line| text.contains(line.as_str().unwrap())), "{text}");
        }
    }
    assert_eq!(owed, [true, false, true, true, true]);
}
