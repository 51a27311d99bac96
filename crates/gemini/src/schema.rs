//! Rewrites an output schema into the keywords that `responseJsonSchema` honours.

use std::collections::BTreeSet;

use lariat_provider_core::Warning;
use lariat_provider_http::schema::{const_to_enum, for_each_child, merge};
use serde_json::{Value, json};

const HONOURED: &str = "$id $defs $ref $anchor type format title description enum items \
    prefixItems minItems maxItems minimum maximum anyOf oneOf properties additionalProperties \
    required propertyOrdering";
/// Keywords that rule no answer out, so that leaving them out needs no warning.
const NOTES: &str = "$schema $comment default examples deprecated readOnly writeOnly";

pub(crate) fn for_output(schema: &Value, warnings: &mut Vec<Warning>) -> Value {
    let (mut schema, mut lost) = (schema.clone(), BTreeSet::new());
    rewrite(&mut schema, &mut lost);
    if !lost.is_empty() {
        let lost = Vec::from_iter(lost).join(", ");
        let details = format!("Gemini does not enforce {lost}, so check the answer");
        warnings.push(Warning::compatibility("responseFormat", details));
    }
    schema
}

fn rewrite(schema: &mut Value, lost: &mut BTreeSet<String>) {
    let Value::Object(object) = schema else {
        return;
    };
    // Older drafts put a lone reference in an `allOf` to give it a description.
    if let Some(Value::Array(all)) = object.get_mut("allOf")
        && let [Value::Object(only)] = &mut all[..]
    {
        let only = std::mem::take(only);
        object.remove("allOf");
        merge(object, only);
    }
    const_to_enum(object);
    if let Some(definitions) = object.remove("definitions") {
        object.entry("$defs").or_insert(definitions);
    }
    if let Some(Value::String(reference)) = object.get_mut("$ref")
        && let Some(name) = reference.strip_prefix("#/definitions/")
    {
        *reference = format!("#/$defs/{name}");
    }
    object.retain(|keyword, _| {
        let among = |list: &str| list.split(' ').any(|listed| listed == keyword);
        if !among(HONOURED) && !among(NOTES) {
            lost.insert(keyword.clone());
        }
        among(HONOURED)
    });
    for_each_child(object, |child| rewrite(child, lost));
    // A reference may have only `$` keywords beside it, and a documented field has a description.
    if object.keys().any(|keyword| !keyword.starts_with('$'))
        && let Some(reference) = object.remove("$ref")
        && object.insert("anyOf".into(), json!([{ "$ref": reference }])).is_some()
    {
        lost.insert("anyOf beside $ref".into());
    }
}
