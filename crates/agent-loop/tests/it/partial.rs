//! The value of a typed run as it fills in.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::*;

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Order {
    name: String,
    items: Vec<Item>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Item {
    sku: String,
}

fn deltas(deltas: &[&str]) -> Script {
    deltas.iter().fold(Script::new(), |script, delta| script.text(*delta))
}

async fn snapshots<T: DeserializeOwned + JsonSchema>(model: ScriptedModel) -> (Value, RunResult) {
    let agent = Agent::builder(model).build().unwrap().typed::<T>().unwrap();
    let (events, result) = events(agent.stream("Go")).await;
    let values = events.into_iter().filter_map(|event| match event {
        Event::PartialObject { value, .. } => Some(value),
        _ => None,
    });
    (values.collect(), result)
}

#[tokio::test]
async fn nested_objects_and_lists_fill_in() {
    let answer = deltas(&[r#"{"name":"A"#, r#"da","items":[{"sku":"x"#, r#""},{"sku":"y"}]}"#]);
    let expected = json!([
        {"name": "A"},
        {"name": "Ada", "items": [{"sku": "x"}]},
        {"name": "Ada", "items": [{"sku": "x"}, {"sku": "y"}]},
    ]);
    assert_eq!(snapshots::<Order>(ScriptedModel::new([answer])).await.0, expected);
}

#[tokio::test]
async fn a_type_that_is_no_object_comes_without_its_wrapper() {
    let model = ScriptedModel::new([deltas(&["{", r#""value":["a"#, r#"b","c"]}"#])]);
    assert_eq!(snapshots::<Vec<String>>(model).await.0, json!([["a"], ["ab", "c"]]));
}

#[tokio::test(start_paused = true)]
async fn a_retracted_step_takes_its_object_back() {
    let broken = say(r#"{"sku":"wr"#).fail(error(ErrorKind::Server));
    let model = ScriptedModel::new([broken, say(r#"{"sku":"x"}"#)]);
    assert_eq!(snapshots::<Item>(model).await.0, json!([{"sku": "wr"}, null, {"sku": "x"}]));
}

#[tokio::test]
async fn a_correction_takes_the_object_back_and_is_not_the_users_message() {
    let model = ScriptedModel::new([say(r#"{"sku":1}"#), say(r#"{"sku":"x"}"#)]);
    let (values, result) = snapshots::<Item>(model.clone()).await;
    assert_eq!(values, json!([{"sku": 1}, null, {"sku": "x"}]));
    let history = Journal::from_json(&result.journal().to_json().unwrap()).unwrap().history();
    let roles: Vec<_> = history.iter().map(Message::role).collect();
    assert_eq!(roles, [Role::User, Role::Assistant, Role::System, Role::Assistant]);
    assert_eq!(model.calls()[1].prompt.last().unwrap().role(), Role::User);
}

#[tokio::test]
async fn an_untyped_run_gives_no_objects() {
    let agent = Agent::builder(ScriptedModel::new([say(r#"{"sku":"x"}"#)])).build().unwrap();
    let (events, _) = events(agent.stream("Go")).await;
    assert!(!events.iter().any(|event| matches!(event, Event::PartialObject { .. })));
}

#[tokio::test]
async fn a_step_that_offers_tools_shows_its_object_until_the_run_goes_on() {
    let model = ScriptedModel::new([
        say(r#"{"sku":"guess"}"#).call("look", json!({})),
        call("look"),
        say(r#"{"sku":"x"}"#),
    ]);
    let agent = Agent::builder(model).tool(Ran::default().tool("look", 0)).build().unwrap();
    let (events, _) = events(agent.typed::<Item>().unwrap().stream("Go")).await;
    let values: Value = events.iter().filter_map(|it| json!(it).get("value").cloned()).collect();
    assert_eq!(values, json!([{"sku": "guess"}, null, {"sku": "x"}]));
}
