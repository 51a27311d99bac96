use lariat_provider_core::{Error, ErrorKind};
use lariat_provider_http::Failure;
use lariat_provider_http::adapter::with_retry_hint;
use lariat_provider_http::backend::says_prompt_is_too_long;

pub(crate) fn read(failure: &Failure<'_>) -> Error {
    let words = failure.message();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    // In mid-stream there is no status, so the type decides.
    let kind = match failure.json()["error"]["type"].as_str().unwrap_or_default() {
        _ if says_prompt_is_too_long(failure, &words) => ErrorKind::ContextOverflow,
        _ if says(&["credit balance", "usage limits", "spend limit"]) => ErrorKind::Quota,
        "not_found_error" if says(&["model"]) => ErrorKind::ModelNotFound,
        "invalid_request_error" | "not_found_error" => ErrorKind::InvalidRequest,
        "authentication_error" | "permission_error" => ErrorKind::Auth,
        "billing_error" => ErrorKind::Quota,
        "rate_limit_error" => ErrorKind::RateLimit,
        "request_too_large" => ErrorKind::TooLarge,
        "timeout_error" => ErrorKind::Timeout,
        "overloaded_error" => ErrorKind::Overloaded,
        _ => failure.kind(),
    };
    with_retry_hint(failure, failure.error(kind, &words))
}

/// A cloud answers in Anthropic's shape, or in its own if the request never reached the model.
pub(crate) fn read_on_cloud(failure: &Failure<'_>) -> Error {
    let words = failure.message();
    let lowered = words.to_ascii_lowercase();
    let is_unknown_model = lowered.contains("model identifier is invalid")
        || failure.status() == Some(404) && lowered.contains("model");
    if !is_unknown_model {
        return read(failure);
    }
    let advice = "check the model id, and that the model is enabled in this region";
    failure.error_with_advice(ErrorKind::ModelNotFound, &words, advice)
}
