use std::borrow::Cow;

use super::*;

fn written(order: &Value, schema: Value) -> String {
    let text = PropertyOrder::of(order).apply(Cow::Borrowed(&schema)).to_string();
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), schema);
    text.replace('"', "")
}

#[test]
fn the_order_holds_whether_or_not_references_are_written_out() {
    let order = json!({
        "propertyOrdering": ["to", "from"],
        "properties": { "to": { "items": { "$ref": "#/$defs/Gr%C3%B6%C3%9Fe" } }, "from": { "$ref": "#" } },
        "$defs": { "Größe": { "propertyOrdering": ["y", "x"] } },
    });
    let point = json!({ "properties": { "x": 1, "y": 2 } });
    let inlined = json!({ "properties": { "from": 0, "to": { "items": point } } });
    assert_eq!(written(&order, inlined), "{properties:{to:{items:{properties:{y:2,x:1}}},from:0}}");
    let defined = json!({ "$defs": { "Größe": point } });
    assert_eq!(written(&order, defined), "{$defs:{Größe:{properties:{y:2,x:1}}}}");
}

#[test]
fn merged_alternatives_keep_their_orders_and_unknown_names_come_last() {
    let order = json!({ "oneOf": [{ "propertyOrdering": ["t", "z", "z"] }, { "propertyOrdering": ["t", "b"] }] });
    let merged = json!({ "format": { "properties": { "a": 0, "b": 0, "t": 0, "z": 0 } } });
    assert_eq!(written(&order, merged), "{format:{properties:{t:0,z:0,b:0,a:0}}}");
}

#[test]
fn alternatives_with_the_same_names_are_told_apart() {
    let lists = [["x", "y"], ["y", "x"]];
    let order = json!({ "oneOf": lists.map(|names| json!({ "propertyOrdering": names })) });
    let branch = |names| json!({ "properties": { "x": 0, "y": 0 }, "required": names });
    assert_eq!(
        written(&order, json!(lists.map(branch))),
        "[{properties:{x:0,y:0},required:[x,y]},{properties:{y:0,x:0},required:[y,x]}]"
    );
}

#[test]
fn an_order_changes_the_bytes_of_a_spec_and_not_its_value() {
    let plain = ToolSpec::new("t", "", json!({ "properties": { "a": {}, "b": {} } }));
    let order = PropertyOrder::of(&json!({ "propertyOrdering": ["b", "a"] }));
    let ordered = plain.clone().with_property_order(order);
    assert!(serde_json::to_string(&ordered).unwrap().contains(r#"{"b":{},"a":{}}"#));
    assert_eq!((json!(ordered), ordered), (json!(plain), plain));
}
