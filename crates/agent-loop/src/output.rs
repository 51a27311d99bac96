//! Runs that end in a typed value.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use lariat_provider_core::{JsonFormat, PropertyOrder};
use lariat_tools::Schema;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Agent, Error, ErrorKind, Run, RunError, RunInput, RunResult};

/// The type that a run must end in, with the type erased.
#[derive(Clone)]
pub(crate) struct Output {
    pub(crate) format: JsonFormat,
    pub(crate) retries: u32,
    /// Shown to the model too: a constraint on sampling tells it nothing of what the fields mean.
    pub(crate) instruction: String,
    schema: Schema,
    wrapped: bool,
    deserializes: fn(Value) -> Result<(), serde_json::Error>,
}

// Providers want an object at the root of an output's schema.
#[derive(Deserialize, JsonSchema)]
struct Wrapped<T> {
    value: T,
}

impl Output {
    fn of<T: DeserializeOwned + JsonSchema>() -> Result<Self, Error> {
        let plain = Schema::json_of::<T>();
        let wrapped = plain["type"] != "object";
        let schema = if wrapped { Schema::json_of::<Wrapped<T>>() } else { plain };
        let order = match wrapped {
            true => Schema::order_of::<Wrapped<T>>(&schema),
            false => Schema::order_of::<T>(&schema),
        };
        Ok(Self {
            instruction: format!(
                "Give your final answer as one JSON object, and nothing else, that follows this JSON Schema:\n{}\nWrite the values themselves, not the schema, in this form: {}",
                order.apply(Cow::Borrowed(&schema)),
                outline(&schema, &order)
            ),
            schema: Schema::compile(&schema)?,
            format: JsonFormat::new(schema).with_property_order(order),
            retries: 2,
            wrapped,
            deserializes: if wrapped {
                |json| convert::<T>(json, true).map(drop)
            } else {
                |json| convert::<T>(json, false).map(drop)
            },
        })
    }

    pub(crate) fn check(&self, text: &str) -> Result<(), String> {
        let json = find_json(text)?;
        self.schema.check(&json)?;
        (self.deserializes)(json).map_err(|cause| cause.to_string())
    }

    pub(crate) fn correction(&self, problem: Option<&String>) -> String {
        match problem {
            Some(problem) => format!("That answer cannot be used: {problem}. {}", self.instruction),
            None => self.instruction.clone(),
        }
    }
}

/// Such as `{"code": <integer>}`. Without it a small model often copies the schema's own shape.
fn outline(schema: &Value, order: &PropertyOrder) -> String {
    let field = |name: &String| {
        format!(
            "{}: <{}>",
            Value::from(name.as_str()),
            schema["properties"][name]["type"].as_str().unwrap_or("value")
        )
    };
    let fields: Vec<_> = order.names("", schema).unwrap_or_default().iter().map(field).collect();
    format!("{{{}}}", if fields.is_empty() { "…".to_owned() } else { fields.join(", ") })
}

/// Models that cannot be constrained put prose or a code fence around their JSON.
fn find_json(text: &str) -> Result<Value, String> {
    let object = text.find('{').zip(text.rfind('}')).and_then(|(start, end)| text.get(start..=end));
    serde_json::from_str(object.ok_or("it holds no JSON object")?)
        .map_err(|cause| format!("it is not valid JSON ({cause})"))
}

fn convert<T: DeserializeOwned>(json: Value, wrapped: bool) -> Result<T, serde_json::Error> {
    match wrapped {
        true => serde_json::from_value(json).map(|Wrapped { value }| value),
        false => serde_json::from_value(json),
    }
}

/// An [`Agent`] whose runs end in a `T`. Made by [`Agent::typed`].
///
/// The answer is validated, and if it is wrong the model is told why and tries again. Where a
/// backend cannot have JSON and tools in one request, tools come first, and JSON in a step after.
pub struct TypedAgent<T> {
    agent: Agent,
    wrapped: bool,
    output: PhantomData<fn() -> T>,
}

/// A completed run and the value that it ended in.
#[derive(Debug)]
#[non_exhaustive]
pub struct Typed<T> {
    /// The value.
    pub value: T,
    /// The run.
    pub result: RunResult,
}

impl Agent {
    /// This agent, with runs that end in a `T`.
    pub fn typed<T: DeserializeOwned + JsonSchema>(&self) -> Result<TypedAgent<T>, Error> {
        let output = Output::of::<T>()?;
        let (mut agent, wrapped) = (self.clone(), output.wrapped);
        Arc::make_mut(&mut agent.0).output = Some(output);
        Ok(TypedAgent { agent, wrapped, output: PhantomData })
    }
}

impl<T: DeserializeOwned> TypedAgent<T> {
    /// How many more tries a wrong answer gets. 2 by default.
    #[must_use]
    pub fn corrections(mut self, tries: u32) -> Self {
        if let Some(output) = &mut Arc::make_mut(&mut self.agent.0).output {
            output.retries = tries;
        }
        self
    }

    /// Like [`Agent::run`], and gives the value too.
    pub async fn run(&self, input: impl Into<RunInput>) -> Result<Typed<T>, RunError> {
        let result = self.agent.run(input).await?;
        match self.value(&result) {
            Ok(value) => Ok(Typed { value, result }),
            Err(error) => Err(result.into_failure(error)),
        }
    }

    /// Like [`Agent::stream`]. Give the result at its end to [`value`](Self::value).
    pub fn stream(&self, input: impl Into<RunInput>) -> Run {
        self.agent.stream(input)
    }

    /// The value that a completed run of this agent ended in.
    pub fn value(&self, result: &RunResult) -> Result<T, Error> {
        find_json(&result.text())
            .and_then(|json| convert(json, self.wrapped).map_err(|cause| cause.to_string()))
            .map_err(|problem| {
                Error::new(
                    ErrorKind::InvalidOutput,
                    format!("the run did not end in a value: {problem}"),
                )
            })
    }
}

impl<T> Clone for TypedAgent<T> {
    fn clone(&self) -> Self {
        Self { agent: self.agent.clone(), wrapped: self.wrapped, output: PhantomData }
    }
}

impl<T> fmt::Debug for TypedAgent<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedAgent").field(&self.agent).finish()
    }
}
