use serde_json::json;

use super::*;

fn repaired(schema: Value, sent: Value) -> Option<Value> {
    arguments(&Schema::compile(&schema).unwrap(), &sent)
}

fn object(properties: Value) -> Value {
    json!({ "type": "object", "properties": properties })
}

fn of_type(name: &str) -> Value {
    json!({ "type": name })
}

#[test]
fn a_name_is_repaired_if_one_tool_differs_only_in_spelling() {
    let names = ["get_weather", "files__read", "list_all", "listAll"];
    for called in ["getWeather", "GET-WEATHER", "get weather", "GetWeather"] {
        assert_eq!(name(called, names), Some("get_weather"));
    }
    assert_eq!(name("files.read", names), Some("files__read"));
    for called in ["list-all", "get_wether", "weather", "read", "get_weather2", "get_weather", ""] {
        assert_eq!(name(called, names), None, "{called}");
    }
}

#[test]
fn a_value_sent_as_a_string_of_its_json_is_read_and_a_string_stays_one() {
    let schema = object(json!({
        "n": of_type("integer"), "x": of_type("number"), "on": of_type("boolean"),
        "s": of_type("string"), "either": { "type": ["string", "integer"] },
        "maybe": { "type": ["integer", "null"] }, "list": { "items": of_type("integer"), "type": "array" },
    }));
    let sent = json!({
        "n": "3", "x": "-1.5", "on": "true", "s": "7", "either": "7", "maybe": "null", "list": "[1, \"2\"]",
    });
    let expected = json!({
        "n": 3, "x": -1.5, "on": true, "s": "7", "either": "7", "maybe": null, "list": [1, 2],
    });
    assert_eq!(repaired(schema.clone(), sent.clone()).as_ref(), Some(&expected));
    assert_eq!(repaired(schema.clone(), sent.to_string().into()).as_ref(), Some(&expected));
    assert_eq!(repaired(schema, expected), None);
}

#[test]
fn null_is_left_out_only_where_a_property_is_optional_and_cannot_be_null() {
    let mut schema = object(json!({
        "a/b~": of_type("string"), "nullable": { "type": ["string", "null"] },
        "list": { "items": of_type("string") },
    }));
    let sent = json!({ "a/b~": null, "nullable": null });
    assert_eq!(repaired(schema.clone(), sent.clone()), Some(json!({ "nullable": null })));
    assert_eq!(repaired(schema.clone(), json!({ "list": [null] })), None);
    schema["required"] = json!(["a/b~"]);
    assert_eq!(repaired(schema, sent), None);
}

#[test]
fn repairs_reach_through_references_lists_and_alternatives() {
    let variant = |tag, size| object(json!({ "tag": { "const": tag }, "size": of_type(size) }));
    let mut schema = object(json!({
        "next": { "anyOf": [{ "$ref": "#" }, of_type("null")] },
        "shapes": { "items": { "$ref": "#/$defs/Shape" } },
    }));
    schema["$defs"] =
        json!({ "Shape": { "oneOf": [variant("a", "integer"), variant("b", "string")] } });
    let tree = |a: Value| {
        let shapes = [json!({ "tag": "a", "size": a }), json!({ "tag": "b", "size": "2" })];
        json!({ "next": { "next": null, "shapes": vec![shapes; 200].concat() } })
    };
    assert_eq!(repaired(schema, tree(json!("1"))), Some(tree(json!(1))));

    let closed = json!({ "allOf": [object(json!({ "n": of_type("integer") }))], "unevaluatedProperties": false });
    assert_eq!(repaired(closed, json!({ "n": "1" })), Some(json!({ "n": 1 })));
}

#[test]
fn a_call_with_no_reading_that_fits_is_not_repaired() {
    let schema =
        object(json!({ "n": { "type": "integer", "maximum": 9 }, "s": of_type("string") }));
    for sent in [
        json!({ "n": "three" }),
        json!({ "n": "3.5" }),
        json!({ "n": "03" }),
        json!({ "n": "" }),
        json!({ "n": "10" }),
        json!({ "n": "3", "s": 7 }),
        json!("[]"),
        json!(null),
    ] {
        assert_eq!(repaired(schema.clone(), sent.clone()), None, "{sent}");
    }
}

#[test]
fn a_call_with_two_readings_is_not_repaired() {
    let branch = |a, b| object(json!({ "a": of_type(a), "b": of_type(b) }));
    let either = json!({ "anyOf": [branch("integer", "string"), branch("string", "integer")] });
    let sent = json!({ "a": "1", "b": "2" });
    assert_eq!(repaired(either.clone(), sent.clone()), None);
    // These have 2^500 readings, which must not be listed.
    assert_eq!(repaired(json!({ "items": either }), json!(vec![sent; 500])), None);
    // Here the second alternative can be tried, but does not fit.
    let sent = json!({ "a": "1", "b": "true" });
    assert_eq!(repaired(either, sent), Some(json!({ "a": 1, "b": "true" })));
}

#[test]
fn a_string_cannot_bring_in_a_value_that_nests_too_deep() {
    let nested = |depth| json!({ "a": "[".repeat(depth) + &"]".repeat(depth) });
    let schema = object(json!({ "a": of_type("array") }));
    assert!(repaired(schema.clone(), nested(99)).is_some());
    assert_eq!(repaired(schema, nested(100)), None);
}
