//! Runs that end in a typed value.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use lariat_provider_core::Role;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::machine::OutputRules;
use crate::output::{Output, convert, find_json};
use crate::partial::PartialObject;
use crate::{
    Agent, Error, ErrorKind, Journal, Outcome, Run, RunError, RunInput, RunRecord, RunResult,
};

/// Whether a run's answer holds its value under the key `value`. It is part of the stored format.
const IS_WRAPPED_NOTE: &str = "lariat.outputIsWrapped";

/// An [`Agent`] whose runs end in a `T`. Made by [`Agent::typed`].
///
/// The answer is validated, and if it is wrong the model is told why and tries again. Where a
/// backend cannot have JSON and tools in one request, tools come first, and JSON in a step after.
pub struct TypedAgent<T> {
    pub(crate) agent: Agent,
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
        let config = Arc::make_mut(&mut agent.0);
        config.rules.output = Some(OutputRules {
            corrections: 2,
            instruction: output.instruction.clone(),
            is_wrapped: wrapped,
        });
        config.output = Some(output);
        Ok(TypedAgent { agent, wrapped, output: PhantomData })
    }

    /// For a typed agent, the last [partial object](crate::Event::PartialObject) of a stored run.
    #[doc(hidden)]
    pub fn object_of(&self, run: &RunRecord) -> Option<Value> {
        last_object(run, self.0.rules.output.as_ref()?.is_wrapped)
    }

    /// For a typed agent, notes on the last run what [`RunRecord::noted_object`] needs.
    #[doc(hidden)]
    pub fn note_output(&self, journal: &mut Journal) -> Result<(), Error> {
        match &self.0.rules.output {
            Some(output) => journal.note(IS_WRAPPED_NOTE, output.is_wrapped),
            None => Ok(()),
        }
    }
}

impl RunRecord {
    /// Like [`Agent::object_of`], for a process that does not have the agent.
    #[doc(hidden)]
    pub fn noted_object(&self) -> Option<Value> {
        last_object(self, self.note(IS_WRAPPED_NOTE)?.as_bool()?)
    }
}

fn last_object(run: &RunRecord, is_wrapped: bool) -> Option<Value> {
    let last = run.messages().iter().rfind(|message| message.role() != Role::User)?;
    if last.role() != Role::Assistant || last.tool_calls().next().is_some() {
        return None;
    }
    let mut partial = PartialObject::default();
    let mut object = partial.push(&run.text()).or_else(|| partial.finish())?;
    Some(if is_wrapped {
        object.get_mut("value").map(Value::take).unwrap_or_default()
    } else {
        object
    })
}

/// Erases the type. The agent's runs still check their answers against it.
impl<T> From<TypedAgent<T>> for Agent {
    fn from(typed: TypedAgent<T>) -> Self {
        typed.agent
    }
}

impl<T: DeserializeOwned> TypedAgent<T> {
    /// How many more tries a wrong answer gets. 2 by default.
    #[must_use]
    pub fn corrections(mut self, tries: u32) -> Self {
        if let Some(output) = &mut Arc::make_mut(&mut self.agent.0).rules.output {
            output.corrections = tries;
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

    /// Like [`Agent::stream`], with [partial objects](crate::Event::PartialObject). Give the result
    /// at its end to [`value`](Self::value).
    pub fn stream(&self, input: impl Into<RunInput>) -> Run {
        self.agent.stream(input)
    }

    /// The value that a completed run of this agent ended in. For any other ending, the error
    /// says what that was.
    pub fn value(&self, result: &RunResult) -> Result<T, Error> {
        let no_value = |problem: String| {
            Error::new(
                ErrorKind::InvalidOutput,
                format!("the run did not end in a value: {problem}"),
            )
        };
        match result.outcome() {
            Outcome::Completed => {}
            Outcome::Failed { error } => return Err(error.clone()),
            other => return Err(no_value(other.to_string())),
        }
        find_json(&result.text())
            .and_then(|json| convert(json, self.wrapped).map_err(|cause| cause.to_string()))
            .map_err(no_value)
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
