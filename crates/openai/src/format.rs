//! Structured output: what each model is sent when a call asks for JSON.

use std::borrow::Cow;

use lariat_provider_core::{JsonFormat, Warning};
use lariat_provider_http::adapter::format_instruction;
use lariat_provider_http::backend::SchemaProfile;
use serde_json::{Value, json};

use crate::functions::{NAMES, not_strict, strict_schema};
use crate::rules::{Json, Rules};

/// How a request asks for JSON.
pub(crate) struct Plan {
    pub(crate) field: Option<Format>,
    /// An instruction to add to the system text, if the field is not enough.
    pub(crate) instruction: Option<String>,
}

pub(crate) enum Format {
    AnyObject,
    /// An object with `name`, `schema` and perhaps `strict`.
    Schema(Value),
}

/// `may_call` says whether the same request lets the model call a function.
pub(crate) fn plan(
    rules: &Rules,
    format: &JsonFormat,
    may_call: bool,
    warnings: &mut Vec<Warning>,
) -> Plan {
    let mut adapt = |how: &str| warnings.push(Warning::compatibility("responseFormat", how));
    let schema = format.schema.as_deref();
    if may_call && !rules.json_with_tools {
        adapt("it would stop this model from calling tools, so the system text asks for it");
        return Plan { field: None, instruction: Some(format_instruction(format)) };
    }
    let Some(schema) = schema.filter(|_| rules.json != Json::Object) else {
        if schema.is_some() {
            adapt("this model takes no schema, so the system text gives it");
        }
        // OpenAI answers 400 to `json_object` unless a message mentions JSON.
        return Plan {
            field: Some(Format::AnyObject),
            instruction: Some(format_instruction(format)),
        };
    };
    let name = NAMES.legal(format.name.as_deref().unwrap_or("response"));
    let sent = SchemaProfile::OPENAI.rewrite(schema).map_or(Cow::Borrowed(schema), |it| it.schema);
    let mut field = json!({ "name": name, "schema": sent });
    if matches!(rules.json, Json::Hinted | Json::Strict) {
        match strict_schema(schema) {
            Some(strict) => field = json!({ "name": name, "schema": strict, "strict": true }),
            None => adapt(&not_strict(&name)),
        }
    }
    let instruction = (rules.json == Json::MayBeIgnored).then(|| format_instruction(format));
    Plan { field: Some(Format::Schema(field)), instruction }
}
