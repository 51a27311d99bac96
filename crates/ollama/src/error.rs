use lariat_provider_core::{Error, ErrorKind};
use lariat_provider_http::Failure;
use lariat_provider_http::backend::says_prompt_is_too_long;

const RAISE_CONTEXT: &str = "raise num_ctx (`OllamaModel::num_ctx`, or OLLAMA_CONTEXT_LENGTH on the server), or shorten the conversation";
/// Some chat templates fail with this text once truncation has dropped the user's message.
const QUESTION_DROPPED: &str = "no user query found";

pub(crate) fn read(failure: &Failure<'_>) -> Error {
    let words = failure.message();
    let json = failure.json();
    let advise = |kind, advice: &str| failure.error_with_advice(kind, &words, advice);
    match failure.status() {
        _ if says_prompt_is_too_long(failure, &words) || words.contains(QUESTION_DROPPED) => {
            advise(ErrorKind::ContextOverflow, RAISE_CONTEXT)
        }
        _ if words.contains("think value") && words.contains("not supported") => advise(
            ErrorKind::Unsupported,
            "this model takes no level, so set the option `think` to true in its place",
        ),
        _ if words.contains("does not support") => {
            advise(ErrorKind::Unsupported, "use a model that does, or leave that out")
        }
        _ if json.get("signin_url").is_some() => {
            advise(ErrorKind::Auth, "run `ollama signin`, or set OLLAMA_API_KEY")
        }
        Some(404) if json["error"].is_string() && words.contains("model") => {
            let model = words.split(['\'', '"']).nth(1).unwrap_or("MODEL");
            failure.error(ErrorKind::ModelNotFound, &words).with_message(format!(
                "model '{model}' is not on this Ollama server; run `ollama pull {model}`"
            ))
        }
        Some(404) => advise(
            ErrorKind::InvalidRequest,
            "check the base URL, which must not end in /v1 or /api",
        ),
        // A server bound to loopback answers with an empty 403 when the `Host` header is not a
        // local name.
        Some(403) if json.is_null() => {
            advise(ErrorKind::Auth, "if a proxy is in between, have it send `Host: localhost`")
        }
        _ => failure.error(failure.kind(), &words),
    }
}
