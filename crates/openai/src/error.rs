//! Reads the errors of every dialect, on both APIs.

use lariat_provider_core::{Error, ErrorKind};
use lariat_provider_http::Failure;
use lariat_provider_http::adapter::with_retry_hint;
use lariat_provider_http::backend::says_prompt_is_too_long;
use serde_json::Value;

/// Text that identifies a kind of error. Servers do not agree on a field for it, so the error's
/// code, type and message are all searched.
const KIND_MARKERS: &[(ErrorKind, &[&str])] = &[
    (ErrorKind::Quota, &["insufficient_quota", "insufficient balance", "billing_hard_limit"]),
    (
        ErrorKind::ContextOverflow,
        &[
            "context_length_exceeded",
            "exceed_context_size",
            "maximum prompt length",
            "exceeds the context",
            "reduce the length of the messages",
        ],
    ),
    (ErrorKind::Auth, &["invalid_api_key", "authentication_error", "incorrect api key"]),
    (
        ErrorKind::ModelNotFound,
        &[
            "model_not_found",
            "model_decommissioned",
            "invalid_model",
            "deploymentnotfound",
            "model not exist",
            "not a valid model",
            "model identifier is invalid",
        ],
    ),
];

/// Errors in the request or in how the server was started, each with its marker text, kind and
/// advice. The status is ignored, since llama.cpp answers 500 to these.
const SETUP_ERRORS: &[(&str, ErrorKind, &str)] = &[
    ("--jinja", ErrorKind::Unsupported, "start llama-server with --jinja"),
    ("mmproj", ErrorKind::Unsupported, "use a model that takes images, with its --mmproj file"),
    (
        "--enable-auto-tool-choice",
        ErrorKind::Unsupported,
        "start vLLM with --enable-auto-tool-choice and --tool-call-parser",
    ),
    (
        "jinja exception",
        ErrorKind::InvalidRequest,
        "the model's chat template refuses these messages",
    ),
    ("failed to parse messages", ErrorKind::InvalidRequest, "correct the request"),
    ("failed to parse tools", ErrorKind::InvalidRequest, "correct the request"),
    ("schema conversion failed", ErrorKind::InvalidRequest, "simplify the schema"),
    ("json.exception", ErrorKind::InvalidRequest, "correct the request"),
];

/// Parts of the codes with which Responses fails a request that it had already accepted.
const INVALID_REQUEST_CODES: &[&str] = &["invalid_", "image", "policy", "data_residency"];

pub(crate) fn read(failure: &Failure<'_>) -> Error {
    with_retry_hint(failure, classify(failure))
}

/// If a server refuses one of the `added` fields, which the user never asked for, says how to
/// leave that field out.
pub(crate) fn advise_omitting(error: Error, provider: &str, added: &[&str]) -> Error {
    let words = error.provider_message().filter(|_| error.kind() == ErrorKind::InvalidRequest);
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut names = words.unwrap_or_default().split(|c| !is_in_name(c)).map(|name| match name {
        "include_usage" => "stream_options",
        "summaries" => "reasoning.summary",
        name => name,
    });
    let Some(field) = names.find(|name| added.contains(name)) else { return error };
    let message = format!(
        "{}; to leave the field out, put `omit = [\"{field}\"]` under `[provider_options.{}]` in the config, or in Rust set that provider option to null",
        error.to_string().trim_end_matches("; correct the request"),
        // A dot in a bare TOML key would start another table.
        if provider.contains('.') { format!("{provider:?}") } else { provider.to_owned() },
    );
    error.with_message(message)
}

fn classify(failure: &Failure<'_>) -> Error {
    let json = failure.json();
    let places = [&json["error"], &json["choices"][0]["error"]];
    let error = places.into_iter().find(|error| error.is_object()).unwrap_or(&json);
    let mut words = error["message"].as_str().map_or_else(|| failure.message(), str::to_owned);
    // OpenRouter's own message is only "Provider returned error".
    if let Some(cause) = error["metadata"]["raw"].as_str() {
        words = format!("{words}: {cause}");
    }
    let searched = format!("{} {} {words}", error["code"], error["type"]).to_lowercase();
    if let Some((_, kind, advice)) =
        SETUP_ERRORS.iter().find(|(marker, ..)| searched.contains(marker))
    {
        return failure.error_with_advice(*kind, &words, advice);
    }
    let status = failure.status().or_else(|| status_in(error));
    let marked = KIND_MARKERS
        .iter()
        .find(|(_, markers)| markers.iter().any(|marker| searched.contains(marker)));
    let code = error["code"].as_str().unwrap_or_default();
    let kind = match (marked, status) {
        (Some((kind, _)), _) => *kind,
        _ if status != Some(429) && says_prompt_is_too_long(failure, &words) => {
            ErrorKind::ContextOverflow
        }
        // Groq checks the model's call against its schema. Another sample may pass.
        _ if code == "tool_use_failed" => {
            let error = failure.error_with_advice(ErrorKind::InvalidOutput, &words, "try again");
            return error.with_retryable(true);
        }
        (_, Some(404)) if searched.contains("model") => ErrorKind::ModelNotFound,
        (_, Some(404)) => {
            let advice = "check the base URL, which for most servers ends in /v1";
            return failure.error_with_advice(ErrorKind::InvalidRequest, &words, advice);
        }
        (_, Some(status)) => Failure::kind_of_status(status),
        _ if searched.contains("rate_limit") => ErrorKind::RateLimit,
        _ if searched.contains("overloaded") => ErrorKind::Overloaded,
        _ if searched.contains("invalid_request_error") => ErrorKind::InvalidRequest,
        _ if INVALID_REQUEST_CODES.iter().any(|part| code.contains(part)) => {
            ErrorKind::InvalidRequest
        }
        _ => ErrorKind::Server,
    };
    failure.error(kind, &words)
}

/// The status that an error in mid-stream would have had.
fn status_in(error: &Value) -> Option<u16> {
    let numbers = ["status_code", "code"].into_iter().filter_map(|name| error[name].as_u64());
    numbers.filter_map(|number| number.try_into().ok()).find(|status| (400..600).contains(status))
}
