//! Listing tools.

use lariat_mcp::ToolError;
use lariat_testkit::Response;
use lariat_tools::{Effect, Registry, Scheduler};
use serde_json::json;

use crate::rig::Rig;

#[tokio::test]
async fn every_page_is_listed_and_an_invalid_tool_is_reported() {
    for rig in Rig::all(|config| config).await {
        assert_eq!(rig.names(), ["give", "docs.create", "garble", "work", "die", "grow", "either"]);
        let [skipped] = rig.servers.skipped() else { panic!("{:?}", rig.servers) };
        assert_eq!(skipped.tool.as_deref(), Some("fake__schemaless"));
        rig.say("no need to list again").await.unwrap();
        assert_eq!(rig.got("tools/list").len(), 2);
    }
}

#[tokio::test]
async fn a_change_to_the_list_is_seen() {
    for rig in Rig::all(|config| config).await {
        rig.call("grow", json!({})).await.unwrap();
        let tools = rig.scheduler.fresh_tools().await;
        assert!(tools.get("fake__grown").is_some() && tools.get("fake__grow").is_none());
    }
}

#[tokio::test]
async fn annotations_count_only_from_a_trusted_server() {
    use Effect::{Destructive, Independent, ReadOnly};
    for (trusted, effects) in
        [(false, [Destructive; 3]), (true, [ReadOnly, Independent, Destructive])]
    {
        let rig = Rig::script("", |config| config.trust(trusted)).await;
        let registry = Registry::new();
        rig.scheduler.tools().iter().for_each(|tool| registry.add(tool.clone()).unwrap());
        let unattended = Scheduler::new().registry(registry);
        for (name, effect) in ["give", "docs.create", "grow"].into_iter().zip(effects) {
            let full = format!("fake__{name}");
            assert_eq!(unattended.tools().get(&full).unwrap().effect(), effect);
            let ran = unattended.call(&full, json!({})).await.is_ok();
            assert_eq!((ran, rig.got(name).len()), (effect == ReadOnly, ran.into()));
        }
    }
}

#[tokio::test]
async fn the_config_narrows_the_tools() {
    let rig = Rig::script("", |c| c.include_tools(["give", "die"]).exclude_tools(["die"])).await;
    assert_eq!(rig.names(), ["give"]);
}

#[tokio::test]
async fn arguments_are_checked_against_the_servers_own_schema() {
    let rig = Rig::stdio().await;
    let error = rig.call("either", json!({"c": 1})).await.unwrap_err();
    assert_eq!((error.code(), rig.got("either").len()), (ToolError::INVALID_ARGUMENTS, 0));
}

#[tokio::test]
async fn a_list_with_no_end_is_refused() {
    for (circular, cause) in [(true, "circle"), (false, "maxMessageBytes")] {
        let front = move |request: &lariat_testkit::Request| {
            let message = request.json();
            let next = if circular { "same".to_owned() } else { message["id"].to_string() };
            let page = json!({"tools": [], "nextCursor": next});
            (message["method"] == "tools/list").then(|| {
                Response::json(&json!({"jsonrpc": "2.0", "id": message["id"], "result": page}))
            })
        };
        let rig = Rig::web(false, |config| config.max_message_size(500), front).await;
        assert!(rig.servers.failures()[0].message.contains(cause), "{:?}", rig.servers);
    }
}
