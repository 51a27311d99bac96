//! Removes the invalid keywords from a third party's schema, so that the rest can be used.
//!
//! What is left must accept at least what the author meant to accept. So a keyword whose meaning
//! depends on a removed one is removed or loosened too.

use serde_json::{Map, Value, json};

use super::keywords::{is_reference, resolve};

/// Checking a keyword costs one small compilation, so a schema with more than this is left alone.
const MAX_KEYWORDS: usize = 10_000;
const MAX_PLACES: usize = 8;

/// The schema without its invalid keywords, and their JSON pointers. `compiles` says whether a
/// schema is valid.
pub(super) fn remove(root: &Value, compiles: fn(&Value) -> bool) -> Option<(Value, Vec<String>)> {
    let dialect = root.get("$schema").filter(|dialect| compiles(&json!({"$schema": dialect})));
    let mut cleaner = Cleaner { root, dialect, compiles, places: Vec::new(), keywords: 0 };
    let mut cleaned = root.clone();
    cleaner.clean(cleaned.as_object_mut()?, "");
    let Cleaner { mut places, keywords, .. } = cleaner;
    if places.len() > MAX_PLACES {
        let more = places.split_off(MAX_PLACES).len();
        places.push(format!("and {more} more"));
    }
    (keywords <= MAX_KEYWORDS && !places.is_empty()).then_some((cleaned, places))
}

struct Cleaner<'a> {
    root: &'a Value,
    dialect: Option<&'a Value>,
    compiles: fn(&Value) -> bool,
    places: Vec<String>,
    keywords: usize,
}

impl Cleaner<'_> {
    fn clean(&mut self, schema: &mut Map<String, Value>, path: &str) {
        let keywords: Vec<_> = schema.keys().cloned().collect();
        for keyword in keywords {
            self.keywords += 1;
            if self.keywords > MAX_KEYWORDS {
                return;
            }
            let Some(value) = schema.get_mut(&keyword) else { continue };
            let (place, faults_before) = (pointer(path, &keyword), self.places.len());
            let outline = self.clean_subschemas(&keyword, value, &place);
            if !self.is_valid(&keyword, outline) {
                self.places.push(place);
                for gone in dependents(&keyword).iter().chain([&keyword.as_str()]) {
                    schema.remove(*gone);
                }
            } else if self.places.len() > faults_before {
                loosen(schema, &keyword);
            }
        }
    }

    /// Cleans the subschemas under a keyword. Returns the keyword's value with each subschema
    /// replaced by `{}`, so that the keyword can be checked by itself.
    fn clean_subschemas(&mut self, keyword: &str, value: &mut Value, path: &str) -> Value {
        match (keyword, value) {
            (
                "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions",
                Value::Object(schemas),
            ) => schemas
                .iter_mut()
                .map(|(name, schema)| {
                    (name.clone(), self.clean_subschema(schema, pointer(path, name)))
                })
                .collect(),
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(schemas)) => {
                let schemas = schemas.iter_mut().enumerate();
                schemas
                    .map(|(at, schema)| self.clean_subschema(schema, format!("{path}/{at}")))
                    .collect()
            }
            (
                "items"
                | "additionalItems"
                | "unevaluatedItems"
                | "contains"
                | "propertyNames"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "not"
                | "if"
                | "then"
                | "else",
                Value::Object(schema),
            ) => {
                self.clean(schema, path);
                json!({})
            }
            (_, other) => other.clone(),
        }
    }

    /// Cleans one subschema. A value that is not a schema becomes `{}`, which accepts anything, so
    /// that a property with a bad schema is still listed.
    fn clean_subschema(&mut self, schema: &mut Value, path: String) -> Value {
        match schema {
            Value::Object(schema) => self.clean(schema, &path),
            Value::Bool(_) => {}
            other => {
                *other = json!({});
                self.places.push(path);
            }
        }
        json!({})
    }

    fn is_valid(&self, keyword: &str, value: Value) -> bool {
        if is_reference(keyword) {
            return value.as_str().and_then(|target| resolve(self.root, target)).is_some();
        }
        // Draft 4 takes an exclusive bound only beside the bound itself.
        let mut alone = json!({"minimum": 0, "maximum": 0});
        if let Some(dialect) = self.dialect {
            alone["$schema"] = dialect.clone();
        }
        alone[keyword] = value;
        (self.compiles)(&alone)
    }
}

/// The keywords that apply to the properties or items that `keyword` does not cover. They would
/// become too strict if only `keyword` were removed.
fn dependents(keyword: &str) -> &'static [&'static str] {
    match keyword {
        "properties" | "patternProperties" => &["additionalProperties", "unevaluatedProperties"],
        "prefixItems" | "items" => &["items", "additionalItems", "unevaluatedItems"],
        "$ref" | "allOf" | "anyOf" | "oneOf" => &["unevaluatedProperties", "unevaluatedItems"],
        _ => &[],
    }
}

/// Relaxes `keyword` after one of its subschemas was relaxed. Under `oneOf`, `not`, `if` and
/// `contains`, a subschema that accepts more can make the whole schema accept less.
fn loosen(schema: &mut Map<String, Value>, keyword: &str) {
    match keyword {
        "oneOf" => {
            if let Some(choices) = schema.remove(keyword) {
                schema.entry("anyOf").or_insert(choices);
            }
        }
        "not" | "if" => drop(schema.remove(keyword)),
        "contains" => drop(schema.remove("maxContains")),
        _ => {}
    }
}

fn pointer(path: &str, key: &str) -> String {
    format!("{path}/{}", key.replace('~', "~0").replace('/', "~1"))
}
