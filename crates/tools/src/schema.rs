//! JSON Schemas: making them, refusing dangerous ones, and explaining mismatches.

mod faults;
mod fields;
mod keywords;
mod limits;
mod order;

use std::fmt;
use std::sync::Arc;

use jsonschema::{Retrieve, Uri, ValidationError, Validator};
use keywords::shorten;
use lariat_provider_core::PropertyOrder;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, ErrorKind};

const MAX_PROBLEMS: usize = 8;

/// A compiled JSON Schema. Cheap to clone.
#[derive(Clone)]
pub struct Schema(Arc<Compiled>);

struct Compiled {
    validator: Validator,
    measures: limits::Measures,
}

impl Schema {
    /// The JSON Schema of `T`, without the keys that only cost tokens.
    pub fn json_of<T: JsonSchema>() -> Value {
        let settings = SchemaSettings::draft2020_12().with(|settings| settings.meta_schema = None);
        let mut schema = settings.into_generator().into_root_schema_for::<T>();
        schema.remove("title");
        schema.to_value()
    }

    /// The order in which `T` and the types inside it declare the properties of `schema`, which
    /// is [`json_of::<T>`](Self::json_of).
    pub fn order_of<T: JsonSchema + DeserializeOwned>(schema: &Value) -> PropertyOrder {
        order::order::<T>(schema, fields::of::<T>)
    }

    /// Like [`order_of`](Self::order_of), for a type that may not be deserialisable. Optional
    /// fields that are not always serialised come after the others.
    pub fn order_without_serde<T: JsonSchema>(schema: &Value) -> PropertyOrder {
        order::order::<T>(schema, Vec::new)
    }

    /// Compiles a schema. References must be JSON pointers into the schema itself: nothing is
    /// fetched. With them written out it may have 100,000 values, nested 128 deep.
    pub fn compile(schema: &Value) -> Result<Self, Error> {
        let invalid = |why: String| {
            Error::new(ErrorKind::InvalidRequest, format!("the schema is not usable: {why}"))
        };
        let measures = limits::check(schema).map_err(invalid)?;
        let validator = jsonschema::options().with_retriever(Offline).build(schema);
        let validator = validator.map_err(|cause| invalid(shorten(cause.to_string())))?;
        Ok(Self(Arc::new(Compiled { validator, measures })))
    }

    /// The schema without its invalid keywords, and their JSON pointers. `None` if all are valid.
    #[doc(hidden)]
    pub fn without_faults(schema: &Value) -> Option<(Value, Vec<String>)> {
        faults::remove(schema, |part| Self::compile(part).is_ok())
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

    /// The value's validation errors, or `None` if listing them could take too long.
    pub(crate) fn problems<'a>(
        &'a self,
        value: &'a Value,
    ) -> Option<impl Iterator<Item = ValidationError<'a>>> {
        self.0.measures.can_list_errors(value).then(|| self.0.validator.iter_errors(value))
    }
}

/// Describes an error. For a union the validator says only "not valid under any of the schemas", so
/// this lists what each branch expected.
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

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema").finish_non_exhaustive()
    }
}

/// Refuses every external reference. Turning off the validator's fetching features is not enough,
/// because another crate in the build may turn them on.
struct Offline;

impl Retrieve for Offline {
    fn retrieve(
        &self,
        uri: &Uri<String>,
    ) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        Err(format!("{uri} is outside the schema and is not fetched").into())
    }
}
