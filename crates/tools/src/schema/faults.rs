//! Takes the faulty keywords out of a schema that somebody else wrote, so that the rest is usable.
//!
//! What is left must accept at least what the author meant to accept. So a keyword whose meaning
//! depends on a removed one is removed or loosened too.

use serde_json::{Map, Value, json};

use super::keywords::{is_reference, resolve};

/// Each keyword costs one small compilation, so a huge schema is given up on.
const MAX_KEYWORDS: usize = 10_000;
const MAX_PLACES: usize = 8;

/// The mended schema and the places of its faults, as JSON pointers. `compiles` says whether a
/// schema is valid.
pub(super) fn remove(root: &Value, compiles: fn(&Value) -> bool) -> Option<(Value, Vec<String>)> {
    let dialect = root.get("$schema").filter(|dialect| compiles(&json!({"$schema": dialect})));
    let mut mender = Mender { root, dialect, compiles, places: Vec::new(), keywords: 0 };
    let mut mended = root.clone();
    mender.mend(mended.as_object_mut()?, "");
    let Mender { mut places, keywords, .. } = mender;
    if places.len() > MAX_PLACES {
        let more = places.split_off(MAX_PLACES).len();
        places.push(format!("and {more} more"));
    }
    (keywords <= MAX_KEYWORDS && !places.is_empty()).then_some((mended, places))
}

struct Mender<'a> {
    root: &'a Value,
    dialect: Option<&'a Value>,
    compiles: fn(&Value) -> bool,
    places: Vec<String>,
    keywords: usize,
}

impl Mender<'_> {
    fn mend(&mut self, schema: &mut Map<String, Value>, path: &str) {
        let keywords: Vec<_> = schema.keys().cloned().collect();
        for keyword in keywords {
            self.keywords += 1;
            if self.keywords > MAX_KEYWORDS {
                return;
            }
            let Some(value) = schema.get_mut(&keyword) else { continue };
            let (place, faults_before) = (pointer(path, &keyword), self.places.len());
            let outline = self.mend_inside(&keyword, value, &place);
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

    /// Mends the schemas under a keyword, and gives its value with each of them left empty.
    fn mend_inside(&mut self, keyword: &str, value: &mut Value, path: &str) -> Value {
        match (keyword, value) {
            (
                "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions",
                Value::Object(schemas),
            ) => schemas
                .iter_mut()
                .map(|(name, schema)| (name.clone(), self.mend_one(schema, pointer(path, name))))
                .collect(),
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(schemas)) => {
                let schemas = schemas.iter_mut().enumerate();
                schemas.map(|(at, schema)| self.mend_one(schema, format!("{path}/{at}"))).collect()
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
                self.mend(schema, path);
                json!({})
            }
            (_, other) => other.clone(),
        }
    }

    /// What is no schema at all becomes one that accepts anything, so that its name stays known.
    fn mend_one(&mut self, schema: &mut Value, path: String) -> Value {
        match schema {
            Value::Object(schema) => self.mend(schema, &path),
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

/// The keywords that apply to whatever `keyword` leaves over.
fn dependents(keyword: &str) -> &'static [&'static str] {
    match keyword {
        "properties" | "patternProperties" => &["additionalProperties", "unevaluatedProperties"],
        "prefixItems" | "items" => &["items", "additionalItems", "unevaluatedItems"],
        "$ref" | "allOf" | "anyOf" | "oneOf" => &["unevaluatedProperties", "unevaluatedItems"],
        _ => &[],
    }
}

/// Under these keywords, a schema that accepts more could make the whole accept less.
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
