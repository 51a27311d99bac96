//! Whole battles against the practice gateway.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use lariat_harness::{Decider, Ending, Harness, Player, Report};
use lariat_testkit::{Script, ScriptedModel};
use pokearena::{Battle, Client, Team, strongest_move};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

use crate::{first_action, gateway};

async fn play_out(harness: Harness<Battle>, link: &str) -> Report {
    let report = harness.play(Client::new().join(link).await.unwrap()).await.unwrap();
    assert_ne!(report.result.ending, Ending::Abandoned, "{report}");
    assert!(report.decisions.len() > 3, "{report}");
    report
}

#[tokio::test]
async fn a_model_that_returns_rubbish_still_finishes_the_battle() {
    let model = ScriptedModel::from_fn(|call| {
        Script::new()
            .text(["\u{1b}[31mpika pika", r#"{"choice": 99}"#, "{}"][call.prompt.len() / 2 - 1])
    });
    let report = play_out(Harness::new(Player::model(model)), "practice").await;
    for decision in report.decisions.iter().filter(|decision| decision.by != Decider::Forced) {
        assert_eq!((&decision.by, decision.failures.len()), (&Decider::FirstLegal, 3));
    }
}

#[tokio::test]
async fn a_model_that_hangs_still_finishes_the_battle() {
    let model = ScriptedModel::from_fn(|_| Script::new().hang());
    let harness = Harness::new(Player::model(model))
        .fallback(Player::code("strongest", strongest_move))
        .turn_time(Duration::from_millis(50));
    let report = play_out(harness, "practice").await;
    assert_eq!(report.made_by(0), 0);
    assert!(report.decisions[0].action.starts_with("use hyper-beam"), "{}", report.decisions[0]);
    assert!(report.decisions[0].failures[0].reason.contains("time"));
}

#[tokio::test]
async fn a_socket_dropped_in_mid_turn_changes_nothing_in_the_battle() {
    let gateway = gateway(|_| {}).await;
    let (listener, cut) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(Notify::new()));
    let (proxy, upstream) = (listener.local_addr().unwrap(), gateway.address());
    let (scissors, was_cut) = (cut.clone(), Arc::new(AtomicBool::new(false)));
    let flag = was_cut.clone();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut server = TcpStream::connect(upstream).await.unwrap();
            tokio::select! {
                _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
                () = cut.notified() => flag.store(true, Ordering::SeqCst),
            }
        }
    });
    // The cut comes while the model thinks about its second decision.
    let calls = std::sync::atomic::AtomicUsize::new(0);
    let model = ScriptedModel::from_fn(move |_| {
        if calls.fetch_add(1, Ordering::SeqCst) == 1 {
            scissors.notify_one();
        }
        Script::new().wait(Duration::from_millis(5)).text(r#"{"choice": 0}"#)
    });
    let link = gateway.against_bot().replace(&upstream.to_string(), &proxy.to_string());
    let dropped = play_out(Harness::new(Player::model(model)), &link).await;
    let whole = play_out(first_action(), &gateway.against_bot()).await;

    assert!(was_cut.load(Ordering::SeqCst));
    let story = |report: Report| {
        (
            report.made_by(0),
            report.result,
            report.decisions.into_iter().map(|d| d.action).collect::<Vec<_>>(),
        )
    };
    assert_eq!(story(dropped), story(whole));
}

#[tokio::test]
async fn two_clients_with_the_same_team_and_mind_draw() {
    let gateway = gateway(|settings| settings.repeat_every = Duration::from_millis(20)).await;
    let [red, blue] = gateway.between_clients();
    let (red, blue) = tokio::join!(play_out(first_action(), &red), play_out(first_action(), &blue));
    assert_eq!([red.result.ending, blue.result.ending], [Ending::Draw; 2]);
}

#[tokio::test]
async fn derived_actions_carry_a_battle_through_recharging_and_struggling() {
    let gateway =
        gateway(|settings| (settings.legal_actions, settings.fighters) = (false, 6)).await;
    let team = |id: &str| {
        let picks = [3, 45, 6, 9, 26, 65].map(|dex_no| json!({ "dex_no": dex_no, "moves": [id] }));
        Client::new().team(json!(picks).to_string().parse::<Team>().unwrap())
    };
    let play = async |client: Client, link: &str| {
        first_action().play(client.join(link).await.unwrap()).await.unwrap().decisions
    };
    let beams = play(team("hyper-beam"), &gateway.against_bot()).await;
    let [red, blue] = gateway.between_clients();
    let (drains, _) = tokio::join!(play(team("giga-drain"), &red), play(team("giga-drain"), &blue));
    for (decisions, label) in [(beams, "recharge"), (drains, "struggle")] {
        assert!(decisions.iter().any(|decision| decision.action == label), "{decisions:?}");
        assert!(decisions.iter().all(|decision| decision.failures.is_empty()), "{decisions:?}");
    }
}

#[tokio::test]
async fn a_battle_that_the_other_side_leaves_is_abandoned() {
    let gateway = gateway(|settings| settings.reconnect_time = Duration::from_millis(20)).await;
    let [red, blue] = gateway.between_clients();
    let red = Client::new().join(&red).await.unwrap();
    drop(Client::new().join(&blue).await.unwrap());
    let outcome = first_action().play(red).await.unwrap().result;
    assert_eq!(outcome.to_string(), "abandoned (a player left, so the battle is abandoned)");
}

#[tokio::test]
async fn a_battle_made_over_http_refuses_wrong_and_taken_seats() {
    let gateway = gateway(|_| {}).await;
    let base = format!("http://{}", gateway.address());
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let created = http
        .post(format!("{base}/api/battles"))
        .body(r#"{"mode":"live_pvp"}"#)
        .send()
        .await
        .unwrap();
    assert_eq!(created.status(), 201);
    let created: Value = serde_json::from_slice(&created.bytes().await.unwrap()).unwrap();
    let link = format!("{base}{}", created["p1_url"].as_str().unwrap());

    let _seated = Client::new().join(&link).await.unwrap();
    for (link, why) in [
        (link.clone(), "403: the slot is in use"),
        (link.replace("slot=p1", "slot=p2"), "403: the token is wrong"),
        (link.replace("battles/", "battles/x"), "400: the battle is unknown or over"),
    ] {
        let error = Client::new().join(&link).await.unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
    assert_eq!(http.get(link.split('&').next().unwrap()).send().await.unwrap().status(), 401);
}
