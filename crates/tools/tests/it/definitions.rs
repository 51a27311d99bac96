use schemars::JsonSchema;
use serde::Deserialize;

use crate::*;

#[derive(Deserialize, JsonSchema)]
struct Order {
    /// How many
    count: u8,
    size: Size,
}

#[derive(Debug, Deserialize, JsonSchema)]
enum Size {
    /// For one
    Small,
    /// For two
    Large,
}

fn order() -> Tool {
    Tool::new("order", "Orders", |order: Order| async move {
        Ok(format!("{} {:?}", order.count, order.size))
    })
}

fn raw(schema: Value) -> Result<(), Error> {
    Registry::new().add(Tool::client(ToolSpec::new("raw", "", schema)))
}

#[tokio::test]
async fn a_typed_tool_gets_its_schema_and_its_arguments() {
    let schema = order().spec().input_schema().clone();
    assert_eq!(schema["properties"]["count"]["description"], "How many");
    assert!(schema.get("$schema").is_none() && schema.get("title").is_none());
    let reply =
        scheduler([order()]).call("order", json!({"count": 2, "size": "Large"})).await.unwrap();
    assert_eq!(reply.output, ToolOutput::text("2 Large"));
}

#[tokio::test]
async fn bad_arguments_are_explained_so_that_a_model_can_correct_them() {
    let error = scheduler([order()])
        .call("order", json!({"count": "two", "size": "Huge"}))
        .await
        .unwrap_err();
    assert_eq!(error.code(), ToolError::INVALID_ARGUMENTS);
    assert!(error.is_recoverable());
    for wanted in ["/count", "integer", "/size", "Small", "Large"] {
        assert!(error.message().contains(wanted), "{wanted}: {error}");
    }
    let missing = order().validate(&json!({"size": "Small"})).unwrap_err();
    assert!(missing.message().contains("\"count\" is a required"), "{missing}");
    let huge =
        order().validate(&json!({"count": "é".repeat(100_000), "size": "Small"})).unwrap_err();
    assert!(huge.message().len() < 600 && huge.message().contains("integer"));
}

#[tokio::test]
async fn a_custom_rule_refuses_before_the_tool_runs() {
    let log = Log::default();
    let tool = log
        .tool("t", 0)
        .with_rule(|input| if input["n"] == 13 { Err("13 is unlucky".into()) } else { Ok(()) });
    let error = scheduler([tool]).call("t", json!({"n": 13})).await.unwrap_err();
    assert!(error.message().contains("13 is unlucky"));
    assert!(log.lines().is_empty());
}

#[tokio::test]
async fn a_tool_may_take_nothing_and_return_anything() {
    let scheduler = scheduler([
        Tool::new("json", "", |(): ()| async { Ok(vec![1, 2]) }),
        Tool::new("output", "", |(): ()| async { Ok(ToolOutput::text("plain")) }),
        Tool::new("rich", "", |(): ()| async {
            Ok(ToolReply::text("see").with_artifact(Artifact::new("text/csv", "T", "a,b")))
        }),
    ]);
    assert_eq!(
        scheduler.call("json", json!({})).await.unwrap().output,
        ToolOutput::json(json!([1, 2]))
    );
    assert_eq!(
        scheduler.call("output", json!({})).await.unwrap().output,
        ToolOutput::text("plain")
    );
    assert_eq!(
        scheduler.call("rich", json!({})).await.unwrap().artifacts[0].to_bytes().unwrap(),
        b"a,b"
    );
}

#[tokio::test]
async fn any_error_passes_through_the_question_mark() {
    let scheduler = scheduler([
        Tool::new("parse", "", |(): ()| async { Ok("x".parse::<u8>()?) }),
        Tool::new("words", "", |(): ()| async { Ok(None::<u8>.ok_or("nothing there")?) }),
    ]);
    assert_eq!(
        scheduler.call("parse", json!({})).await.unwrap_err().message(),
        "invalid digit found in string"
    );
    assert_eq!(
        scheduler.call("words", json!({})).await.unwrap_err().to_output(),
        ToolOutput::error_text("nothing there")
    );
}

