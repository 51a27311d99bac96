//! Reads error kinds, stop reasons and warnings that a later release added. Each becomes the
//! nearest thing that this release has, with its own name kept in the text.

use lariat_provider_core::{Finish, FinishReason, Warning};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::{Error, ErrorKind, Outcome, StopReason};

pub(super) fn error<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Error, D::Error> {
    let mut error = Value::deserialize(deserializer)?;
    replace_unknown_kind(&mut error);
    Error::deserialize(error).map_err(D::Error::custom)
}

pub(super) fn outcome<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Outcome, D::Error> {
    let mut outcome = Value::deserialize(deserializer)?;
    if let Some(error) = outcome.get_mut("error") {
        replace_unknown_kind(error);
    }
    if let Some(reason) = outcome.get_mut("reason")
        && let Some(name) = reason["type"].as_str()
        && StopReason::deserialize(&*reason).is_err()
    {
        *reason = json!(StopReason::Other(name.to_owned()));
    }
    Outcome::deserialize(outcome).map_err(D::Error::custom)
}

pub(super) fn finish_reason<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<FinishReason, D::Error> {
    let reason = Value::deserialize(deserializer)?;
    FinishReason::deserialize(&reason).or_else(|cause| {
        // An unknown finish reason may mean a failure, so treat it as one and start no calls.
        let name = reason["unified"].as_str().ok_or_else(|| D::Error::custom(cause))?;
        Ok(FinishReason::new(Finish::Error, Some(name.to_owned())))
    })
}

pub(super) fn warnings<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Warning>, D::Error> {
    let read = |warning: Value| {
        Warning::deserialize(&warning).unwrap_or_else(|_| Warning::other(warning.to_string()))
    };
    Ok(Vec::<Value>::deserialize(deserializer)?.into_iter().map(read).collect())
}

fn replace_unknown_kind(error: &mut Value) {
    if let (Some(kind), Some(message)) = (error["kind"].as_str(), error["message"].as_str())
        && ErrorKind::deserialize(&error["kind"]).is_err()
    {
        error["message"] = format!("{message} ({kind})").into();
        error["kind"] = json!(ErrorKind::Unsupported);
    }
}
