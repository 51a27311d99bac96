use lariat_provider_core::RawToolCall;
use serde_json::Value;

use crate::{Answer, Pending};

/// A call for a [`Batch`](crate::Batch).
#[derive(Clone, Debug)]
pub struct Call {
    pub(crate) id: String,
    pub(crate) name: String,
    /// The arguments, or why they could not be read.
    pub(crate) input: Result<Value, String>,
    /// What it last asked for, and the answer if one has come.
    pub(crate) request: Option<(Pending, Option<Answer>)>,
}

impl Call {
    /// A call to the tool of the full name `name`.
    pub fn new(id: impl Into<String>, name: impl Into<String>, input: Value) -> Self {
        Self { id: id.into(), name: name.into(), input: Ok(input), request: None }
    }

    /// A call that an earlier batch left waiting, with its answer if that has come.
    pub fn resume(pending: Pending, answer: Option<Answer>) -> Self {
        let call = Self::new(&pending.tool_call_id, &pending.tool_name, pending.input.clone());
        let answer = answer.filter(|answer| pending.accepts(answer));
        Self { request: Some((pending, answer)), ..call }
    }
}

impl From<&RawToolCall> for Call {
    fn from(raw: &RawToolCall) -> Self {
        let input = match raw.parse_input() {
            Ok(_) if raw.incomplete => Err("they are cut off, or nest too deeply".to_owned()),
            Ok(input) if input.is_object() => Ok(input),
            Ok(_) => Err("they must be a JSON object".to_owned()),
            Err(cause) => Err(format!("they are not valid JSON ({cause})")),
        };
        Self { id: raw.tool_call_id.clone(), name: raw.tool_name.clone(), input, request: None }
    }
}
