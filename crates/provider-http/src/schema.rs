//! Rewrites of JSON Schemas that several providers need. They can loosen a schema, so
//! check arguments against the original.

use std::borrow::Cow;

use lariat_provider_core::{Error, ErrorKind};
use serde_json::{Map, Value};

pub use crate::subset::{closed, const_to_enum, instruction, plain, rename_one_of, with_items};

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const MAX_DEPTH: usize = 64;
const MAX_GROWTH: usize = 1 << 20;

/// Calls `visit` on each schema directly inside `schema`.
pub fn for_each_child(schema: &mut Map<String, Value>, mut visit: impl FnMut(&mut Value)) {
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            (
                "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions",
                Value::Object(named),
            ) => {
                named.values_mut().for_each(&mut visit);
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(list)) => {
                list.iter_mut().for_each(&mut visit)
            }
            (
                "items"
                | "additionalProperties"
                | "contains"
                | "propertyNames"
                | "not"
                | "if"
                | "then"
                | "else",
                one,
            ) => visit(one),
            _ => {}
        }
    }
}

/// Replaces each local `$ref` with what it points at. A reference to a schema that it is inside
/// of, or to one that is not there, keeps only its type and description, and is reported in
/// the returned flag.
///
/// Fails if the result would nest deeper than 64 or grow by more than 1 MiB.
pub fn inline_refs(schema: &Value) -> Result<(Value, bool), Error> {
    let mut inliner = Inliner {
        root: schema,
        inside: vec!["#".to_owned()],
        growth: 0,
        lossy: false,
        too_large: false,
    };
    let mut inlined = schema.clone();
    inliner.expand(&mut inlined, 0);
    if inliner.too_large {
        let message = format!(
            "its schema nests deeper than {MAX_DEPTH} or grows by more than {MAX_GROWTH} bytes when references are written out; simplify it"
        );
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    Ok((inlined, inliner.lossy))
}

struct Inliner<'a> {
    root: &'a Value,
    inside: Vec<String>,
    growth: usize,
    lossy: bool,
    too_large: bool,
}

impl Inliner<'_> {
    fn expand(&mut self, schema: &mut Value, depth: usize) {
        self.too_large |= depth > MAX_DEPTH || self.growth > MAX_GROWTH;
        let Some(object) = schema.as_object_mut().filter(|_| !self.too_large) else {
            return;
        };
        object.remove("$defs");
        object.remove("definitions");
        for_each_child(object, |child| self.expand(child, depth + 1));
        let Some(Value::String(reference)) = object.remove("$ref") else {
            return;
        };
        let target = match resolve(self.root, &reference) {
            Some(target) if !self.inside.contains(&reference) => {
                self.growth += target.to_string().len();
                let mut target = target.clone();
                self.inside.push(reference);
                self.expand(&mut target, depth + 1);
                self.inside.pop();
                target
            }
            target => {
                self.lossy = true;
                let outline = ["type", "description"]
                    .into_iter()
                    .filter_map(|key| Some((key, target?.get(key)?.clone())));
                let outline: Value = outline.collect();
                self.growth += outline.to_string().len();
                outline
            }
        };
        if let Value::Object(target) = target {
            merge(object, target);
        }
    }
}

fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    // A reference is a URI fragment, so names such as `Page<Item>` are percent-encoded.
    let pointer =
        percent_encoding::percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
    root.pointer(&pointer)
}

/// Adds to `schema` what `also` demands. Properties and required names are joined, and for
/// other keywords `schema` wins.
pub fn merge(schema: &mut Map<String, Value>, also: Map<String, Value>) {
    for (keyword, value) in also {
        match (keyword.as_str(), schema.get_mut(&keyword), value) {
            ("properties", Some(Value::Object(own)), Value::Object(more)) => {
                for (name, property) in more {
                    own.entry(name).or_insert(property);
                }
            }
            ("required", Some(Value::Array(own)), Value::Array(mut more)) => {
                own.append(&mut more);
                own.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
                own.dedup();
            }
            (_, Some(_), _) => {}
            (_, None, value) => drop(schema.insert(keyword, value)),
        }
    }
}

/// A schema whose root is a plain object, as tool inputs must be. The branches of a root
/// `allOf`, `anyOf` or `oneOf` are folded into one list of properties.
pub fn object_root(schema: &Value) -> Result<Cow<'_, Value>, Error> {
    let indirect = COMBINATORS.iter().chain(&["$ref"]).any(|keyword| schema.get(keyword).is_some());
    if !indirect && schema["type"] == "object" && schema["properties"].is_object() {
        return Ok(Cow::Borrowed(schema));
    }
    let mut root = fold(if indirect { inline_refs(schema)?.0 } else { schema.clone() });
    root.insert("type".into(), "object".into());
    if !root.get("properties").is_some_and(Value::is_object) {
        root.insert("properties".into(), Map::new().into());
    }
    Ok(Cow::Owned(root.into()))
}

/// Whether [`object_root`] loses a choice between alternatives.
pub(crate) fn has_root_alternatives(schema: &Value) -> bool {
    fn chooses(schema: &Value) -> bool {
        let mut parts = schema["allOf"].as_array().into_iter().flatten();
        schema["anyOf"].is_array() || schema["oneOf"].is_array() || parts.any(chooses)
    }
    let may_refer = schema.get("$ref").or(schema.get("allOf")).is_some();
    chooses(schema) || may_refer && inline_refs(schema).is_ok_and(|(whole, _)| chooses(&whole))
}

fn fold(schema: Value) -> Map<String, Value> {
    let Value::Object(mut schema) = schema else {
        return Map::new();
    };
    for keyword in COMBINATORS {
        let Some(Value::Array(branches)) = schema.remove(keyword) else {
            continue;
        };
        let branches = branches.into_iter().map(fold);
        match keyword {
            "allOf" => branches.for_each(|branch| merge(&mut schema, branch)),
            _ => merge(&mut schema, either(branches.collect())),
        }
    }
    schema
}

/// An object that any of `branches` fits: each property takes any of its forms, and is required
/// only if all of them require it.
fn either(branches: Vec<Map<String, Value>>) -> Map<String, Value> {
    let mut forms = std::collections::BTreeMap::<&str, (Vec<&Value>, usize)>::new();
    for branch in &branches {
        for (name, form) in
            branch.get("properties").and_then(Value::as_object).into_iter().flatten()
        {
            forms.entry(name).or_default().0.push(form);
        }
        for name in branch
            .get("required")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
        {
            forms.entry(name).or_default().1 += 1;
        }
    }
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (name, (mut forms, required_by)) in forms {
        forms.dedup();
        match forms[..] {
            [] => {}
            [only] => drop(properties.insert(name.into(), only.clone())),
            _ => drop(properties.insert(name.into(), serde_json::json!({ "anyOf": forms }))),
        }
        if required_by == branches.len() {
            required.push(name);
        }
    }
    let mut object = Map::from_iter([("properties".into(), properties.into())]);
    if !required.is_empty() {
        object.insert("required".into(), required.into());
    }
    object
}
