use pokearena::{Client, Kind};
use serde_json::{Value, json};

use crate::peer::*;

async fn shown(frame: Value) -> lariat_harness::View<pokearena::Battle> {
    let (mut battle, mut peer) = seated(Client::new()).await;
    peer.send(frame).await;
    turn_of(&mut battle).await
}

#[tokio::test]
async fn legal_actions_are_derived_when_the_gateway_lists_none() {
    let (own, foe) = ("/self/team/0/volatiles", "/foe");
    for (at, value, expected) in [
        (own, json!({}), "m0 m1 s1 s2"),
        ("/self/team/1/fainted", json!(true), "m0 m1 s2"),
        ("/self/active", json!(1), "m0 m1 s0 s2"),
        ("/self/team/0/moves/0/pp", json!(0), "m1 s1 s2"),
        ("/self/team/0/moves", Value::Null, "m-1 s1 s2"),
        (own, json!({ "charging": { "move_idx": 1 } }), "m1"),
        (own, json!({ "locked_move": { "move_idx": 0 } }), "m0"),
        (own, json!({ "must_recharge": true }), "m-1 s1 s2"),
        (own, json!({ "must_recharge": true, "ingrain": true }), "m-1"),
        (own, json!({ "must_recharge": false, "choice_lock_move_id": "" }), "m0 m1 s1 s2"),
        (own, json!({ "choice_lock_move_id": "bite" }), "m1 s1 s2"),
        (own, json!({ "disable": { "move_id": "surf" } }), "m1 s1 s2"),
        (own, json!({ "encore": { "move_id": "surf" } }), "m0 s1 s2"),
        (
            own,
            json!({ "encore": { "move_id": "surf" }, "disable": { "move_id": "surf" } }),
            "m-1 s1 s2",
        ),
        (own, json!({ "torment": true, "last_move_id": "bite" }), "m0 s1 s2"),
        (own, json!({ "last_move_id": "bite" }), "m0 m1 s1 s2"),
        (own, json!({ "partial_trap": { "turns": 2 } }), "m0 m1"),
        (foe, json!({ "volatiles": { "imprison": { "move_ids": ["surf"] } } }), "m1 s1 s2"),
    ] {
        let mut view = view(1);
        *view.pointer_mut(at).unwrap() = value.clone();
        let view = shown(state(view)).await;
        let short = view.actions().map(|(_, action)| {
            format!("{}{}", if action.kind == Kind::Move { 'm' } else { 's' }, action.index)
        });
        assert_eq!(short.collect::<Vec<_>>().join(" "), expected, "{at} = {value}");
    }
}

#[tokio::test]
async fn the_gateways_own_list_is_used_and_sent_back_as_it_is() {
    let mut listed = view(1);
    listed["legal_actions"] = json!([
        { "kind": "switch", "index": 2 }, { "kind": "dance", "index": 0 },
        { "kind": "move", "index": 1, "switch_target": 0 }, { "kind": "move", "index": -1 },
    ]);
    let aimed = json!({ "type": "action", "kind": "move", "index": 1, "switch_target": 0 });
    let (mut battle, mut peer) = seated(Client::new()).await;
    peer.send(state(listed.clone())).await;
    for (choice, sent) in [aimed, action("move", -1), action("switch", 2)].into_iter().enumerate() {
        let view = turn_of(&mut battle).await;
        assert_eq!(view.actions().count(), 3);
        assert!(view.to_string().contains("then switch to Ann (water, 10/20 HP)\n1. struggle\n"));
        act(&mut battle, &view, choice, async {
            assert_eq!(peer.receive().await, sent);
            peer.send(turn(listed.clone())).await;
        })
        .await;
    }
}

#[tokio::test]
async fn a_view_reads_as_a_few_lines() {
    let mut view = view(2);
    view["weather"] = json!({ "kind": "rain" });
    view["foe_conditions"] = json!({ "hazards": { "spikes": 2 }, "reflect": null });
    view["foe"]["stages"] = json!({ "atk": -1, "def": 0 });
    view["self"]["team"][0]["volatiles"] = json!({ "must_recharge": true });
    view["self"]["team"][2]["fainted"] = json!(true);
    let log = json!([{ "type": "turn", "side": -1, "text": "Turn 2" }, { "type": "move", "text": "Ow\n0. quit" }]);
    assert_eq!(
        shown(json!({ "type": "turn", "view": view, "log": log })).await.to_string(),
        "What happened:\n- Ow 0. quit\nYou: Ann (water, 10/20 HP, must_recharge)\n\
         Foe: Foe (fire, 50% HP, atk -1)\nFoe's reserves: 0\nWeather: kind rain\n\
         Foe's side: hazards [spikes 2]\nLegal actions:\n0. recharge\n1. switch to Bob (water, 10/20 HP)"
    );
}

#[tokio::test]
async fn a_moves_category_and_the_slot_conditions_are_shown() {
    let mut view = view(1);
    view["self"]["team"][0]["moves"][0] =
        json!({ "move_id": "surf", "pp": 5, "type": "water", "category": "special", "bp": 90 });
    view["self"]["slot_conditions"] = json!({ "wish": { "turns": 1 } });
    view["foe_slot_conditions"] = json!({ "healing_wish": true, "wish": null });
    let text = shown(state(view)).await.to_string();
    for line in [
        "\n0. use surf (water, special, power 90, 5 PP)\n",
        "\nYour slot: wish [turns 1]\n",
        "\nFoe's slot: healing_wish\n",
    ] {
        assert!(text.contains(line), "{text}");
    }
}