#[test]
fn a_tool_that_cannot_be_offered_is_refused_by_name() {
    let scalar = Tool::new("scalar", "", |n: u8| async move { Ok(n) });
    let error = Registry::new().add(scalar).unwrap_err().to_string();
    assert!(error.contains("scalar") && error.contains("must be an object"), "{error}");
    assert!(raw(json!({"type": "object", "properties": {"a": {"type": "text"}}})).is_err());
    assert!(Registry::new().add(Tool::client(ToolSpec::new(" ", "", json!({})))).is_err());
}

#[test]
fn no_reference_is_fetched() {
    for reference in
        ["http://127.0.0.1:1/schema.json", "file:///schema.json", "other.json", "#/$defs/missing"]
    {
        let error = raw(json!({"properties": {"a": {"$ref": reference}}})).unwrap_err();
        assert!(error.to_string().contains("nothing is fetched"), "{error}");
    }
}

#[test]
fn recursive_data_is_allowed_and_endless_or_exploding_schemas_are_not() {
    let tree = Schema::compile(&json!({"type": "object", "properties": {"child": {"$ref": "#"}}}))
        .unwrap();
    assert!(tree.check(&json!({"child": {"child": 1}})).unwrap_err().contains("/child/child"));
    // Properties may be named like keywords.
    raw(json!({"properties": {"not": {"$ref": "#"}, "$ref": {"type": "string"}}})).unwrap();

    let endless =
        raw(json!({"$defs": {"a": {"allOf": [{"$ref": "#/$defs/a"}]}}, "$ref": "#/$defs/a"}));
    assert!(endless.unwrap_err().to_string().contains("back to itself"));

    let level =
        |n: usize| json!({"allOf": vec![json!({"$ref": format!("#/$defs/{}", n + 1)}); 10]});
    let defs: Value =
        (0..20).map(|n| (n.to_string(), level(n))).chain([("20".into(), json!({}))]).collect();
    assert!(
        raw(json!({"$defs": defs, "$ref": "#/$defs/0"}))
            .unwrap_err()
            .to_string()
            .contains("more than 100000")
    );

    let deep = (0..200).fold(json!({}), |inner, _| json!({"not": inner}));
    assert!(raw(deep).unwrap_err().to_string().contains("deeper than 128"));
}

/// Definitions `0` to `length`, each of which leads to the next `width` times.
fn chain(keyword: &str, length: usize, width: usize) -> Value {
    let link = |n| json!({"allOf": vec![json!({keyword: format!("#/$defs/{}", n + 1)}); width]});
    (0..length).map(|n| (n.to_string(), link(n))).chain([(length.to_string(), json!({}))]).collect()
}

#[test]
fn no_spelling_of_a_reference_escapes_the_limits() {
    let refusal = |schema| Schema::compile(&schema).unwrap_err().to_string();
    let dynamic = json!({"$defs": chain("$dynamicRef", 20, 2), "$dynamicRef": "#/$defs/0"});
    assert!(refusal(dynamic).contains("more than 100000"));

    // Under an `$id`, a pointer starts from there and not from the root.
    let inner = json!({"$id": "urn:inner", "$defs": chain("$ref", 20, 2), "$ref": "#/$defs/0"});
    let rebased = json!({"$defs": chain("$ref", 20, 0), "allOf": [inner]});
    assert!(refusal(rebased).contains("`$id`"));
    let harmless =
        json!({"$id": "urn:root", "$defs": {"a": {"$id": "urn:a"}}, "$ref": "#/$defs/a"});
    Schema::compile(&harmless).unwrap();

    // Each level goes through the one inside it twice.
    let closed = |inner, _| json!({"unevaluatedProperties": false, "allOf": [inner]});
    assert!(refusal((0..35).fold(json!({}), closed)).contains("more than 100000"));
    Schema::compile(&(0..5).fold(json!({}), closed)).unwrap();

    // Each link is met after the one that it leads to, whose weight is then known.
    let link = |n: usize| (format!("{n:03}"), json!({"$ref": format!("#/$defs/{:03}", n - 1)}));
    let links: Value = (1..200).map(link).chain([("000".into(), json!({}))]).collect();
    assert!(refusal(json!({"$defs": links})).contains("deeper than 128"));
}

