use std::time::Duration;

use lariat_provider_core::{Error, ErrorKind};
use lariat_provider_http::Failure;
use lariat_provider_http::backend::says_prompt_is_too_long;
use serde_json::Value;

pub(crate) fn read(failure: &Failure<'_>) -> Error {
    let (words, json) = (failure.message(), failure.json());
    let details = || json["error"]["details"].as_array().into_iter().flatten();
    let code = json["error"]["code"].as_u64().and_then(|code| code.try_into().ok());
    let advise = |kind, advice| failure.error_with_advice(kind, &words, advice);
    let error = match failure.status().or(code) {
        // Gemini answers 400 to a bad key, so only the details identify it.
        _ if details().any(is_about_the_key) => failure.error(ErrorKind::Auth, &words),
        Some(400) if says_prompt_is_too_long(failure, &words) => {
            failure.error(ErrorKind::ContextOverflow, &words)
        }
        Some(400) if words.contains("payload size exceeds") => {
            advise(ErrorKind::TooLarge, "upload large files with the Files API and give their URLs")
        }
        Some(400) if json["error"]["status"] == "FAILED_PRECONDITION" => {
            advise(ErrorKind::InvalidRequest, "check the project's billing and region")
        }
        Some(404) if code.is_some() && words.to_ascii_lowercase().contains("model") => {
            failure.error(ErrorKind::ModelNotFound, &words)
        }
        _ if words.contains("credits are depleted") => failure.error(ErrorKind::Quota, &words),
        Some(429) if details().any(is_daily_quota) => advise(
            ErrorKind::Quota,
            "the quota is a daily one, so wait until it resets or raise it",
        ),
        // Google's own cancellation is no fault of the request.
        Some(499) | None => failure.error(ErrorKind::Server, &words),
        Some(status) => failure.error(Failure::kind_of_status(status), &words),
    };
    match details().find_map(retry_delay) {
        Some(wait) => error.with_retry_after(wait),
        None => error,
    }
}

fn is_about_the_key(detail: &Value) -> bool {
    detail["reason"].as_str().is_some_and(|reason| reason.starts_with("API_KEY_"))
}

fn is_daily_quota(detail: &Value) -> bool {
    let mut violations = detail["violations"].as_array().into_iter().flatten();
    violations
        .any(|violation| violation["quotaId"].as_str().is_some_and(|id| id.contains("PerDay")))
}

/// A 429 has no `Retry-After`. Its `RetryInfo` detail holds the wait, such as `34.4s`.
fn retry_delay(detail: &Value) -> Option<Duration> {
    let seconds = detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok()?;
    Duration::try_from_secs_f64(seconds).ok()
}
