use std::borrow::Cow;

use lariat_provider_http::backend::SchemaProfile;
use lariat_provider_http::schema::{inline_refs, object_root};

use super::*;

#[test]
fn references_are_written_out_and_data_is_left_alone() {
    let schema = json!({
        "properties": {
            "a": { "$ref": "#/$defs/Page%3CT%3E", "description": "Own" },
            "$ref": { "items": { "$ref": "#/definitions/a~1b" } },
            "definitions": { "const": { "$ref": "data" } },
        },
        "$defs": { "Page<T>": { "description": "Theirs", "anyOf": [{ "$ref": "#/definitions/a~1b" }] } },
        "definitions": { "a/b": { "type": "string" } },
    });
    let expected = json!({ "properties": {
        "a": { "description": "Own", "anyOf": [{ "type": "string" }] },
        "$ref": { "items": { "type": "string" } },
        "definitions": { "const": { "$ref": "data" } },
    } });
    assert_eq!(inline_refs(&schema), Ok((expected, false)));
}

#[test]
fn recursive_and_broken_references_are_cut_and_reported() {
    let node = |next| json!({ "type": "object", "properties": { "next": next } });
    let defs = json!({ "A": node(json!({ "$ref": "#/$defs/B" })), "B": { "$ref": "#/$defs/A" } });
    for (reference, next) in [
        ("#", json!({ "type": "object" })),
        ("#/$defs/A", node(json!({ "type": "object" }))),
        ("#/$defs/Missing", json!({})),
        ("other.json#/A", json!({})),
    ] {
        let mut schema = node(json!({ "$ref": reference }));
        schema["$defs"] = defs.clone();
        assert_eq!(inline_refs(&schema), Ok((node(next), true)), "{reference}");
    }
}

#[test]
fn a_schema_that_explodes_or_nests_too_deep_is_refused() {
    for (levels, width) in [(25, 4), (500, 1)] {
        let level = |n: usize| {
            let next = json!({ "$ref": format!("#/$defs/{}", n + 1) });
            (n.to_string(), json!({ "anyOf": vec![next; width] }))
        };
        let schema =
            json!({ "$ref": "#/$defs/0", "$defs": Value::from_iter((0..levels).map(level)) });
        assert_error(&inline_refs(&schema).unwrap_err(), K::TooLarge, "simplify it");
        assert_eq!(object_root(&schema).unwrap_err().kind(), K::TooLarge);
    }
}

#[test]
fn any_root_becomes_a_plain_object() {
    let empty = json!({ "type": "object", "properties": {} });
    assert!(matches!(object_root(&empty), Ok(Cow::Borrowed(_))));
    for schema in
        [json!(true), json!({}), json!({ "type": ["object", "null"], "properties": null })]
    {
        assert_eq!(*object_root(&schema).unwrap(), empty);
    }
}

#[test]
fn root_alternatives_require_only_what_all_of_them_do() {
    let schema = json!({
        "allOf": [{ "$ref": "#/$defs/Base" }],
        "oneOf": [
            { "properties": { "kind": { "const": "a" }, "n": {} }, "required": ["kind", "n"] },
            { "properties": { "kind": { "const": "b" } }, "required": ["kind"] },
        ],
        "$defs": { "Base": { "properties": { "id": {} }, "required": ["id"] } },
    });
    let kind = json!({ "anyOf": [{ "const": "a" }, { "const": "b" }] });
    assert_eq!(
        *object_root(&schema).unwrap(),
        json!({ "type": "object", "properties": { "id": {}, "kind": kind, "n": {} }, "required": ["id", "kind"] })
    );
}

fn closed(schema: &Value) -> Option<Value> {
    Some(SchemaProfile::ANTHROPIC_STRICT.rewrite(schema)?.schema.into_owned())
}

fn plain(schema: &Value) -> Cow<'_, Value> {
    SchemaProfile::ANTHROPIC_COMPATIBLE.rewrite(schema).unwrap().schema
}

#[test]
fn closing_writes_out_references_and_describes_limits() {
    let schema = json!({
        "title": "Box", "type": "object",
        "properties": { "size": { "$ref": "#/$defs/Size" } },
        "$defs": { "Size": { "oneOf": [{ "type": "integer", "minimum": 1 }, { "const": "any" }] } },
    });
    let size = json!([{ "type": "integer", "description": "(minimum: 1)" }, { "const": "any" }]);
    let expected = json!({
        "type": "object", "additionalProperties": false,
        "properties": { "size": { "anyOf": size } },
    });
    assert_eq!(closed(&schema), Some(expected));
}

#[test]
fn what_closing_would_empty_is_not_closed() {
    for property in [
        json!({ "type": "object", "additionalProperties": { "type": "string" } }),
        json!({ "type": "object" }),
        json!({ "type": "array", "prefixItems": [{ "type": "string" }] }),
        json!({ "$ref": "#" }),
        json!(true),
        json!({}),
    ] {
        let schema = json!({ "type": "object", "properties": { "a": property } });
        assert_eq!(closed(&schema), None, "{schema}");
    }
}

#[test]
fn a_plain_schema_has_no_reference_one_of_const_or_boolean() {
    let schema = json!({
        "properties": { "a": { "$ref": "#/$defs/A" }, "b": true },
        "$defs": { "A": { "oneOf": [{ "const": 1 }] } },
    });
    let expected = json!({ "properties": { "a": { "anyOf": [{ "enum": [1] }] }, "b": {} } });
    assert_eq!(*plain(&schema), expected);
    assert!(matches!(plain(&expected), Cow::Borrowed(_)));
}
