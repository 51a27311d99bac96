use lariat_provider_core::RawToolCall;
use serde_json::Value;

use crate::{Answer, Pending};

/// A call for [`Scheduler::run`](crate::Scheduler::run).
#[derive(Clone, Debug)]
pub struct Call {
    pub(crate) id: String,
    pub(crate) name: String,
    /// The arguments, or why they could not be read.
    pub(crate) input: Result<Value, String>,
    /// The call's latest request for an approval or a client's result, and the answer if there is
    /// one.
    pub(crate) request: Option<(Pending, Option<Answer>)>,
    pub(crate) source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Source {
    /// The application built the call.
    Code,
    /// A model wrote the arguments, which must be an object.
    Model,
    /// The provider runs the tool itself, and asks only for an approval.
    Provider,
}

impl Call {
    /// A call to the tool of the full name `name`. Its events carry `id`.
    pub fn new(id: impl Into<String>, name: impl Into<String>, input: Value) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            input: Ok(input),
            request: None,
            source: Source::Code,
        }
    }

    /// A call that an earlier batch left waiting, with its answer if that has come. An answer of
    /// the wrong kind is ignored, so the call asks again.
    pub fn resume(pending: Pending, answer: Option<Answer>) -> Self {
        let call = Self::new(&pending.tool_call_id, &pending.tool_name, pending.input.clone());
        let answer = answer.filter(|answer| pending.accepts(answer));
        Self { request: Some((pending, answer)), ..call }
    }

    /// The arguments, if they could be read.
    #[doc(hidden)]
    pub fn input(&self) -> Option<&Value> {
        self.input.as_ref().ok()
    }

    /// Marks a call that the provider will run once it is approved.
    #[doc(hidden)]
    #[must_use]
    pub fn of_provider(self) -> Self {
        Self { source: Source::Provider, ..self }
    }
}

impl From<&RawToolCall> for Call {
    fn from(raw: &RawToolCall) -> Self {
        let input = match raw.parse_input() {
            Ok(_) if raw.incomplete => Err("they are cut off, or nest too deeply".to_owned()),
            parsed => parsed.map_err(|cause| format!("they are not valid JSON ({cause})")),
        };
        Self {
            input,
            source: Source::Model,
            ..Self::new(&raw.tool_call_id, &raw.tool_name, Value::Null)
        }
    }
}
