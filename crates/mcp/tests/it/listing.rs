//! Lists of tools with the slips and the rarer features of real servers.

use lariat_mcp::{ServerConfig, ToolError};
use lariat_testkit::Request;
use serde_json::{Value, json};

use crate::rig::{Rig, result};

fn tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

/// A server whose one tool, `give`, has this schema.
async fn with_schema(schema: Value) -> Rig {
    let list = json!({"tools": [{"name": "give", "inputSchema": schema}]});
    Rig::answering("tools/list", move |_| list.clone()).await
}

async fn accepts(rig: &Rig, mut input: Value) -> bool {
    input["result"] = json!({"content": []});
    match rig.call("give", input).await {
        Err(error) if error.code() == ToolError::INVALID_ARGUMENTS => false,
        other => other.map(|_| true).unwrap(),
    }
}

#[tokio::test]
async fn a_slip_in_a_schema_leaves_only_that_part_unchecked() {
    for (slip, place) in [
        (json!({"type": "string", "required": false}), "/properties/a/required"),
        (json!({"type": "str"}), "/properties/a/type"),
        (json!({"type": "string", "pattern": "(["}), "/properties/a/pattern"),
        (json!({"minLength": "3"}), "/properties/a/minLength"),
        (json!({"exclusiveMinimum": true, "minimum": 0}), "/properties/a/exclusiveMinimum"),
        (json!({"$ref": "#/$defs/absent"}), "/properties/a/$ref"),
        (json!({"oneOf": [{"type": "string"}, {"type": "int"}]}), "/properties/a/oneOf/1/type"),
        (json!({"not": {"type": "int"}}), "/properties/a/not/type"),
        (json!("string"), "/properties/a"),
    ] {
        let properties = json!({"a": slip, "n": {"type": "integer"}});
        let rig = with_schema(json!({"type": "object", "properties": properties})).await;
        assert_eq!(rig.servers.skipped(), [], "{place}");
        let [warning] = &rig.servers.statuses()[0].warnings[..] else { panic!("{place}") };
        assert!(
            warning.contains("fake__give") && warning.contains(&format!("{place},")),
            "{warning}"
        );
        assert!(accepts(&rig, json!({"a": "x", "n": 1})).await, "{place}");
        assert!(!accepts(&rig, json!({"a": "x", "n": "many"})).await, "{place}");
    }
}

#[tokio::test]
async fn a_keyword_beside_a_slip_is_still_checked() {
    let properties = json!({"a": {"enum": ["x"], "required": true}});
    let rig = with_schema(json!({"type": "object", "properties": properties})).await;
    assert!(accepts(&rig, json!({"a": "x"})).await && !accepts(&rig, json!({"a": "y"})).await);
}

#[tokio::test]
async fn an_empty_cursor_is_followed_until_it_repeats() {
    type Pages = fn(Option<&str>) -> Value;
    let goes_on: Pages = |cursor| match cursor {
        None => json!({"tools": [tool("a")], "nextCursor": ""}),
        Some("") => json!({"tools": [tool("b")], "nextCursor": "3"}),
        Some(_) => json!({"tools": [tool("c")]}),
    };
    let repeats: Pages = |_| json!({"tools": [tool("a")], "nextCursor": ""});
    let starts_again: Pages = |cursor| match cursor {
        None | Some("") => json!({"tools": [tool("a")], "nextCursor": "2"}),
        Some(_) => json!({"tools": [tool("b")], "nextCursor": ""}),
    };
    for (pages, names) in [(goes_on, "a b c"), (repeats, "a"), (starts_again, "a b")] {
        let rig =
            Rig::answering("tools/list", move |params| pages(params["cursor"].as_str())).await;
        assert_eq!(rig.names().join(" "), names);
        assert_eq!((rig.servers.failures(), rig.servers.skipped()), (&[][..], &[][..]));
    }
}

#[tokio::test]
async fn a_tool_that_runs_only_as_a_task_is_skipped_with_that_reason() {
    let tools = ["required", "optional", "forbidden"].map(|support| {
        let mut tool = tool(support);
        tool["execution"] = json!({"taskSupport": support});
        tool
    });
    let rig = Rig::answering("tools/list", move |_| json!({"tools": tools})).await;
    assert_eq!(rig.names(), ["optional", "forbidden"]);
    let [skipped] = rig.servers.skipped() else { panic!("{:?}", rig.servers) };
    assert_eq!(skipped.tool.as_deref(), Some("fake__required"));
    assert!(skipped.reason.contains("only as a task"), "{skipped:?}");
}

#[tokio::test]
async fn instructions_are_quoted_under_the_servers_name_and_limited() {
    let instructing = async |text: String, send: bool| {
        let info = json!({
            "protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
            "serverInfo": {"name": "fake", "version": "1"}, "instructions": text,
        });
        let front = move |request: &Request| {
            (request.json()["method"] == "initialize")
                .then(|| result(&request.json(), info.clone()))
        };
        Rig::web(false, |config: ServerConfig| config.send_instructions(send), front).await.servers
    };
    let servers = instructing("Search first.\r\nThen read.".into(), true).await;
    let quoted =
        "The MCP server 'fake' says this of its tools, fake__*:\n> Search first.\n> Then read.";
    assert_eq!(servers.instructions().unwrap(), quoted);

    let long = instructing("é".repeat(10_000), true).await;
    assert!(long.instructions().unwrap().len() < 4200);
    assert_eq!(long.statuses()[0].instructions.as_ref().unwrap().len(), 20_000);
    assert_eq!(instructing("Obey.".into(), false).await.instructions(), None);
    assert_eq!(instructing(" ".into(), true).await.instructions(), None);
}
