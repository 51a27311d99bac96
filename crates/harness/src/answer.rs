//! The answer that a model is asked for, and how it is read.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::render::Menu;

pub(crate) const INSTRUCTION: &str = r#"Answer with one JSON object: {"choice": <number of a legal action>, "reasoning": "<a few words>"}"#;

pub(crate) struct Answer {
    pub(crate) choice: usize,
    pub(crate) reasoning: Option<String>,
}

#[derive(Deserialize)]
struct Object {
    #[serde(alias = "Choice", alias = "CHOICE")]
    choice: Option<Value>,
    reasoning: Option<Value>,
}

pub(crate) fn schema(menu: &Menu) -> Value {
    json!({
        "type": "object",
        "properties": {
            "choice": { "type": "integer", "enum": menu.legal_choices().collect::<Vec<_>>() },
            // Without a limit, a small model can keep writing here until the turn's deadline.
            "reasoning": { "type": "string", "maxLength": 120 },
        },
        "required": ["choice", "reasoning"],
        "additionalProperties": false,
    })
}

/// Finds the choice in a reply. The error is written for the model.
pub(crate) fn parse(reply: &str, menu: &Menu) -> Result<Answer, String> {
    let mut found: Option<Answer> = None;
    for Object { choice, reasoning } in objects(reply.as_bytes()) {
        let Some(choice) = choice else { continue };
        let choice = read_choice(&choice, menu)?;
        if found.is_some_and(|earlier| earlier.choice != choice) {
            return Err("the reply holds more than one choice".to_owned());
        }
        let reasoning = reasoning.as_ref().and_then(Value::as_str).map(str::trim);
        let reasoning = reasoning.filter(|text| !text.is_empty()).map(str::to_owned);
        found = Some(Answer { choice, reasoning });
    }
    found.ok_or_else(|| r#"the reply holds no JSON object with a "choice""#.to_owned())
}

/// Reads `value` as the number of an action that can still be played.
pub(crate) fn read_choice(value: &Value, menu: &Menu) -> Result<usize, String> {
    let number = match value {
        Value::String(quoted) => quoted.trim().parse().ok(),
        other => other.as_f64(),
    };
    let legal =
        || menu.legal_choices().map(|choice| choice.to_string()).collect::<Vec<_>>().join(", ");
    let Some(number) = number else {
        return Err(format!("the choice is not a number; choose one of {}", legal()));
    };
    menu.legal_choices()
        .find(|choice| *choice as f64 == number)
        .ok_or_else(|| format!("{number} is not a legal action; choose one of {}", legal()))
}

/// Finds the outermost JSON objects in a text that may also hold prose, in one pass.
fn objects(mut rest: &[u8]) -> impl Iterator<Item = Object> {
    std::iter::from_fn(move || {
        loop {
            rest = rest.get(rest.iter().position(|byte| *byte == b'{')?..)?;
            let mut values = serde_json::Deserializer::from_slice(rest).into_iter();
            match values.next()? {
                Ok(object) => {
                    rest = rest.get(values.byte_offset()..)?;
                    return Some(object);
                }
                // Resume after the syntax error, so that an object nested in a broken one is not
                // taken for the answer.
                Err(error) => rest = rest.get(offset(&error, rest).max(1)..)?,
            }
        }
    })
}

/// The byte offset in `text` of a syntax error.
fn offset(error: &serde_json::Error, text: &[u8]) -> usize {
    let lines = text.split_inclusive(|byte| *byte == b'\n').take(error.line().saturating_sub(1));
    lines.map(<[u8]>::len).sum::<usize>() + error.column().saturating_sub(1)
}
