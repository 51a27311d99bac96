//! JSON Schemas: making them, refusing dangerous ones, and explaining mismatches.

mod effort;
mod fields;
mod order;
mod weight;

use std::fmt;
use std::sync::Arc;

use jsonschema::{Retrieve, Uri, ValidationError, Validator};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::{Error, ErrorKind};

const MAX_PROBLEMS: usize = 8;
const MAX_PROBLEM_LEN: usize = 400;

/// A compiled JSON Schema. Cheap to clone.
#[derive(Clone)]
pub struct Schema(Arc<Compiled>);

struct Compiled {
    validator: Validator,
    json: Value,
}

impl Schema {
    /// The JSON Schema of `T`, without the keys that only cost tokens.
    pub fn json_of<T: JsonSchema>() -> Value {
        let settings = SchemaSettings::draft2020_12().with(|settings| settings.meta_schema = None);
        let mut schema = settings.into_generator().into_root_schema_for::<T>();
        schema.remove("title");
        schema.to_value()
    }

    /// Compiles a schema. References must be JSON pointers into the schema itself: nothing is
    /// fetched. With them written out it may have 100,000 values, nested 128 deep.
    pub fn compile(schema: &Value) -> Result<Self, Error> {
        let invalid = |why: String| {
            Error::new(ErrorKind::InvalidRequest, format!("the schema is not usable: {why}"))
        };
        weight::check(schema).map_err(invalid)?;
        let validator = jsonschema::options().with_retriever(Offline).build(schema);
        let validator = validator.map_err(|cause| invalid(shorten(cause.to_string())))?;
        Ok(Self(Arc::new(Compiled { validator, json: schema.clone() })))
    }

    /// Checks a value. The error says where it is wrong and how, in words for a model.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        if self.is_valid(value) {
            return Ok(());
        }
        let Some(problems) = self.problems(value) else {
            return Err("it does not match the schema, and is too deep or large to say where; try a simpler value".into());
        };
        let problems = problems.take(MAX_PROBLEMS).map(|problem| {
            let text = shorten(explain(&problem));
            match problem.instance_path().as_str() {
                "" => text,
                path => format!("at {path}: {text}"),
            }
        });
        Err(problems.collect::<Vec<_>>().join("; "))
    }

    pub(crate) fn is_valid(&self, value: &Value) -> bool {
        self.0.validator.is_valid(value)
    }

    /// What is wrong with a value, unless finding that out would take too much work.
    pub(crate) fn problems<'a>(
        &'a self,
        value: &'a Value,
    ) -> Option<impl Iterator<Item = ValidationError<'a>>> {
        effort::can_explain(&self.0.json, value).then(|| self.0.validator.iter_errors(value))
    }
}

/// "Not valid under any of the schemas" helps nobody, so this says what each branch wanted.
fn explain(problem: &ValidationError<'_>) -> String {
    use jsonschema::error::ValidationErrorKind::{AnyOf, OneOfNotValid};
    match problem.kind() {
        AnyOf { context } | OneOfNotValid { context } => {
            let branches = context
                .iter()
                .filter_map(|branch| branch.first())
                .map(|first| shorten(explain(first)));
            branches.collect::<Vec<_>>().join(", or ")
        }
        _ => problem.to_string(),
    }
}

/// Messages quote the value first and the rule last, so a long one loses its middle.
fn shorten(text: String) -> String {
    if text.len() <= MAX_PROBLEM_LEN {
        return text;
    }
    let head = text.floor_char_boundary(MAX_PROBLEM_LEN / 2);
    let tail = text.ceil_char_boundary(text.len() - MAX_PROBLEM_LEN / 2);
    format!("{}…{}", &text[..head], &text[tail..])
}

/// What a reference points at, if it is a JSON pointer into `root`.
fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = percent_encoding::percent_decode_str(reference.strip_prefix('#')?);
    root.pointer(&pointer.decode_utf8_lossy())
}

fn is_reference(keyword: &str) -> bool {
    matches!(keyword, "$ref" | "$dynamicRef" | "$recursiveRef")
}

/// Whether the schemas under `keyword` apply to the same value as the one that holds it.
fn applies_in_place(keyword: &str) -> bool {
    matches!(keyword, "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else")
}

/// How often the validator goes through what applies in place: once more to learn what that left
/// unevaluated.
fn passes(schema: &Value) -> u64 {
    let asks =
        ["unevaluatedProperties", "unevaluatedItems"].iter().any(|key| schema.get(key).is_some());
    1 + u64::from(asks)
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema").finish_non_exhaustive()
    }
}

/// Another crate in the build may turn on the validator's fetching features.
struct Offline;

impl Retrieve for Offline {
    fn retrieve(
        &self,
        uri: &Uri<String>,
    ) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        Err(format!("{uri} is outside the schema and is not fetched").into())
    }
}
