//! Any JSON as a schema: through the rewriters, and through the validator.

use lariat_provider_core::{CallOptions, ErrorKind, JsonFormat, ToolSpec};
use lariat_provider_http::backend::SchemaProfile;
use lariat_provider_http::schema::{for_each_child, inline_refs, object_root};
use lariat_tools::Schema;
use serde_json::{Value, json};

use crate::wire::{parse, request};
use crate::{Backend, rng_of};

/// References may add 1 MiB, and a request holds the schema twice.
const MOST_OUTPUT: usize = 8 << 20;

/// The shared rewriters, and each adapter's as a tool's schema and as an answer's.
pub async fn rewriters(data: &[u8]) {
    let Some(schema) = parse(data) else { return };
    let bounded = |rewritten: &Value| assert!(rewritten.to_string().len() < MOST_OUTPUT);
    if let Ok((mut inlined, _)) = inline_refs(&schema) {
        bounded(&inlined);
        each(&mut inlined, &|schema| assert!(!schema["$ref"].is_string(), "{schema}"));
    }
    if let Ok(root) = object_root(&schema) {
        bounded(&root);
        assert!(root["type"] == "object" && root["properties"].is_object(), "{root}");
        assert!(["allOf", "anyOf", "oneOf", "$ref"].iter().all(|key| root.get(key).is_none()));
    }
    if let Some(closed) = SchemaProfile::ANTHROPIC_STRICT.rewrite(&schema) {
        let mut closed = closed.schema.into_owned();
        bounded(&closed);
        each(&mut closed, &|schema| {
            assert!(schema.get("properties").is_none() || schema["additionalProperties"] == false);
        });
    }
    bounded(&SchemaProfile::OPENAI_COMPATIBLE.rewrite(&schema).unwrap().schema);

    let mut rng = rng_of(data);
    let mut call = CallOptions::new("Hi");
    match rng.bool() {
        true => call.tools.push(ToolSpec::new("tool", "A tool", schema)),
        false => call.response_format = Some(JsonFormat::new(schema)),
    }
    for backend in Backend::ALL {
        match request(backend.model(&mut rng), &call).await {
            Ok(body) => assert!(body.len() < MOST_OUTPUT, "{backend:?} sent {} bytes", body.len()),
            Err(error) => assert!(
                matches!(error.kind(), ErrorKind::TooLarge | ErrorKind::InvalidRequest),
                "{backend:?}: {error:?}"
            ),
        }
    }
}

fn each(schema: &mut Value, check: &impl Fn(&Value)) {
    check(schema);
    if let Value::Object(object) = schema {
        for_each_child(object, |child| each(child, check));
    }
}

/// A schema on the first line, and values to check against it on the others.
pub async fn validator(data: &[u8]) {
    let mut lines = data.split(|byte| *byte == b'\n');
    let Some(json) = lines.next().and_then(parse) else { return };
    let schema = match Schema::compile(&json) {
        Ok(schema) => schema,
        Err(error) => return assert!(error.to_string().len() < 1000, "{error}"),
    };
    let plain = [json!(null), json!(1.5), json!("text"), json!([[1], {}]), json!({ "a": {} })];
    for value in lines.filter_map(parse).chain(plain).chain([json.clone()]) {
        if let Err(problems) = schema.check(&value) {
            assert!(!problems.is_empty() && problems.len() < 8000, "{problems:?}");
        }
    }
}
