//! First inputs, written into a target's corpus when it starts. If `LARIAT_CORPUS` names a folder
//! of recordings, they come from there too.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::wire::parse;
use crate::{in_bounded_time, journal};

pub fn write(target: &str) {
    let seeds = match target {
        "journal" => in_bounded_time(journal::samples()).into_iter().map(Vec::from).collect(),
        "schemas" | "tool_schema" => schemas(target == "tool_schema"),
        "framing" => {
            let own = b"event: a\nid: 1\ndata: 1\n\nerror: {}\n\n".to_vec();
            ["gemini", "ollama", "openai"].into_iter().flat_map(recordings).chain([own]).collect()
        }
        backend => recordings(backend),
    };
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&folder).unwrap();
    for (number, seed) in seeds.iter().enumerate() {
        fs::write(folder.join(format!("seed-{number}")), seed).unwrap();
    }
}

fn files(backend: &str, endings: &[&str]) -> Vec<Vec<u8>> {
    let Some(root) = std::env::var_os("LARIAT_CORPUS") else { return Vec::new() };
    let folder = fs::read_dir(PathBuf::from(root).join("streams").join(backend)).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| endings.iter().any(|ending| path.to_string_lossy().ends_with(ending)));
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

/// Each recording, and a long one also without its middle, since inputs are cut to a length.
fn recordings(backend: &str) -> Vec<Vec<u8>> {
    let mut bodies = files(backend, &[".sse", ".ndjson", ".body"]);
    let short = bodies.iter().map(|body| {
        let lines: Vec<_> = body.split_inclusive(|byte| *byte == b'\n').collect();
        let head = lines.len().min(12);
        [&lines[..head], &lines[lines.len().saturating_sub(12).max(head)..]].concat().concat()
    });
    bodies.extend(short.collect::<Vec<_>>());
    let failures = files(backend, &[".http.json"]);
    bodies.extend(failures.iter().filter_map(|file| parse(file)).map(|mut file| {
        match file["body"].take() {
            Value::String(text) => text.into_bytes(),
            json => json.to_string().into_bytes(),
        }
    }));
    bodies
}

fn schemas(with_value: bool) -> Vec<Vec<u8>> {
    let to = |name: &str| json!({ "$ref": format!("#/$defs/{name}") });
    let mut schemas = vec![
        json!({ "type": "object", "properties": { "a": to("a") }, "required": ["a"], "$defs": {
            "a": { "anyOf": [to("b"), to("b"), { "type": "array", "items": { "$ref": "#" } }] },
            "b": { "oneOf": [{ "const": 1, "description": "One" }, { "enum": ["x"] }] },
        }}),
        json!({ "allOf": [to("a"), { "anyOf": [to("a"), to("b")] }], "$defs": {
            "a": { "properties": { "a": to("b") }, "additionalProperties": false },
            "b": { "type": ["string", "null"], "pattern": "^(a+)+$", "minLength": 1 },
        }}),
        json!({ "$id": "urn:a", "$dynamicAnchor": "a", "unevaluatedProperties": false,
            "properties": { "a": { "$dynamicRef": "#a" } }, "dependentSchemas": { "a": to("a") },
            "if": to("a"), "then": true, "$defs": { "a": { "prefixItems": [{ "multipleOf": 0.1 }] } },
        }),
        json!({ "$schema": "http://json-schema.org/draft-07/schema#", "dependencies": { "a": ["b"] },
            "patternProperties": { "^a": { "$ref": "#/definitions/a" } },
            "definitions": { "a": { "items": [{ "format": "date" }], "uniqueItems": true } },
        }),
    ];
    for backend in ["anthropic", "gemini", "ollama", "openai"] {
        for request in files(backend, &[".request.json"]).iter().filter_map(|file| parse(file)) {
            collect_schemas(&request, &mut schemas);
        }
    }
    let value = if with_value { "\n{\"a\":[{\"a\":{\"a\":\"aaab\"}},1]}" } else { "" };
    schemas.iter().map(|schema| format!("{schema}{value}").into_bytes()).collect()
}

fn collect_schemas(json: &Value, found: &mut Vec<Value>) {
    match json {
        Value::Object(object) if object.contains_key("properties") => found.push(json.clone()),
        Value::Object(object) => object.values().for_each(|inner| collect_schemas(inner, found)),
        Value::Array(items) => items.iter().for_each(|inner| collect_schemas(inner, found)),
        _ => {}
    }
}