#[test]
fn a_mismatch_deep_in_a_recursive_union_is_reported_without_trying_every_path() {
    let operation = |name| json!({"type": "object", "properties": {"arg": {"$ref": "#"}, "op": {"const": name}}});
    let branches = [operation("a"), operation("b"), operation("c"), json!({"type": "integer"})];
    let schema = Schema::compile(&json!({"anyOf": branches})).unwrap();
    let nested = |depth, leaf| (0..depth).fold(leaf, |arg, _| json!({"op": "c", "arg": arg}));
    assert_eq!(schema.check(&nested(40, json!(1))), Ok(()));
    assert!(schema.check(&nested(2, json!("x"))).unwrap_err().contains("integer"));
    assert!(schema.check(&nested(40, json!("x"))).unwrap_err().contains("too deep or large"));

    let list = Schema::compile(&json!({"items": {"type": "integer"}})).unwrap();
    let long: Value = (0..200_000).map(Value::from).chain([json!("x")]).collect();
    assert!(list.check(&long).unwrap_err().contains("at /200000"));
}

#[test]
fn a_mismatch_in_ordinary_recursive_data_says_where_it_is() {
    let node = json!({"type": "object", "properties": {
        "name": {"type": "string"},
        "children": {"type": "array", "items": {"$ref": "#/$defs/node"}},
    }});
    let schema =
        Schema::compile(&json!({"$defs": {"node": node}, "$ref": "#/$defs/node"})).unwrap();
    let parent = |child, _| json!({"name": "a", "children": [child, {"name": "b"}]});
    let tree = |levels| (0..levels).fold(json!({"name": 1}), parent);
    let place = format!("at {}/name", "/children/0".repeat(7));
    assert!(schema.check(&tree(7)).unwrap_err().contains(&place));
    assert!(schema.check(&tree(8)).unwrap_err().contains("too deep or large"));
}

#[test]
fn a_mismatch_that_would_take_too_long_to_explain_is_refused_without_details() {
    let is_refused = |schema: Value, value: Value| {
        Schema::compile(&schema).unwrap().check(&value).unwrap_err().contains("too deep or large")
    };
    // Each branch would get its own copy of the value.
    let wide = json!({"anyOf": vec![json!({"type": "null"}); 5000]});
    assert!(is_refused(wide, "x".repeat(1 << 20).into()));

    // The value is small, but there are 200 ways into each of its levels.
    let branch = json!({"type": "array", "items": {"$ref": "#"}});
    assert!(is_refused(json!({"anyOf": vec![branch; 200]}), json!([[[[1]]]])));

    // Each definition applies the one before it twice, to the same value.
    let to = |n: usize| json!({"$ref": format!("#/$defs/{n:02}")});
    let link = |n: usize| {
        let own = match n {
            0 => json!({"type": "null", "items": to(1)}),
            24 => json!({"anyOf": [to(23), to(23)]}),
            _ => json!({"anyOf": [to(n - 1), to(n - 1)], "items": to(n + 1)}),
        };
        (format!("{n:02}"), own)
    };
    let defs: Value = (0..=24).map(link).collect();
    let schema = json!({"$defs": defs, "allOf": [to(24)]});
    assert!(is_refused(schema, json!(1)));
}

#[test]
fn a_schema_that_applies_itself_to_the_same_value_still_refuses_a_mismatch() {
    for keyword in ["allOf", "anyOf"] {
        let itself = json!({keyword: vec![json!({"$ref": "#"}); 30]});
        let schema = json!({"required": ["b"], "dependentSchemas": {"a": itself}});
        assert!(Schema::compile(&schema).unwrap().check(&json!({"a": 1})).is_err());
    }
}

#[test]
fn a_deep_recursive_schema_does_not_overflow_the_stack() {
    let list = json!({"type": "array", "items": {"$ref": "#"}});
    let schema = (0..60).fold(list, |inner, _| json!({"anyOf": [inner]}));
    let schema = Schema::compile(&schema).unwrap();
    for depth in [1, 4, 16, 17] {
        assert!(schema.check(&(0..depth).fold(json!(1), |inner, _| json!([inner]))).is_err());
    }
}
